"""Following the logs in a spool: checking each, and saving it if a trace is wanted."""

import contextlib
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec

from urtrace.api.model import Api
from urtrace.session.process import ProcessCheck, Session
from urtrace.session.ranks import trace_prefix
from urtrace.session.replay import LOST_RECORDS, first_process
from urtrace.session.spool import Spool
from urtrace.trace import saved
from urtrace.trace.live import LiveLog
from urtrace.trace.records import Batch


class FollowedProcess:
    def __init__(self, log: LiveLog, session: Session, trace: Path | None) -> None:
        self.log = log
        batch = self.log.read()
        process = first_process(batch)
        api = _model(process.model)
        self.check = ProcessCheck(session, api, process)
        self._is_awaited = session.verdict.config.is_awaited
        self._is_decoded = session.wants_calls
        self._writer: saved.TraceWriter | None = None
        if trace:
            with self._saving():
                prefix = trace_prefix(process.rank)
                self._writer = saved.TraceWriter(trace, process.pid, api, prefix)
        self._take(batch)

    def drain(self) -> int:
        """How many bytes were new."""
        batch = self.log.read()
        if batch.length:
            self._take(batch)
        return len(batch.data)

    def end(self, is_spared: bool = False) -> None:
        """A spared process may still be running, and what it leaves behind is no leak."""
        exited = self.log.exited
        is_cut = self.log.is_alive and not exited
        lost = self.log.lost_records or (is_cut and not is_spared)
        self.drain()
        if lost:
            self.check.note_gap(LOST_RECORDS if self.log.lost_records else "it was still running")
        is_judged = not (lost or is_cut or (exited and is_spared))
        symbols = self.check.end(exited if is_judged else None, {})
        if writer := self._writer:
            with self._saving():
                writer.flush()
                for stack, frames in symbols.items():
                    writer.write(saved.Symbols(stack, frames))
                writer.write(saved.End(exited and not is_spared, lost))
                writer.close()

    def _take(self, batch: Batch) -> None:
        if self._writer:
            with self._saving():
                self._writer.add(batch)
        if self._is_decoded:
            self.check.feed(batch)
        else:
            self.check.checker.calls = self.log.calls
        if self._is_awaited:
            for call, refusal in self.check.rulings():
                self.log.rule(call.thread, call.time, refusal)
        self.log.release_waiters()

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._writer = None
            self.check.note_gap(f"its trace could not be saved: {error.strerror}")


class Follower:
    def __init__(self, spool: Spool, session: Session, trace: Path | None) -> None:
        self.spool = spool
        self.session = session
        self.processes: list[FollowedProcess] = []
        self.spared: set[int] = set()  # test runners, whose exits are not this checker's to judge
        self._trace = trace

    def step(self) -> int:
        """Check all that has been logged so far, and say how many bytes that was."""
        for path in self.spool.new_logs():
            self.processes.append(FollowedProcess(LiveLog(path), self.session, self._trace))
        taken = 0
        for process in list(self.processes):
            taken += process.drain()
            if not process.log.is_alive:
                self._end(process)
        return taken

    def finish(self) -> None:
        """Whatever still runs goes on unchecked."""
        self.step()
        for process in list(self.processes):
            self._end(process)
        gaps = self.session.verdict.gaps
        for draft in self.spool.folder.glob("*-*"):
            gaps.append(f"process {draft.name.rpartition('-')[2]}: it could not open its log")
        if self.spool.was_refused:
            gaps.append("a process was refused, for the reason that it gave")

    def _end(self, process: FollowedProcess) -> None:
        process.end(is_spared=process.check.pid in self.spared)
        process.log.close()
        self.processes.remove(process)


@cache
def _model(path: bytes) -> Api:
    return msgspec.msgpack.decode(Path(os.fsdecode(path)).read_bytes(), type=Api)
