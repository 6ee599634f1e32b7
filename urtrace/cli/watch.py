"""The checker that a shim starts for its own process, when there is no `urtrace run`."""

import contextlib
import os
import sys
from pathlib import Path

import click

from urtrace.cli import options
from urtrace.errors import ExitStatus, InputError
from urtrace.session.spool import FollowedProcess, Spool, idle
from urtrace.text import printable
from urtrace.trace.live import LiveLog

_LOCK_DESCRIPTOR = 3
_NAPS_FOR_LOG = 2500


@click.command("watch", hidden=True)
@click.argument("folder", type=options.PATH)
def command(folder: Path) -> None:
    os.closerange(_LOCK_DESCRIPTOR + 1, os.sysconf("SC_OPEN_MAX"))  # the program's pipes and files
    spool = Spool(folder)
    try:
        for _ in range(_NAPS_FOR_LOG):
            for path in spool.new_logs():
                log = LiveLog(path)
                return log.answer(_check_or_complain(log))
            idle()
    finally:
        spool.remove()


def _check_or_complain(log: LiveLog) -> int:
    try:
        status: int = _check.main([], "urtrace", standalone_mode=False, obj=log)
    except (click.ClickException, InputError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        with contextlib.suppress(OSError):
            print(f"urtrace: {printable(message)}", file=sys.stderr, flush=True)
        while log.is_alive and not log.exited:  # the program runs on, unchecked
            log.read()
            idle()
        return ExitStatus.BAD_INPUT
    return status


@click.command
@options.log
@options.trace
@options.reports
@options.profile
@options.allow_empty
@click.pass_obj
def _check(
    live: LiveLog,
    log: bool,
    trace: Path | None,
    reports: tuple[Path, ...],
    profile: str,
    allow_empty: bool,
) -> int:
    session = options.start_session(log, reports, profile, allow_empty)
    if trace:
        options.prepare_trace(trace)
    process = FollowedProcess(live, session, trace)
    while live.is_alive and not live.exited:
        if not process.drain():
            idle()
    process.end()
    return options.conclude(session.verdict, reports)
