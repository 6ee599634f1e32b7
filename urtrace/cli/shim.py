"""The `shim` command: prints the library to inject."""

import os
from pathlib import Path

import click

from urtrace.api.ur.discover import find_runtime
from urtrace.cli import options
from urtrace.shim.cache import ensure_shim, force_load_entry


@click.command("shim")
@options.runtime
@options.headers
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def command(runtime: Path | None, headers: Path | None, words: tuple[str, ...]) -> None:
    """Print the path to put in UR_ADAPTERS_FORCE_LOAD.

    With a command, the shim is for the runtime which that command uses.
    """
    click.echo(os.fsencode(force_load_entry(ensure_shim(find_runtime(words, runtime, headers)))))
