"""The `run` command: checks a command as it runs."""

import sys
from typing import Any

import click

from urtrace.cli import options
from urtrace.cli.job import Job
from urtrace.run.command import find_program


@click.command("run", context_settings={"allow_interspersed_args": False})
@options.running
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(words: tuple[str, ...], **given: Any) -> None:
    """Run a command, and check its calls."""
    find_program(words[0])
    job = Job(**given, command=words)
    job.run()
    sys.exit(job.conclude())
