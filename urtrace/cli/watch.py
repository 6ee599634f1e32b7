"""The checker that a shim starts for its own process, when there is no `urtrace run`."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from urtrace.cli import options
from urtrace.errors import ExitStatus, InputError
from urtrace.session.process import Session
from urtrace.session.spool import FollowedProcess, Spool, idle
from urtrace.text import printable
from urtrace.trace.live import LiveLog

_LOCK_DESCRIPTOR = 3
_NAPS_FOR_LOG = 2500

Plan = tuple[Session, Path | None, tuple[Path, ...]]


@click.command("watch", hidden=True)
@click.argument("folder", type=options.PATH)
def command(folder: Path) -> None:
    os.closerange(_LOCK_DESCRIPTOR + 1, os.sysconf("SC_OPEN_MAX"))  # the program's pipes and files
    spool = Spool(folder)
    try:
        plan: Plan | None = None
        with _complaining():
            plan = _plan.main([], "urtrace", standalone_mode=False)
        spool.publish(plan[0].verdict.config.shim_settings() if plan else {})
        for _ in range(_NAPS_FOR_LOG):
            for path in spool.new_logs():
                log = LiveLog(path)
                return log.answer(_check(log, plan))
            idle()
    finally:
        spool.remove()


@contextlib.contextmanager
def _complaining() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, InputError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        with contextlib.suppress(OSError):
            print(f"urtrace: {printable(message)}", file=sys.stderr, flush=True)


@click.command
@options.log
@options.trace
@options.reports
@options.profile
@options.allow_empty
def _plan(
    log: bool, trace: Path | None, reports: tuple[Path, ...], profile: str, allow_empty: bool
) -> Plan:
    session = options.start_session(log, reports, profile, allow_empty)
    if trace:
        options.prepare_trace(trace)
    return session, trace, reports


def _check(live: LiveLog, plan: Plan | None) -> int:
    if not plan:
        while live.is_alive and not live.exited:  # the program runs on, unchecked
            live.read()
            idle()
        return ExitStatus.BAD_INPUT
    session, trace, reports = plan
    process = FollowedProcess(live, session, trace)
    while live.is_alive and not live.exited:
        if not process.drain():
            idle()
    process.end()
    with _complaining():
        return options.conclude(session.verdict, reports)
    return ExitStatus.BAD_INPUT
