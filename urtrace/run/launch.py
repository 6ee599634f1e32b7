"""Launching: runs a command under the shim."""

import contextlib
import os
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from urtrace.api.model import UR
from urtrace.api.opencl.discover import LAYERS
from urtrace.api.ur.discover import names_runtime
from urtrace.api.ur.runtime import FORCE_LOAD
from urtrace.config.forced_failure import ForcedFailure
from urtrace.run.command import UserCommand, find_program, hold_signals, original_environment
from urtrace.run.follower import Follower
from urtrace.run.process import Session
from urtrace.run.procfs import command_of, descendants_of
from urtrace.run.service import Service
from urtrace.run.spool import new_spool
from urtrace.run.untraced import ADAPTER_VARIABLE, UntracedSearch, why_opencl_is_unseen
from urtrace.shim.cache import LIBRARY, model_in, shim_for_this_run
from urtrace.shim.sources import find_sources
from urtrace.shim.variables import force_load_entry, layers_with, without_colon
from urtrace.state.unchecked import Unchecked
from urtrace.terminal.credentials import redacted
from urtrace.terminal.errors import ExitStatus, InputError

_QUIET_SECONDS, _STEPS_PER_LOOK = 3, 10
_WAITING = "waiting for the processes that the command left running (Ctrl-C stops waiting)"


@dataclass(frozen=True)
class ChosenRuntime:
    """The runtime to trace, as far as the user has named it."""

    runtime: Path | None = None
    headers: Path | None = None
    adapter: str | None = None

    def injection(self, words: Sequence[str], forced: Sequence[ForcedFailure]) -> dict[str, str]:
        """The variables that load the shim into this command. It is built if need be."""
        adapters = _adapters(self.adapter)
        sources = find_sources(words, self.runtime, self.headers, UR if adapters else None)
        shim = shim_for_this_run(sources)
        for each in forced:
            if mistake := each.mistake(model_in(shim.parent)):
                raise InputError(f"cannot fail {each.text}: {mistake}")
        variables = {ADAPTER_VARIABLE: adapters} if adapters else {}
        if sources.runtime:
            variables[FORCE_LOAD] = force_load_entry(shim)
        if sources.opencl_headers:
            variables[LAYERS] = layers_with(without_colon(shim))
        return variables


def run_command(
    words: Sequence[str],
    session: Session,
    target: ChosenRuntime,
    trace: Path | None = None,
    variables: Mapping[str, str] = {},
    environment: Mapping[str, str] | None = None,
) -> None:
    """Fill the session's verdict. This takes over the process's signals, so call it once.

    `trace` is a folder that exists. `variables` are settings for the shim, beside the config's.
    The command gets `environment`, or else this process's.
    """
    find_program(words[0])
    injection = target.injection(words, session.forcing.of_run)
    verdict = session.verdict
    shown = redacted([os.fsencode(word) for word in words])
    verdict.command = tuple(word.decode(errors="replace") for word in shown)
    settings = verdict.config.shim_settings() | dict(variables)
    mask = hold_signals()
    with new_spool() as spool:
        spool.publish(settings)
        environment = {**(environment or original_environment()), **injection}
        environment |= spool.variables(settings)
        follower = Follower(spool, session, trace, UntracedSearch(os.getpid(), injection))
        with contextlib.closing(Service(follower)) as service:
            program = UserCommand(words, environment, mask, follower.interrupt)
            while program.is_running():
                service.step()
            _await_orphans(program, follower, service)
        verdict.program_status, verdict.signal = program.status or 0, program.signal
        follower.finish()
        if not verdict.calls and not verdict.gaps:
            verdict.why_empty = why_opencl_is_unseen(words, LAYERS in injection)
        if spool.was_refused and not verdict.calls:
            sys.exit(ExitStatus.BAD_INPUT)


def _await_orphans(program: UserCommand, follower: Follower, service: Service) -> None:
    """A traced process is followed to its end. Any other gets a while to load the runtime, and
    no more, since it may be a daemon."""
    verdict = follower.session.verdict
    patience = verdict.config.limits.linger_seconds
    ended = last_traced = time.monotonic()
    has_told = False
    while not program.is_abandoned:
        program.is_running()  # which reaps
        orphans = program.orphans()
        follower.step()
        now = time.monotonic()
        if follower.processes:
            last_traced = now
        elif not orphans or now - last_traced >= patience:
            break
        if not has_told and now - ended > _QUIET_SECONDS:
            has_told = True
            pids = sorted(orphans | {process.check.pid for process in follower.processes})
            with contextlib.suppress(OSError):
                print(f"urtrace: {_WAITING}: {', '.join(map(str, pids))}", file=sys.stderr)
        for _ in range(_STEPS_PER_LOOK):
            service.step()
    program.is_running()
    followed = {process.check.pid for process in follower.processes}
    for pid in descendants_of(program.orphans()) - followed:
        _leave_running(pid, follower)


def _leave_running(pid: int, follower: Follower) -> None:
    """A build's daemon or an agent is no reason to fail, unless it may yet use the runtime."""
    words = command_of(pid)
    follower.unchecked[Unchecked.PROCESSES_LEFT_RUNNING] += 1
    if names_runtime([os.path.realpath(f"/proc/{pid}/exe"), *words]):
        follower.gaps.append(
            f"process {pid}: it was still running, and may yet use the runtime. "
            "Stop it before the command ends, or raise limits.linger_seconds"
        )


def _adapters(named: str | None) -> str:
    """Adapters that the user force-loads already now go behind the shim."""
    entries = [entry.strip("'\"") for entry in (named or os.environ.get(FORCE_LOAD, "")).split(",")]
    files = [Path(entry).absolute() for entry in entries if entry and Path(entry).name != LIBRARY]
    for file in files:
        if not file.is_file():
            raise InputError(f"there is no adapter {file}. Name a libur_adapter_*.so file.")
    return ",".join(map(str, files)) if len(files) < 2 else ",".join(map(force_load_entry, files))
