"""The trace reader: takes a saved trace through a viewer."""

from pathlib import Path

from urtrace.check.verdict import Verdict
from urtrace.config.settings import Config
from urtrace.run.process import Session, Viewer
from urtrace.run.replay import replay, steps_in
from urtrace.terminal.errors import ExitStatus
from urtrace.terminal.progress import Progress
from urtrace.terminal.text import say
from urtrace.trace import saved


def read(folder: Path, config: Config, viewer: Viewer | None, progress: Progress) -> Verdict:
    session = Session(Verdict(config, allow_empty=True), viewer)
    replay_with_progress(folder, session, progress)
    return session.verdict


def replay_with_progress(folder: Path, session: Session, progress: Progress) -> None:
    session.advance = progress.advance
    with progress.task(f"reading {folder.name}", sum(map(steps_in, saved.trace_files(folder)))):
        replay(folder, session)


def conclude(gaps: list[str]) -> ExitStatus:
    """Print why the trace is incomplete, if it is. Findings do not change a view's status."""
    for gap in gaps:
        say(f"incomplete: {gap}")
    return ExitStatus.INCOMPLETE if gaps else ExitStatus.PASSED
