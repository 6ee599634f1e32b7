"""The `shim` command: prints the library to inject."""

import os
from pathlib import Path

import click

from urtrace.api.registry import APIS, INJECTED_APIS
from urtrace.api.support import RunTarget
from urtrace.cli import options
from urtrace.shim.cache import ensure_shim
from urtrace.shim.sources import apis_in, find_sources
from urtrace.terminal.text import say

_NAMES = [api.name for api in INJECTED_APIS]
_VARIABLES = ", ".join(f"{api.variable} for {api.name}" for api in INJECTED_APIS)


@click.command("shim")
@options.runtime
@options.headers
@click.option(
    "--api",
    type=click.Choice(_NAMES),
    default=_NAMES[0],
    show_default=True,
    help=f"Whose variable the output is for: {_VARIABLES}.",
)
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def command(runtime: Path | None, headers: Path | None, api: str, words: tuple[str, ...]) -> None:
    """Print the shim's path, to put in the variable that an API's loader reads.

    With a command, the shim is for the runtime which that command uses.
    """
    sources = find_sources(RunTarget(words, runtime, headers), api)
    shim = ensure_shim(sources)
    apis_in(shim, sources, api)
    if cause := APIS[api].why_untraceable(words, is_injected=True):
        say(f"the command will not be traced: {cause}")
    click.echo(os.fsencode(APIS[api].value_with(shim)))
