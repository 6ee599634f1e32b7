import sys
from pathlib import Path

import click

from urtrace.cli import reading
from urtrace.config import load_profile
from urtrace.reading.output import standard_output
from urtrace.reading.reader import conclude, read
from urtrace.reading.stats import print_stats
from urtrace.reading.totals import Totals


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
