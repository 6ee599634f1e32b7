"""Launching: runs a command under the shim."""

import contextlib
import os
import sys
import time
from collections.abc import Mapping

from urtrace.api.registry import INJECTED_APIS
from urtrace.api.support import LIBRARY, RunTarget
from urtrace.files.paths import temporary_folder
from urtrace.run.command import UserCommand, find_program, hold_signals, original_environment
from urtrace.run.ctest import ctest_above
from urtrace.run.debugger import passing_faults
from urtrace.run.follower import Follower
from urtrace.run.process import Session
from urtrace.run.procfs import command_of, descendants_of
from urtrace.run.service import Service
from urtrace.run.spool import new_spool
from urtrace.run.untraced import UntracedSearch
from urtrace.shim.cache import model_in, shim_for_this_run
from urtrace.shim.sources import apis_in, find_sources, runtime_folders
from urtrace.state.unchecked import Unchecked
from urtrace.terminal.credentials import redacted
from urtrace.terminal.errors import ExitStatus, InputError

_QUIET_SECONDS, _STEPS_PER_LOOK = 3, 10
_WAITING = "waiting for the processes that the command left running (Ctrl-C stops waiting)"


def injection_for(target: RunTarget, session: Session) -> dict[str, str]:
    """The variables that load the shim into the command, and a driver if it has none. The shim is
    built if need be."""
    forwarding = {api.name: own for api in INJECTED_APIS if (own := api.forwarding(target))}
    required = next(iter(forwarding), None)  # adapters need their own API
    sources = find_sources(target, required)
    shim = shim_for_this_run(sources)
    served = apis_in(shim, sources, required)
    for each in session.forcing.of_run:
        if mistake := each.mistake(model_in(shim.parent)):
            raise InputError(f"cannot fail {each.text}: {mistake}")
    variables: dict[str, str] = {}
    config, runtimes = session.verdict.config, runtime_folders(sources)
    session.offers = [
        api.offer(target, runtimes, bool(config.gpu), shim.parent) for api in INJECTED_APIS
    ]
    for offer in session.offers:
        variables |= offer.variables
    for api in (api for api in INJECTED_APIS if api.name in served):
        path = shim
        if api.separator in str(shim):  # the loader would split the path there, so use a link
            (path := temporary_folder() / LIBRARY).symlink_to(shim)
        variables |= {api.variable: api.value_with(path), **forwarding.get(api.name, {})}
        variables |= api.selecting_played if config.gpu else {}
    return variables


def run_command(
    target: RunTarget, session: Session, environment: Mapping[str, str] | None = None
) -> None:
    """Fill the session's verdict. This takes over the process's signals, so call it once.

    The command gets `environment`, or else this process's.
    """
    words = target.command
    find_program(words[0])
    injection = injection_for(target, session)
    verdict = session.verdict
    shown = redacted([os.fsencode(word) for word in words])
    verdict.command = tuple(word.decode(errors="replace") for word in shown)
    mask = hold_signals()
    with new_spool() as spool:
        follower = Follower(spool, session, UntracedSearch(os.getpid(), injection))
        follower.fails_tests = not ctest_above()  # else that CTest judges this process's status
        under_gdb = passing_faults(words) if verdict.config.break_on_error else None
        settings = verdict.config.shim_settings(bool(under_gdb), follower.fails_tests)
        environment = {**(environment or original_environment()), **injection}
        environment |= spool.publish(settings)
        with contextlib.closing(Service(follower)) as service:
            program = UserCommand(under_gdb or words, environment, mask, follower.interrupt)
            while program.is_running():
                service.step()
            _await_orphans(program, follower, service)
        verdict.program_status, verdict.signal = program.status or 0, program.signal
        follower.finish()
        if not verdict.calls and not verdict.gaps:
            causes = (
                api.why_untraceable(words, api.variable in injection) for api in INJECTED_APIS
            )
            verdict.why_empty = next(filter(None, causes), None)
        if spool.was_refused and not verdict.calls:
            sys.exit(ExitStatus.BAD_INPUT)


def _await_orphans(program: UserCommand, follower: Follower, service: Service) -> None:
    """A traced process is followed to its end. Any other may be a daemon, so it gets only
    `linger_seconds` in which to load the runtime."""
    verdict, helpers = follower.session.verdict, follower.session.builds.pids
    linger_seconds = verdict.config.limits.linger_seconds
    ended = last_traced = time.monotonic()
    has_told = False
    while not program.is_abandoned:
        program.is_running()  # which reaps
        orphans = program.orphans() - helpers
        follower.step()
        now = time.monotonic()
        if follower.processes:
            last_traced = now
        elif not orphans or now - last_traced >= linger_seconds:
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
    for pid in descendants_of(program.orphans() - helpers) - followed:
        # A daemon that is left running makes the run incomplete only if it may use the runtime.
        follower.unchecked[Unchecked.PROCESSES_LEFT_RUNNING] += 1
        daemon = RunTarget([os.path.realpath(f"/proc/{pid}/exe"), *command_of(pid)])
        if any(api.is_required(daemon) for api in INJECTED_APIS):
            follower.gaps.append(
                f"process {pid}: it was still running, and may yet use the runtime. "
                "Stop it before the command ends, or raise limits.linger_seconds"
            )
