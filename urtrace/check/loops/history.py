"""The history: a process's latest records, in which to find the period of a loop.

A sequence is searched as a text, with a letter for each item, since Python finds a text quickly.
Two items may get the same letter. That does no harm, as a period is only a guess to be tested.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from urtrace.trace.batch import Batch

_MAX_BYTES = 6 << 20
_SHRINKING = 4


@dataclass
class _Part:
    batch: Batch

    @cached_property
    def sizes(self) -> str:
        return as_text(self.batch.sizes())


class History:
    def __init__(self) -> None:
        self._parts: deque[_Part] = deque()
        self._size = 0

    def add(self, batch: Batch) -> None:
        self._parts.append(_Part(batch))
        self._size += len(batch.data)
        while self._size - len(self._parts[0].batch.data) > _MAX_BYTES:
            self._size -= len(self._parts.popleft().batch.data)

    def sizes(self, records: int) -> str:
        """Of at least so many of the latest records, if it has them."""
        return "".join(each.sizes for each in self._latest(records))

    def data(self, records: int) -> bytes:
        return b"".join(each.batch.data for each in self._latest(records))

    def _latest(self, records: int) -> list[_Part]:
        parts: list[_Part] = []
        for part in reversed(self._parts):
            if records <= 0:
                break
            parts.append(part)
            records -= part.batch.length
        return parts[::-1]


def as_text(numbers: Iterable[int]) -> str:
    return "".join([chr(each & 0xFFFF) for each in numbers])


def periods(text: str) -> Iterator[int]:
    """The periods with which a text repeats towards its end. Those that hold for longer come first,
    so an outer loop comes before an inner one."""
    text, length, found = text[::-1], len(text) // 2, set()
    while length:
        if (period := text.find(text[:length], 1, 2 * length)) > 0 and period not in found:
            found.add(period)
            yield period
        length //= _SHRINKING
