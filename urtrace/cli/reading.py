"""Reading options: those that `show`, `stats`, `export` and `diff` share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from urtrace.cli import options

folder = click.argument("folder", metavar="DIR", type=options.PATH)
no_pager = click.option("--no-pager", is_flag=True, help="Do not page on a terminal.")


def configured(command: Callable[..., Any]) -> Any:
    """The command gets `config`, so that it shows the findings that `check` would."""

    @options.profile
    @options.config
    @functools.wraps(command)
    def with_config(profile: str | None, config: Path | None, **others: Any) -> Any:
        return command(config=options.config_of(config, profile), **others)

    return with_config
