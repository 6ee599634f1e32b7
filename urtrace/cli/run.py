"""The `run` command: checks a command as it runs."""

import sys
from pathlib import Path
from typing import Any

import click

from urtrace.cli import options
from urtrace.cli.job import Job
from urtrace.run.command import find_program
from urtrace.run.launch import ChosenRuntime, run_command


@click.command("run", context_settings={"allow_interspersed_args": False})
@options.target
@options.tracing
@options.checking
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    runtime: Path | None,
    headers: Path | None,
    adapter: str | None,
    words: tuple[str, ...],
    **given: Any,
) -> None:
    """Run a command, and check its calls."""
    find_program(words[0])
    job = Job(**given, command=words)
    job.require_fresh_trace()
    job.withdraw_reports()
    run_command(words, job.session, ChosenRuntime(runtime, headers, adapter), job.trace)
    sys.exit(job.conclude())
