"""The `check` command: runs the rules over a saved trace."""

import sys
from pathlib import Path
from typing import Any

import click

from urtrace.cli import options, reading
from urtrace.cli.job import Job
from urtrace.terminal.progress import Progress
from urtrace.trace.saved import trace_files
from urtrace.views.reader import replay_with_progress


@click.command("check")
@options.checking
@reading.folder
def command(folder: Path, **given: Any) -> None:
    """Check a saved trace. This needs no runtime."""
    job = Job(**given, inputs=trace_files(folder))
    job.withdraw_reports()
    progress = Progress()
    if job.session.viewer:
        progress.give_way()
    replay_with_progress(folder, job.session, progress)
    sys.exit(job.conclude())
