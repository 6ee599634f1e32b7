"""The `watch` command: the checker that a shim starts for itself, without `urtrace run`."""

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from urtrace.cli import options
from urtrace.cli.job import Job
from urtrace.run.procfs import command_of
from urtrace.run.spool import Spool, idle
from urtrace.terminal.errors import ExitStatus
from urtrace.terminal.text import say

if TYPE_CHECKING:
    from urtrace.trace.live import LiveLog

_LOCK_DESCRIPTOR = 3
_POLLS_FOR_LOG = 2500


@click.command("watch", hidden=True)
@click.argument("folder", type=options.PATH)
def command(folder: Path) -> None:
    os.closerange(_LOCK_DESCRIPTOR + 1, os.sysconf("SC_OPEN_MAX"))  # the program's pipes and files
    spool = Spool(folder)
    try:
        job: Job | None = None
        with options.complaining():
            job = _new_job.main([], "urtrace", standalone_mode=False)
        spool.publish(job.config.shim_settings() if job else {})
        # The program waits for its settings, and for nothing that is imported after them.
        from urtrace.trace.live import LiveLog

        for _ in range(_POLLS_FOR_LOG):
            for path in spool.new_logs():
                log = LiveLog(path)
                return log.answer(_check(log, job, spool))
            if spool.was_dismissed:
                return None
            idle()
    finally:
        spool.remove()


@click.command
@options.tracing
@options.checking
def _new_job(reports: tuple[Path, ...], **given: Any) -> Job:
    """Each process has its own checker, so `%p` in a report's name keeps their reports apart."""
    own = [Path(str(path).replace("%p", str(os.getpid()))) for path in reports]
    job = Job(own, **given, command=_program_words())
    job.is_partial = True
    job.withdraw_reports()
    return job


def _program_words() -> list[str]:
    """The program is not this process's parent, but it took the lock that this process holds."""
    with contextlib.suppress(OSError):
        lock = Path(f"/proc/self/fdinfo/{_LOCK_DESCRIPTOR}").read_text()
        if holder := re.search(r"FLOCK +ADVISORY +WRITE +(\d+)", lock):
            return command_of(int(holder[1]))
    return []


def _check(live: "LiveLog", job: Job | None, spool: Spool) -> int:
    from urtrace.run.follower import FollowedProcess
    from urtrace.run.watchdog import Watchdog

    if not job:
        while live.is_running:  # the program runs on, unchecked
            live.read()
            live.release_waiters()
            spool.rest(0)
        return ExitStatus.BAD_INPUT
    spool.on_beat = Watchdog().tick
    process = FollowedProcess(live, job.session)
    while live.is_running:
        spool.rest(process.drain())
        process.look_for_hangs()
    process.end()
    for reason in job.session.forcing.unmet(job.session.forcing.of_run):
        say(f"--fail {reason}")
    if job.verdict.has_lost_a_process:
        job.verdict.death = "the program died, or left by _exit or exec"
    with options.complaining():
        return job.conclude()
    return ExitStatus.BAD_INPUT
