"""One process's records, on their way to the checker, the call log and the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from urtrace import symbols
from urtrace.api.model import Api
from urtrace.checker import Checker
from urtrace.trace.records import Batch, Process
from urtrace.trace.saved import Frame
from urtrace.verdict import Verdict

Symbols = Mapping[int, tuple[Frame, ...]]


class Viewer(Protocol):
    """Something that follows the calls beside the rules, such as the call log."""

    def attach(self, checker: Checker) -> None:
        """A process begins. Set its listener, or watch its effects."""

    def flush(self) -> None:
        """A batch of records is done."""


@dataclass
class Session:
    verdict: Verdict
    viewer: Viewer | None = None


class ProcessCheck:
    def __init__(self, session: Session, api: Api, process: Process) -> None:
        self._session = session
        self._verdict = verdict = session.verdict
        self._checker = Checker(api, process, verdict.config.rules())
        self._has_stopped = False
        self.pid = process.pid
        verdict.processes += 1
        if session.viewer:
            session.viewer.attach(self._checker)

    def feed(self, batch: Batch) -> None:
        if self._has_stopped:
            return
        try:
            self._checker.feed(batch.decode())
        except Exception as error:  # the program must run on, whatever its records hold
            self._has_stopped = True
            self.note_gap(f"the check stopped at call {self._checker.calls}: {error!r}")
        if self._session.viewer:
            self._session.viewer.flush()

    def note_gap(self, reason: str) -> None:
        self._verdict.gaps.append(f"process {self.pid}: {reason}")

    def end(self, exited: bool | None, saved: Symbols) -> Symbols:
        """Hand the findings to the verdict, and return their stacks."""
        checker = self._checker
        checker.end(None if self._has_stopped else exited)
        wanted = checker.stacks_of_findings() - saved.keys()
        frames = {**saved, **symbols.resolve(wanted, checker.state.stacks)}
        for finding in checker.findings(lambda stack: frames.get(stack, ())):
            self._verdict.add(finding)
        self._verdict.calls += checker.calls
        if self._session.viewer:
            self._session.viewer.flush()
        return frames
