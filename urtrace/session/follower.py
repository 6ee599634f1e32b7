"""Following the logs in a spool: checking each, and saving it if a trace is wanted."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec

from urtrace.api.model import Api
from urtrace.session.process import ProcessCheck, Session
from urtrace.session.ranks import trace_name
from urtrace.session.replay import LOST_RECORDS, first_process
from urtrace.session.spool import Spool
from urtrace.trace import saved
from urtrace.trace.live import LiveLog
from urtrace.trace.records import Batch, Process


class FollowedProcess:
    def __init__(self, log: LiveLog, session: Session, trace: Path | None) -> None:
        self.log = log
        batch = self.log.read()
        process = first_process(batch)
        api = _model(process.model)
        self.check = ProcessCheck(session, api, process)
        self._is_awaited = session.verdict.config.is_awaited
        self._writer: saved.TraceWriter | None = None
        if trace:
            with self._saving():
                self._writer = _open_trace(trace, process, api)
        self._take(batch)

    def drain(self) -> bool:
        """False if there was nothing new."""
        batch = self.log.read()
        if batch.length:
            self._take(batch)
        return bool(batch.length)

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
        self.check.feed(batch)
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

    def step(self) -> bool:
        """Check all that has been logged so far. False if there was nothing."""
        new = [
            FollowedProcess(LiveLog(p), self.session, self._trace) for p in self.spool.new_logs()
        ]
        self.processes += new
        is_busy = bool(new)
        for process in list(self.processes):
            is_busy |= process.drain()
            if not process.log.is_alive:
                self._end(process)
        return is_busy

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


def _open_trace(folder: Path, process: Process, api: Api) -> saved.TraceWriter:
    """A rank's file is named for it, so that a rank can tell its own from the others'."""
    if process.rank is None:
        return saved.TraceWriter(folder, process.pid, api)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        writer = saved.TraceWriter(Path(name), process.pid, api)
        for file in saved.trace_files(Path(name)):
            file.rename(folder / trace_name(process.rank, file.name))
    return writer


@cache
def _model(path: bytes) -> Api:
    return msgspec.msgpack.decode(Path(os.fsdecode(path)).read_bytes(), type=Api)
