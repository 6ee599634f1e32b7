"""The folder where traced processes put their logs, and the loop that follows them."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import msgspec

from urtrace.api.model import Api
from urtrace.errors import InputError
from urtrace.session.command import Command
from urtrace.session.process import ProcessCheck, Session
from urtrace.session.replay import LOST_RECORDS, first_process
from urtrace.trace import saved
from urtrace.trace.live import LiveLog
from urtrace.trace.records import Batch

_IDLE_SECONDS = 0.004


class FollowedProcess:
    def __init__(self, log: LiveLog, session: Session, trace: Path | None) -> None:
        self.log = log
        batch = self.log.read()
        process = first_process(batch)
        api = _model(process.model)
        self._check = ProcessCheck(session, api, process)
        self._writer: saved.TraceWriter | None = None
        if trace:
            with self._saving():
                self._writer = saved.TraceWriter(trace, process.pid, api)
        self._take(batch)

    def drain(self) -> bool:
        """False if there was nothing new."""
        batch = self.log.read()
        if batch.length:
            self._take(batch)
        return bool(batch.length)

    def end(self) -> None:
        exited = self.log.exited
        lost = self.log.lost_records or (self.log.is_alive and not exited)
        self.drain()
        if lost:
            self._check.note_gap(LOST_RECORDS)
        symbols = self._check.end(None if lost else exited, {})
        if writer := self._writer:
            with self._saving():
                writer.flush()
                for stack, frames in symbols.items():
                    writer.write(saved.Symbols(stack, frames))
                writer.write(saved.End(exited, lost))
                writer.close()

    def _take(self, batch: Batch) -> None:
        if self._writer:
            with self._saving():
                self._writer.add(batch)
        self._check.feed(batch)

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._writer = None
            self._check.note_gap(f"its trace could not be saved: {error.strerror}")


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stopped = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    @property
    def was_refused(self) -> bool:
        """Whether a shim ended its process, and said why."""
        return (self.folder / "refused").exists()

    def publish(self, settings: Mapping[str, str]) -> None:
        """Every shim waits for these before it opens its log."""
        draft = self.folder / "settings.new"
        draft.write_text("".join(f"{name}={value}\0" for name, value in settings.items()))
        draft.replace(self.folder / "settings")

    def variables(self, settings: Mapping[str, str]) -> dict[str, str]:
        return {"URTRACE_SPOOL": str(self.folder), **settings}

    def follow(self, session: Session, trace: Path | None, command: Command) -> None:
        """Until the command has ended, and so has every process that it traced."""
        followed: list[FollowedProcess] = []
        while True:
            was_running = command.is_running()
            followed += (FollowedProcess(LiveLog(path), session, trace) for path in self.new_logs())
            quiet = [process for process in followed if not process.drain()]
            is_busy = len(quiet) < len(followed)
            for process in list(followed) if command.is_abandoned else quiet:
                if not process.log.is_alive or command.is_abandoned:
                    process.end()
                    process.log.close()
                    followed.remove(process)
            if not was_running and not followed and not self.new_logs():
                break
            if not is_busy:
                idle()
        for draft in self.folder.glob("*-*"):
            pid = draft.name.rpartition("-")[2]
            session.verdict.gaps.append(f"process {pid}: it could not open its log")

    def new_logs(self) -> list[Path]:
        return [
            self.folder / name for name in sorted(os.listdir(self.folder)) if name[-4:] == ".log"
        ]

    def remove(self) -> None:
        self._stopped.set()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _beat(self) -> None:
        """Tell waiting shims that this checker is slow, not stuck."""
        while not self._stopped.wait(1):
            with contextlib.suppress(OSError):
                os.utime(self.folder / "checker")


@contextlib.contextmanager
def new_spool() -> Iterator[Spool]:
    try:
        folder = Path(tempfile.mkdtemp(prefix="urtrace-")).absolute()
    except OSError as error:
        raise InputError(
            f"cannot make a temporary folder: {error.strerror}. Set TMPDIR to a writable one."
        ) from error
    with (folder / "checker").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        spool = Spool(folder)
        try:
            yield spool
        finally:
            spool.remove()


def idle() -> None:
    time.sleep(_IDLE_SECONDS)


@cache
def _model(path: bytes) -> Api:
    return msgspec.msgpack.decode(Path(os.fsdecode(path)).read_bytes(), type=Api)
