"""The command line, one file per command."""

import atexit
import gc
import importlib
import sys
from typing import Any

import click

from urtrace.terminal.errors import ExitStatus, InputError, complaint_of
from urtrace.terminal.streams import prepare_streams
from urtrace.terminal.text import say

COMMANDS = (
    *("run", "check", "show", "stats", "export", "diff"),
    *("shim", "cmake", "doctor", "gpus", "rules", "explain", "watch", "trace", "run-test"),
)
_OWN_WORDS = (*COMMANDS, "-h", "--help", "--version")

# Imports and records make many objects and few cycles, and at exit none needs collecting.
gc.set_threshold(500_000)
atexit.register(gc.freeze)


class _Commands(click.Group):
    """Imports only the command that runs, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = f"urtrace.cli.{cmd_name.replace('-', '_')}"
        command: click.Command = importlib.import_module(module).command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`urtrace ./app` is `urtrace trace ./app`, for those who know UR's tracer."""
        is_plain = args and args[0] not in _OWN_WORDS
        return super().parse_args(ctx, ["trace", *args] if is_plain else args)

    def main(self, *arguments: Any, **options: Any) -> Any:
        prepare_streams()
        try:
            return super().main(*arguments, **options)
        except (InputError, OSError) as error:
            say(complaint_of(error))
            sys.exit(ExitStatus.BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="urtrace")
def main() -> None:
    """Trace a program's Unified Runtime and OpenCL calls, and find its bugs.

    `urtrace ./app` is short for `urtrace trace ./app`.
    """
