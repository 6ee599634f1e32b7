import difflib
from pathlib import Path

import click

from urtrace.cli import options
from urtrace.config import find_config, load_config
from urtrace.errors import InputError


@click.command("explain")
@click.argument("name", metavar="RULE")
@options.config
def command(name: str, config: Path | None) -> None:
    """Say what a rule finds and why that matters, with examples."""
    rules = load_config(config or find_config(Path.cwd())).known_rules
    if name not in rules:
        (nearest,) = difflib.get_close_matches(name, rules, n=1, cutoff=0)
        raise InputError(
            f"there is no rule {name}. Did you mean {nearest}? `urtrace rules` lists them all."
        )
    rule = rules[name]
    click.echo(f"{rule.id} ({rule.severity})\n\n{rule.manual.strip()}")
