"""The `shim` command: prints the library to inject."""

import os
from pathlib import Path

import click

from urtrace.api.model import OPENCL, UR
from urtrace.cli import options
from urtrace.run.untraced import why_opencl_is_unseen
from urtrace.shim.cache import ensure_shim
from urtrace.shim.sources import find_sources
from urtrace.shim.variables import force_load_entry, layers_with
from urtrace.terminal.text import say


@click.command("shim")
@options.runtime
@options.headers
@click.option("--api", type=click.Choice([UR, OPENCL]), default=UR, help="Which calls to check.")
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def command(runtime: Path | None, headers: Path | None, api: str, words: tuple[str, ...]) -> None:
    """Print the path to put in UR_ADAPTERS_FORCE_LOAD, or with --api opencl in OPENCL_LAYERS.

    With a command, the shim is for the runtime which that command uses.
    """
    shim = ensure_shim(find_sources(words, runtime, headers, api))
    if api == OPENCL and (cause := why_opencl_is_unseen(words, has_layer=True)):
        say(f"the command will not be traced: {cause}")
    click.echo(os.fsencode(force_load_entry(shim) if api == UR else layers_with(shim)))
