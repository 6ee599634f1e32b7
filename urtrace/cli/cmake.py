"""The `cmake` command: prints where CMake's `find_package(urtrace)` finds its module."""

import contextlib
import os
import sysconfig
from pathlib import Path

import click

from urtrace.files.paths import within_packages


@click.command("cmake")
def command() -> None:
    """Print the folder to give CMake as -Durtrace_DIR."""
    folder = Path(__file__).parents[1] / "cmake"
    # The module finds urtrace from its own place, so that of an editable install is linked into
    # the environment.
    if within_packages(str(folder)) == str(folder):
        link = Path(sysconfig.get_path("data"), "share", "urtrace-editable", "cmake")
        with contextlib.suppress(OSError):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(folder)
        folder = link if link.resolve() == folder.resolve() else folder
    click.echo(os.fsencode(folder))
