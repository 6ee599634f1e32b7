"""A CTest job: that of one test, which shares its outputs with the other tests of the run."""

import contextlib
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from urtrace.cli.job import Job
from urtrace.run.ctest import file_of_this_run

if TYPE_CHECKING:
    from urtrace.reports.merged import MergedReports


class CtestJob(Job):
    def __init__(
        self, test: str, build: Path, reports: Sequence[Path], trace: Path | None, **given: Any
    ) -> None:
        """Tests run in many folders, so these outputs' paths start from the `build` folder."""
        super().__init__([build / each for each in reports], trace=trace and build / trace, **given)
        self._test, self._build = test, build

    @cached_property
    def _merged(self) -> "MergedReports":
        from urtrace.reports.merged import MergedReports  # slow to import

        return MergedReports(file_of_this_run(self._build), self._test, self._reports)

    def _require_no_trace(self, trace: Path) -> None:
        self._merged.once_for(trace, partial(super()._require_no_trace, trace))

    def withdraw_reports(self) -> None:
        if self._reports:
            self._merged.begin(self.verdict)

    def _add_reports(self, writes: contextlib.ExitStack) -> None:
        if self._reports:
            writes.callback(self._merged.add, self.verdict)
