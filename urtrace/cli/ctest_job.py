"""A CTest job: that of one test, which shares its outputs with the other tests of the run."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from urtrace.cli.job import Job
from urtrace.reports.merged import MergedReports
from urtrace.run.ctest import file_of_this_run


class CtestJob(Job):
    def __init__(
        self, test: str, build: Path, reports: Sequence[Path], trace: Path | None, **given: Any
    ) -> None:
        """Tests run in many folders, so these outputs' paths start from the `build` folder."""
        super().__init__([build / each for each in reports], trace=trace and build / trace, **given)
        self._merged = MergedReports(file_of_this_run(build), test, self._reports)

    def _require_no_trace(self) -> None:
        if self.session.trace:
            self._merged.once_for(self.session.trace, super()._require_no_trace)

    def withdraw_reports(self) -> None:
        self._merged.begin(self.verdict)

    def _add_reports(self, writes: contextlib.ExitStack) -> None:
        writes.callback(self._merged.add, self.verdict)
