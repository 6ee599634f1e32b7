"""The `cmake` command: prints where CMake's `find_package(urtrace)` finds its module."""

import os
from pathlib import Path

import click


@click.command("cmake")
def command() -> None:
    """Print the folder to give CMake as -Durtrace_DIR."""
    click.echo(os.fsencode(Path(__file__).parents[1] / "cmake"))
