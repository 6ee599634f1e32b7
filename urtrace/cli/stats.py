"""The `stats` command: prints where a trace's time and memory went."""

import sys
from pathlib import Path

import click

from urtrace.cli import reading
from urtrace.config.profiles import load_profile
from urtrace.terminal.pager import standard_output
from urtrace.views.reader import conclude, read
from urtrace.views.stats import print_stats
from urtrace.views.stats_totals import Totals


@click.command("stats")
@click.option(
    "--top", type=click.IntRange(0), default=10, metavar="N", help="Rows in a table; 0 for all."
)
@reading.no_pager
@reading.folder
def command(top: int, no_pager: bool, folder: Path) -> None:
    """Say where a saved trace's time and memory went."""
    totals = Totals()
    with standard_output(not no_pager) as output:
        verdict = read(folder, load_profile("trace"), totals, output.progress)
        totals.finish()
        print_stats(totals, verdict, output, top)
    sys.exit(conclude(verdict))
