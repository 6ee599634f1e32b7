"""Reading a running process's log. The other side is shim/native/log.c."""

import fcntl
import mmap
import os
from pathlib import Path

from urtrace.trace.records import Batch

_HEADER_SIZE, _RING_SIZE = 4096, 4 << 20
_PUBLISHED, _EXITED, _LOST, _CALLS, _CONSUMED, _VERDICT = 0, 1, 2, 3, 8, 9
_CHECKED, _RULINGS, _RULING_COUNT, _ERROR_ONLY = 10, 16, 248, 0xFFFFFFFF
_BYTE_COUNTS, _RECORD_COUNTS = 1 << 40, 1 << 24  # where the two halves of `published` wrap


class LiveLog:
    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR)
        self._header = mmap.mmap(self._file, _HEADER_SIZE)
        self._words = memoryview(self._header).cast("Q")
        self._records = 0
        path.unlink()  # so that its space comes back however the run ends

    def read(self) -> Batch:
        """Take what has been published, which frees its part of the ring."""
        records, end = divmod(self._words[_PUBLISHED], _BYTE_COUNTS)
        start = self._words[_CONSUMED]
        size, at = (end - start) % _BYTE_COUNTS, start % _RING_SIZE
        data = os.pread(self._file, size, _HEADER_SIZE + at)
        if len(data) < size:
            data += os.pread(self._file, size - len(data), _HEADER_SIZE)
        batch = Batch((records - self._records) % _RECORD_COUNTS, data)
        self._records, self._words[_CONSUMED] = records, end
        return batch

    def rule(self, thread: int, entered: int, refusal: int | None) -> None:
        """Tell a waiting call that it has an error."""
        at = _RULINGS + 2 * (thread % _RULING_COUNT)
        self._words[at + 1], self._words[at] = refusal or _ERROR_ONLY, entered

    def release_waiters(self) -> None:
        """All that has been read has had its ruling."""
        self._words[_CHECKED] = self._words[_CONSUMED]

    @property
    def is_alive(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    @property
    def exited(self) -> bool:
        """Whether the process ran its exit handlers to the end."""
        return bool(self._words[_EXITED])

    @property
    def calls(self) -> int:
        """How many have begun."""
        return self._words[_CALLS]

    @property
    def lost_records(self) -> bool:
        return bool(self._words[_LOST])

    def answer(self, status: int) -> None:
        """Give a process that started its own checker the status to exit with."""
        self._words[_VERDICT] = status + 1

    def close(self) -> None:
        self._words.release()
        self._header.close()
        os.close(self._file)
