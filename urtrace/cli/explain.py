import difflib

import click

from urtrace.errors import InputError
from urtrace.rule import built_in_rules


@click.command("explain")
@click.argument("name", metavar="RULE")
def command(name: str) -> None:
    """Say what a rule finds and why that matters, with examples."""
    rules = built_in_rules()
    if name not in rules:
        (nearest,) = difflib.get_close_matches(name, rules, n=1, cutoff=0)
        raise InputError(
            f"there is no rule {name}. Did you mean {nearest}? `urtrace rules` lists them all."
        )
    rule = rules[name]
    click.echo(f"{rule.id} ({rule.severity})\n\n{rule.manual.strip()}")
