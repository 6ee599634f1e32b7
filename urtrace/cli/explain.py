from pathlib import Path

import click

from urtrace.cli import options
from urtrace.config import find_config, load_config
from urtrace.errors import InputError
from urtrace.paths import working_folder
from urtrace.spelling import suggestion


@click.command("explain")
@click.argument("name", metavar="RULE")
@options.config
def command(name: str, config: Path | None) -> None:
    """Say what a rule finds and why that matters, with examples."""
    rules = load_config(config or find_config(working_folder())).known_rules
    if name not in rules:
        raise InputError(f"there is no rule {name}. {suggestion(name, rules)}")
    rule = rules[name]
    click.echo(f"{rule.id} ({rule.severity})\n\n{rule.manual.strip()}")
