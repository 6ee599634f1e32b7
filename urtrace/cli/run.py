import sys
from pathlib import Path

import click

from urtrace.cli import options
from urtrace.errors import InputError
from urtrace.session.command import find_program
from urtrace.session.launch import Target, run_command
from urtrace.trace.saved import trace_files


@click.command("run", context_settings={"allow_interspersed_args": False})
@options.log
@options.trace
@options.reports
@options.profile
@options.allow_empty
@options.runtime
@options.headers
@click.option(
    "--adapter",
    envvar="URTRACE_ADAPTER",
    show_envvar=True,
    metavar="FILE[,FILE]",
    help="Use only this adapter, and not those that the runtime would find.",
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    log: bool,
    trace: Path | None,
    reports: tuple[Path, ...],
    profile: str,
    allow_empty: bool,
    runtime: Path | None,
    headers: Path | None,
    adapter: str | None,
    words: tuple[str, ...],
) -> None:
    """Run a command, and check its calls."""
    find_program(words[0])
    session = options.start_session(log, reports, profile, allow_empty)
    if trace and trace_files(trace):
        raise InputError(f"{trace} already holds a trace. Remove it, or name another folder.")
    if trace:
        options.prepare_trace(trace)
    run_command(words, session, Target(runtime, headers, adapter), trace)
    sys.exit(options.conclude(session.verdict, reports))
