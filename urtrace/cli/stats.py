"""The `stats` command: prints where a trace's time and memory went."""

import sys
from pathlib import Path

import click
from msgspec import structs

from urtrace.cli import reading
from urtrace.cli.filters import filter_options
from urtrace.config.catalogue import ADVICE
from urtrace.config.log_filter import LogFilter
from urtrace.config.settings import Config
from urtrace.terminal.pager import standard_output
from urtrace.terminal.progress import Progress
from urtrace.terminal.text import counted, say
from urtrace.views.reader import conclude, read
from urtrace.views.selection import SelectedCalls
from urtrace.views.stats import print_stats
from urtrace.views.stats_json import stats_json
from urtrace.views.stats_totals import Totals


@click.command("stats")
@click.option(
    "--top", type=click.IntRange(0), default=10, metavar="N", help="Rows in a table; 0 for all."
)
@filter_options
@reading.configured
@reading.no_pager
@reading.folder
def command(top: int, log_filter: LogFilter, config: Config, no_pager: bool, folder: Path) -> None:
    """Say where a saved trace's time and memory went, and what could be saved."""
    others = (id for id, family in config.known_rules.families.items() if family != ADVICE)
    levels = config.levels | dict.fromkeys(others, "off")
    advising = structs.replace(config, levels=levels, run_rules=True, advice=True)
    with standard_output(not no_pager) as output:
        totals = Totals(_selected(folder, config, log_filter, output.progress))
        verdict = read(folder, advising, totals, output.progress)
        if log_filter.json:
            output.add_whole(stats_json(totals, verdict))
        else:
            print_stats(totals, verdict, output, top)
    if verdict.calls and not totals.functions:
        say(f"the filter left none of {counted(verdict.calls, 'call')}")
    sys.exit(conclude(verdict.gaps))


def _selected(
    folder: Path, config: Config, wanted: LogFilter, progress: Progress
) -> list[bytearray] | None:
    if not wanted.leaves_out:
        return None
    known = read(folder, config, None, progress).findings if wanted.looks_ahead else []
    read(folder, config, selection := SelectedCalls(wanted, known), progress)
    return selection.each
