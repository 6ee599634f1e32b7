"""Merged reports: the tests of one CTest run each have a checker, and write the same reports.

Each test adds its verdict to a file that they share, and then writes the reports anew.
"""

import contextlib
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from urtrace.check.folded import Folded
from urtrace.check.verdict import Verdict
from urtrace.files import outputs
from urtrace.reports.console import shortfalls
from urtrace.reports.files import write_report


@dataclass
class _Report:
    folded: Folded = field(default_factory=Folded)
    totals: dict[str, Any] = field(default_factory=dict)
    running: Counter[str] = field(default_factory=Counter)  # the tests, by name


@dataclass
class _Shared:
    reports: dict[Path, _Report] = field(default_factory=dict)
    traces: set[Path] = field(default_factory=set)


class MergedReports:
    def __init__(self, file: Path, test: str, reports: Sequence[Path]) -> None:
        """Only the tests of one run may be given this `file`."""
        self._file, self._test, self._reports = file, test, reports

    def once_for(self, trace: Path, check: Callable[[], None]) -> None:
        """Make this check of a trace's folder, unless it has passed for an earlier test."""
        with self._shared() as shared:
            if trace not in shared.traces:
                check()
                shared.traces.add(trace)

    def begin(self, verdict: Verdict) -> None:
        """Until this test adds its verdict, the reports say that it has not finished."""
        self._update(Verdict(verdict.config, allow_empty=True), +1)

    def add(self, verdict: Verdict) -> None:
        self._update(verdict, -1)

    def _update(self, own: Verdict, running: int) -> None:
        gaps = [f"the test {self._test}: {each}" for each in shortfalls(own)]
        for path in self._reports:
            with self._shared() as shared:
                report = shared.reports.setdefault(path, _Report())
                merged = Verdict(own.config, allow_empty=True, is_partial=True)
                merged.folded = report.folded
                merged.folded.merge(own.folded)
                merged.add_totals(report.totals)
                merged.add_totals(own.totals | {"gaps": gaps})
                report.totals = merged.totals
                report.running[self._test] += running
                unfinished = (f"the test {name} did not finish" for name in +report.running)
                merged.gaps = [*merged.gaps, *unfinished]
                write_report(path, merged)

    @contextlib.contextmanager
    def _shared(self) -> Iterator[_Shared]:
        with FileLock(self._file.with_name("lock")):
            shared = pickle.loads(self._file.read_bytes()) if self._file.exists() else _Shared()
            try:
                yield shared
            finally:
                outputs.write(self._file, pickle.dumps(shared))
