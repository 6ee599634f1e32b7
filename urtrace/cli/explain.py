"""The `explain` command: prints a rule's manual."""

from pathlib import Path

import click

from urtrace.cli import options
from urtrace.config.spelling import unknown
from urtrace.terminal.errors import InputError


@click.command("explain")
@click.argument("name", metavar="RULE")
@options.config
def command(name: str, config: Path | None) -> None:
    """Say what a rule finds and why that matters, with examples."""
    rules = options.config_of(config).known_rules
    if name not in rules:
        raise InputError(unknown("rule", name, rules))
    rule = rules[name]
    click.echo(f"{rule.id} ({rule.severity})\n\n{rule.manual.strip()}")
