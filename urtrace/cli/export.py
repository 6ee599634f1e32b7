"""The `export` command: writes a trace as a timeline or a graph."""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from urtrace.check.verdict import Verdict
from urtrace.cli import options, reading
from urtrace.config.settings import Config
from urtrace.files import outputs
from urtrace.terminal.errors import InputError
from urtrace.terminal.progress import Progress
from urtrace.terminal.text import say
from urtrace.trace.saved import clock_offsets, trace_files
from urtrace.views.race_graph import MAX_WITHOUT_RACE, RaceGraph
from urtrace.views.reader import conclude, read
from urtrace.views.timeline import TimelineExport
from urtrace.views.trace_event import TraceEventWriter
from urtrace.views.tracks import TimelineWriter


@click.command("export")
@click.option(
    "-o",
    "--output",
    "path",
    required=True,
    type=options.PATH,
    metavar="FILE",
    help="A timeline if it ends in .pftrace or .json, or a graph if it ends in .dot.",
)
@options.profile
@options.config
@reading.folder
def command(path: Path, profile: str | None, config: Path | None, folder: Path) -> None:
    """Write a saved trace's timeline, or the graph of its races."""
    inputs: list[Path] = []
    chosen = options.config_of(config, profile, note_input=inputs.append)
    if (suffix := path.suffix.lower()) not in (".pftrace", ".json", ".dot"):
        raise InputError(
            f"cannot tell the format of {path}. End its name in .pftrace, .json or .dot."
        )
    outputs.require_apart([path], inputs + trace_files(folder))
    outputs.prepare(path)
    with outputs.replacing(path) as file:
        if suffix == ".dot":
            verdict = _dot(folder, chosen, file)
        else:
            timeline = TimelineExport(_writer(suffix, file), clock_offsets(folder))
            verdict = read(folder, chosen, timeline, Progress())
            timeline.finish(verdict.findings)
    sys.exit(conclude(verdict.gaps))


def _writer(suffix: str, file: BinaryIO) -> TimelineWriter:
    if suffix == ".json":
        return TraceEventWriter(file)
    from urtrace.views.pftrace import PerfettoWriter  # its package is optional

    return PerfettoWriter(file)


def _dot(folder: Path, config: Config, file: BinaryIO) -> Verdict:
    graph = RaceGraph()
    verdict = read(folder, config, graph, Progress())
    file.writelines(f"{line}\n".encode() for line in graph.lines(verdict.findings))
    if not graph.races_drawn:
        say(f"the trace has no race, so the graph is of its first {MAX_WITHOUT_RACE} commands")
    return verdict
