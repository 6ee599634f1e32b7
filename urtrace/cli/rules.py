"""The `rules` command: lists the rules."""

from pathlib import Path

import click

from urtrace.cli import options


@click.command("rules")
@options.config
def command(config: Path | None) -> None:
    """List the rules, the project's own among them."""
    rules = options.config_of(config).known_rules.values()
    width = max(len(rule.id) for rule in rules)
    for rule in rules:
        click.echo(f"{rule.id:{width}}  {rule.severity:7}  {rule.summary}")
