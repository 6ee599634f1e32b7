"""Trace files: checks that a saved trace still has every file that its runs wrote."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from urtrace.check.verdict import Verdict
from urtrace.state.unchecked import Unchecked
from urtrace.terminal.text import counted
from urtrace.trace.saved import Run


class TraceFile(NamedTuple):
    """What one file says of its run."""

    run_name: str
    run: Run | None
    rank: int | None


def note_missing_files(members: Sequence[TraceFile], verdict: Verdict) -> None:
    """Several runs may share a folder, as the ranks of a job do."""
    present = Counter(member.run_name for member in members)
    runs = {member.run_name: member.run for member in members if member.run}
    for name, run in runs.items():
        verdict.gaps += run.gaps
        verdict.signal = verdict.signal or run.signal
        verdict.command = run.command
        verdict.is_partial |= run.is_partial
        verdict.skipped_tests |= run.skipped_tests
        verdict.passed_over.update({kind: run.unchecked.get(kind, 0) for kind in Unchecked})
        if (lost := run.files - present[name]) > 0:
            verdict.gaps.append(
                f"the trace has lost {lost:,} of a run's {counted(run.files, 'file')}"
            )
    ranks = {member.rank for member in members} - {None}
    size = max((run.ranks for run in runs.values()), default=0)
    if len(ranks) < size and not verdict.config.allow_empty:
        verdict.gaps.append(
            f"the trace has files of {len(ranks):,} of the job's {size:,} ranks. "
            "If the others were not traced, pass --allow-empty"
        )
