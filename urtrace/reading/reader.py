"""Reading a saved trace through a viewer."""

import sys
from pathlib import Path

from urtrace.checker import Checker
from urtrace.config import Config
from urtrace.errors import ExitStatus
from urtrace.reading.progress import Progress
from urtrace.session.process import Session, Viewer
from urtrace.session.replay import replay
from urtrace.text import printable
from urtrace.trace import saved
from urtrace.verdict import Verdict


def read(folder: Path, config: Config, viewer: Viewer | None, progress: Progress) -> Verdict:
    # A viewer is flushed after each full chunk, after a file's last chunk, and at its end.
    flushes = sum(saved.count_full_chunks(path) + 2 for path in saved.trace_files(folder))
    session = Session(Verdict(config, allow_empty=True), _Measured(viewer, progress))
    with progress.task(f"reading {folder.name}", flushes):
        replay(folder, session)
    return session.verdict


def conclude(verdict: Verdict) -> ExitStatus:
    """Say where the trace stopped, if it did. Findings are no failure of a reading."""
    for gap in verdict.gaps:
        print(f"urtrace: incomplete: {printable(gap)}", file=sys.stderr)
    return ExitStatus.INCOMPLETE if verdict.gaps else ExitStatus.PASSED


class _Measured:
    def __init__(self, viewer: Viewer | None, progress: Progress) -> None:
        self._viewer = viewer
        self._progress = progress

    def attach(self, checker: Checker) -> None:
        if self._viewer:
            self._viewer.attach(checker)

    def flush(self) -> None:
        if self._viewer:
            self._viewer.flush()
        self._progress.advance()
