"""The `show` command: prints the calls of a trace."""

import sys
from pathlib import Path

import click

from urtrace.cli import reading
from urtrace.cli.filters import filter_options
from urtrace.config.log_filter import LogFilter
from urtrace.config.settings import Config
from urtrace.reports.console import verdict_lines
from urtrace.terminal.errors import ExitStatus
from urtrace.terminal.pager import standard_output
from urtrace.terminal.text import counted, say
from urtrace.trace.saved import trace_files
from urtrace.views.call_log import LogViewer
from urtrace.views.reader import conclude, read


@click.command("show")
@filter_options
@reading.configured
@reading.no_pager
@reading.folder
def command(log_filter: LogFilter, config: Config, no_pager: bool, folder: Path) -> None:
    """Print a saved trace's calls, with findings in place."""
    wanted, verdict = config.log.overridden_by(log_filter), None
    # The report would get in the way of whatever reads a selection, or JSON.
    has_report = log_filter == LogFilter(stacks=log_filter.stacks) and not wanted.json
    with standard_output(not no_pager) as output:
        known = read(folder, config, None, output.progress).findings if wanted.looks_ahead else []
        viewer = LogViewer(output, wanted, known)
        if len(trace_files(folder)) > 1:
            viewer.label_every_process()
        verdict = read(folder, config, viewer, output.progress)
        if has_report:
            for line in ("", *verdict_lines(verdict, verdict.findings, output.paint)):
                output.add(line)
    if not verdict:  # the reader left first
        return
    if verdict.calls and not viewer.shown:
        say(f"the filter left none of {counted(verdict.calls, 'call')}")
    is_said = has_report and sys.stdout.isatty()
    sys.exit(ExitStatus.INCOMPLETE if verdict.gaps and is_said else conclude(verdict.gaps))
