"""The `diff` command: says what changed between two traces."""

import gc
import sys
from collections.abc import Hashable
from pathlib import Path

import click

from urtrace.cli import options, reading
from urtrace.config.settings import Config
from urtrace.terminal.pager import standard_output
from urtrace.views.diff import Diff, Trace
from urtrace.views.diff_steps import StepCollector
from urtrace.views.reader import conclude, read

_DIFFERENT = 1


@click.command("diff")
@reading.configured
@reading.no_pager
@click.argument("folders", metavar="A B", nargs=2, type=options.PATH)
def command(config: Config, no_pager: bool, folders: tuple[Path, Path]) -> None:
    """Say what changed between two saved traces. Exit 1 if anything did.

    Addresses, timing, polling and the interleaving of threads do not count.
    """
    keys: dict[Hashable, int] = {}
    traces = []
    with standard_output(not no_pager) as output:
        for folder in folders:
            runs = StepCollector(keys)
            verdict = read(folder, config, runs, output.progress)
            traces.append(Trace(str(folder), verdict, runs.each))
            gc.collect()  # the state of its processes, which refers to itself
        diff = Diff(*traces)
        diff.print(output)
    status = max(conclude(trace.verdict) for trace in traces)
    sys.exit(status or (_DIFFERENT if diff.count else 0))
