"""The supervisor: checks a started command until it has ended, and the processes that it leaves."""

import contextlib
import os
import sys
import time

from urtrace.api.registry import INJECTED_APIS
from urtrace.api.support import RunTarget
from urtrace.run.command import UserCommand
from urtrace.run.follower import Follower
from urtrace.run.launch import StartedCommand
from urtrace.run.process import Session
from urtrace.run.procfs import command_of, descendants_of
from urtrace.run.service import Service
from urtrace.state.unchecked import Unchecked
from urtrace.terminal.credentials import redacted
from urtrace.terminal.errors import ExitStatus

_QUIET_SECONDS, _STEPS_PER_LOOK = 3, 10
_WAITING = "waiting for the processes that the command left running (Ctrl-C stops waiting)"


def supervise(started: StartedCommand, session: Session) -> None:
    """Fill the session's verdict."""
    words, program, verdict = started.target.command, started.program, session.verdict
    shown = redacted([os.fsencode(word) for word in words])
    verdict.command = tuple(word.decode(errors="replace") for word in shown)
    session.offers = started.injection.offers
    follower = Follower(started.spool, session, started.search)
    follower.fails_tests, program.on_interruption = started.fails_tests, follower.interrupt
    service = Service(follower)
    while program.is_running():
        service.step()
    _await_orphans(program, follower, service)
    started.spool.stop_listening()
    verdict.program_status, verdict.signal = program.status or 0, program.signal
    follower.finish()
    if not verdict.calls and not verdict.gaps:
        injected = started.injection.variables
        causes = (api.why_untraceable(words, api.variable in injected) for api in INJECTED_APIS)
        verdict.why_empty = next(filter(None, causes), None)
    if started.spool.was_refused and not verdict.calls:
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
