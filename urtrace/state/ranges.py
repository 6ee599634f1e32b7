"""Address ranges that do not overlap, in order."""

from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

from sortedcontainers import SortedList


class Range(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


R = TypeVar("R", bound=Range)


class Ranges(Generic[R]):
    def __init__(self) -> None:
        self.by_start: dict[int, R] = {}
        self._starts: SortedList[int] = SortedList()

    def add(self, item: R) -> None:
        if item.start not in self.by_start:
            self._starts.add(item.start)
        self.by_start[item.start] = item

    def remove(self, item: R) -> None:
        if self.by_start.get(item.start) is item:
            del self.by_start[item.start]
            self._starts.remove(item.start)

    def at_or_before(self, address: int) -> R | None:
        if found := self.by_start.get(address):
            return found
        start = next(self._starts.irange(maximum=address, reverse=True), None)
        return None if start is None else self.by_start[start]

    def at(self, address: int) -> R | None:
        found = self.at_or_before(address)
        return found if found and address < found.end else None

    def overlapping(self, start: int, end: int) -> Iterator[R]:
        if first := self.at(start):
            yield first
        for later in self._starts.irange(start, end, inclusive=(False, False)):
            yield self.by_start[later]
