"""The history: a process's latest records, in which to find the period of a loop."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator

from urtrace.trace.batch import Batch

_MAX_BYTES = 6 << 20
_SHRINKING = 4


class History:
    def __init__(self) -> None:
        self._batches: deque[Batch] = deque()
        self._size = 0

    def add(self, batch: Batch) -> None:
        self._batches.append(batch)
        self._size += len(batch.data)
        while self._size - len(self._batches[0].data) > _MAX_BYTES:
            self._size -= len(self._batches.popleft().data)

    def latest(self, records: int) -> Batch:
        """At least this many records, if it has them."""
        length, parts = 0, []
        for batch in reversed(self._batches):
            if length < records:
                length += batch.length
                parts.append(batch.data)
        return Batch(length, b"".join(reversed(parts)))


def periods(latest_first: Iterable[Hashable]) -> Iterator[int]:
    """The periods with which a sequence has lately repeated. Those that held for longer come first,
    so an outer loop comes before an inner one."""
    every = list(latest_first)
    letters = {each: chr(number) for number, each in enumerate(set(every))}
    text, found = "".join(map(letters.__getitem__, every)), set()
    length = len(text) // 2
    while length:
        if (period := text.find(text[:length], 1, 2 * length)) > 0 and period not in found:
            found.add(period)
            yield period
        length //= _SHRINKING
