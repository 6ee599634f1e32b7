"""Live logs: reads the log of a running process, which shim/native/record/log.c writes."""

import ctypes
import fcntl
import mmap
import os
from collections.abc import Iterator
from pathlib import Path

from urtrace.trace.batch import Batch
from urtrace.trace.protocol import (
    HEADER_SIZE,
    ONE_RECORD,
    RING_SIZE,
    SEGMENT_SIZE,
    EndedBy,
    LogHeader,
)
from urtrace.trace.records import Request

_RECORD_COUNTS = (1 << 64) // ONE_RECORD  # where the header's count of records wraps
_MAILBOX = 8 * LogHeader.MAILBOX_DATA

# Python's own mmap would keep a second descriptor for each process.
_LIBC = ctypes.CDLL(None, use_errno=True)
_LIBC.mmap.restype = ctypes.c_long
_LIBC.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]


class LiveLog:
    def __init__(self, path: Path) -> None:
        self._path, self.name = path, path.stem
        self.descriptor = os.open(path, os.O_RDWR)
        access = mmap.PROT_READ | mmap.PROT_WRITE
        address = _LIBC.mmap(None, HEADER_SIZE, access, mmap.MAP_SHARED, self.descriptor, 0)
        if address == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._words = (ctypes.c_uint64 * (HEADER_SIZE // 8)).from_address(address)
        self._records = 0
        path.unlink()  # so that its space comes back however the run ends

    def batches(self) -> Iterator[Batch]:
        """What has been published so far, in parts that fit the processor's cache once decoded."""
        published, start = self._words[LogHeader.PUBLISHED], self._words[LogHeader.CONSUMED]
        size = (published - start) % ONE_RECORD
        for at in range(start + SEGMENT_SIZE, start + size, SEGMENT_SIZE):
            mark = self._words[LogHeader.SEGMENTS + at % RING_SIZE // SEGMENT_SIZE]
            if 0 < (mark - start) % ONE_RECORD < size:  # or else it is from the last time round
                yield self.read(mark)
        yield self.read(published)

    def read(self, published: int | None = None) -> Batch:
        """Take the new records up to `published`, which frees their part of the ring."""
        records, end = divmod(
            self._words[LogHeader.PUBLISHED] if published is None else published, ONE_RECORD
        )
        start = self._words[LogHeader.CONSUMED]
        size, at = (end - start) % ONE_RECORD, start % RING_SIZE
        data = os.pread(self.descriptor, size, HEADER_SIZE + at)
        if len(data) < size:
            data += os.pread(self.descriptor, size - len(data), HEADER_SIZE)
        batch = Batch((records - self._records) % _RECORD_COUNTS, data)
        self._records, self._words[LogHeader.CONSUMED] = records, end
        return batch

    def reply(self, request: Request, payload: bytes) -> None:
        if request.has_mailbox and len(payload) <= HEADER_SIZE - _MAILBOX:
            ctypes.memmove(ctypes.addressof(self._words) + _MAILBOX, payload, len(payload))
            self._words[LogHeader.MAILBOX_SIZE] = len(payload)
            return
        unfinished = Path(f"{self._path}.reply")
        unfinished.write_bytes(payload)
        unfinished.replace(f"{self._path}.{request.number}")
        self._words[LogHeader.REPLY_FILES] += 1

    def lose_reply(self) -> None:
        self._words[LogHeader.REPLY_LOST] = 1

    def release_waiters(self) -> None:
        """Resume each thread whose request has been read, whether or not it got a reply."""
        self._words[LogHeader.ANSWERED] = self._words[LogHeader.CONSUMED]

    @property
    def is_alive(self) -> bool:
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    @property
    def exited(self) -> bool:
        """Whether the process ran its exit handlers to the end."""
        return bool(self._words[LogHeader.ENDING] == EndedBy.EXIT)

    @property
    def is_running(self) -> bool:
        """Whether it may yet make calls."""
        return self.is_alive and not self._words[LogHeader.ENDING]

    @property
    def calls(self) -> int:
        """How many calls have begun."""
        return int(self._words[LogHeader.CALLS])

    @property
    def requests(self) -> int:
        return int(self._words[LogHeader.REQUESTS])

    @property
    def program_calls(self) -> int:
        return int(self._words[LogHeader.PROGRAM_CALLS])

    @property
    def lost_records(self) -> bool:
        return bool(self._words[LogHeader.LOST])

    def answer(self, status: int) -> None:
        """Give the process the status to exit with, if it waits for one."""
        self._words[LogHeader.VERDICT] = status + 1

    def dismiss(self) -> None:
        """Let the process go on without waiting for this checker."""
        self._words[LogHeader.LOST] = 1

    def close(self) -> None:
        _LIBC.munmap(self._words, ctypes.c_size_t(HEADER_SIZE))
        del self._words
        os.close(self.descriptor)
