"""Live logs: reads that of a running process, which shim/native/record/log.c writes."""

import ctypes
import fcntl
import mmap
import os
from collections.abc import Iterator
from pathlib import Path

from urtrace.trace.batch import Batch
from urtrace.trace.records import Request

_HEADER_SIZE, _RING_SIZE, _STRETCH = 4096, 4 << 20, 32 << 10
_PUBLISHED, _ENDING, _LOST, _CALLS, _CONSUMED, _VERDICT = 0, 1, 2, 3, 8, 9
_CHECKED, _REPLIES, _LOST_REPLIES, _MARKS = 10, 11, 12, 16
_MAIL_SIZE, _MAIL = 257, 258 * 8  # a word of the mailbox, and the byte at which its data begins
_BYTE_COUNTS, _RECORD_COUNTS = 1 << 40, 1 << 24  # where the two halves of `published` wrap
_EXITED = 1  # of the endings; the other is by quick_exit

# Python's own mmap would keep a second descriptor for each process.
_LIBC = ctypes.CDLL(None, use_errno=True)
_LIBC.mmap.restype = ctypes.c_long
_LIBC.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]


class LiveLog:
    def __init__(self, path: Path) -> None:
        self._path, self.name = path, path.stem
        self.descriptor = os.open(path, os.O_RDWR)
        access = mmap.PROT_READ | mmap.PROT_WRITE
        address = _LIBC.mmap(None, _HEADER_SIZE, access, mmap.MAP_SHARED, self.descriptor, 0)
        if address == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._words = (ctypes.c_uint64 * (_HEADER_SIZE // 8)).from_address(address)
        self._records = 0
        path.unlink()  # so that its space comes back however the run ends

    def batches(self) -> Iterator[Batch]:
        """What has been published so far, in parts that fit the processor's cache once decoded."""
        published, start = self._words[_PUBLISHED], self._words[_CONSUMED]
        size = (published - start) % _BYTE_COUNTS
        for at in range(start + _STRETCH, start + size, _STRETCH):
            mark = self._words[_MARKS + at % _RING_SIZE // _STRETCH]
            if 0 < (mark - start) % _BYTE_COUNTS < size:  # or else it is of an earlier lap
                yield self.read(mark)
        yield self.read(published)

    def read(self, published: int | None = None) -> Batch:
        """Take what is new up to there, which frees its part of the ring."""
        records, end = divmod(
            self._words[_PUBLISHED] if published is None else published, _BYTE_COUNTS
        )
        start = self._words[_CONSUMED]
        size, at = (end - start) % _BYTE_COUNTS, start % _RING_SIZE
        data = os.pread(self.descriptor, size, _HEADER_SIZE + at)
        if len(data) < size:
            data += os.pread(self.descriptor, size - len(data), _HEADER_SIZE)
        batch = Batch((records - self._records) % _RECORD_COUNTS, data)
        self._records, self._words[_CONSUMED] = records, end
        return batch

    def reply(self, question: Request, payload: bytes) -> None:
        if question.has_mailbox and len(payload) <= _HEADER_SIZE - _MAIL:
            ctypes.memmove(ctypes.addressof(self._words) + _MAIL, payload, len(payload))
            self._words[_MAIL_SIZE] = len(payload)
            return
        draft = Path(f"{self._path}.reply")
        draft.write_bytes(payload)
        draft.replace(f"{self._path}.{question.number}")
        self._words[_REPLIES] += 1

    def lose_reply(self) -> None:
        self._words[_LOST_REPLIES] = 1

    def release_waiters(self) -> None:
        """All that has been read has had any reply that it gets."""
        self._words[_CHECKED] = self._words[_CONSUMED]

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
        return bool(self._words[_ENDING] == _EXITED)

    @property
    def is_running(self) -> bool:
        """Whether it may yet make calls."""
        return self.is_alive and not self._words[_ENDING]

    @property
    def calls(self) -> int:
        """How many have begun."""
        return int(self._words[_CALLS])

    @property
    def lost_records(self) -> bool:
        return bool(self._words[_LOST])

    def answer(self, status: int) -> None:
        """Give a process that started its own checker the status to exit with."""
        self._words[_VERDICT] = status + 1

    def dismiss(self) -> None:
        """Let the process go on without waiting for this checker."""
        self._words[_LOST] = 1

    def close(self) -> None:
        _LIBC.munmap(self._words, ctypes.c_size_t(_HEADER_SIZE))
        del self._words
        os.close(self.descriptor)
