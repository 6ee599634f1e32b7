"""The `diff` command: says what changed between two traces."""

import sys
from pathlib import Path

import click

from urtrace.cli import options, reading
from urtrace.config.settings import Config
from urtrace.terminal.pager import standard_output
from urtrace.views.diff import Diff
from urtrace.views.diff_traces import read_both
from urtrace.views.reader import conclude

_DIFFERENT = 1


@click.command("diff")
@reading.configured
@reading.no_pager
@click.argument("folders", metavar="A B", nargs=2, type=options.PATH)
def command(config: Config, no_pager: bool, folders: tuple[Path, Path]) -> None:
    """Say what changed between two saved traces. Exit 1 if anything did.

    Addresses, timing, polling and the interleaving of threads do not count.
    """
    with standard_output(not no_pager) as output:
        traces = read_both(folders, config, output.progress)
        diff = Diff(*traces)
        diff.print(output)
    status = max(conclude(trace.gaps) for trace in traces)
    sys.exit(status or (_DIFFERENT if diff.count else 0))
