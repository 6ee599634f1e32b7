"""Reading a saved trace through a viewer."""

from pathlib import Path

from urtrace.config import Config
from urtrace.errors import ExitStatus
from urtrace.reading.progress import Progress
from urtrace.session.process import Session, Viewer
from urtrace.session.replay import replay, steps_in
from urtrace.text import say
from urtrace.trace import saved
from urtrace.verdict import Verdict


def read(folder: Path, config: Config, viewer: Viewer | None, progress: Progress) -> Verdict:
    session = Session(Verdict(config, allow_empty=True), viewer)
    replay_with_progress(folder, session, progress)
    return session.verdict


def replay_with_progress(folder: Path, session: Session, progress: Progress) -> None:
    session.advance = progress.advance
    with progress.task(f"reading {folder.name}", sum(map(steps_in, saved.trace_files(folder)))):
        replay(folder, session)


def conclude(verdict: Verdict) -> ExitStatus:
    """Say where the trace stopped, if it did. Findings are no failure of a reading."""
    for gap in verdict.gaps:
        say(f"incomplete: {gap}")
    return ExitStatus.INCOMPLETE if verdict.gaps else ExitStatus.PASSED
