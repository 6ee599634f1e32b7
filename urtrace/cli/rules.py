"""The `rules` command: lists the rules."""

from pathlib import Path

import click

from urtrace.cli import options
from urtrace.config.profiles import find_config, load_config
from urtrace.files.paths import working_folder


@click.command("rules")
@options.config
def command(config: Path | None) -> None:
    """List the rules, the project's own among them."""
    rules = load_config(config or find_config(working_folder())).known_rules.values()
    width = max(len(rule.id) for rule in rules)
    for rule in rules:
        click.echo(f"{rule.id:{width}}  {rule.severity:7}  {rule.summary}")
