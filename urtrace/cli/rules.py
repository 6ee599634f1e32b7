import click

from urtrace.rule import built_in_rules


@click.command("rules")
def command() -> None:
    """List the rules."""
    rules = built_in_rules().values()
    width = max(len(rule.id) for rule in rules)
    for rule in rules:
        click.echo(f"{rule.id:{width}}  {rule.severity:7}  {rule.summary}")
