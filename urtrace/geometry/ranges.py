"""Ranges: a sorted table of address ranges that do not overlap."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

_ZONE_BITS = 18  # The starts are sorted zone by zone, so that an insertion moves few of them.


class Range(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


R = TypeVar("R", bound=Range)


class Ranges(Generic[R]):
    def __init__(self) -> None:
        self.by_start: dict[int, R] = {}
        self._starts: dict[int, list[int]] = {}  # by zone
        self._zones: list[int] = []

    def add(self, item: R) -> None:
        start = item.start
        if start in self.by_start:
            pass
        elif (zone := start >> _ZONE_BITS) not in self._starts:
            self._starts[zone] = [start]
            insort(self._zones, zone)
        else:
            insort(self._starts[zone], start)
        self.by_start[start] = item

    def remove(self, item: R) -> None:
        start = item.start
        if self.by_start.get(start) is item:
            starts = self._starts[zone := start >> _ZONE_BITS]
            del self.by_start[start], starts[bisect_left(starts, start)]
            if not starts:
                del self._starts[zone], self._zones[bisect_left(self._zones, zone)]

    def remove_overlapping(self, new: Range) -> None:
        last = new.end - 1 if new.end > new.start else new.start
        while (old := self.at_or_before(last)) and old.end > new.start:
            self.remove(old)

    def at_or_before(self, address: int) -> R | None:
        starts = self._starts.get(zone := address >> _ZONE_BITS)
        if starts and starts[0] <= address:
            return self.by_start[starts[bisect_right(starts, address) - 1]]
        earlier = bisect_left(self._zones, zone)
        return self.by_start[self._starts[self._zones[earlier - 1]][-1]] if earlier else None

    def at(self, address: int) -> R | None:
        found = self.at_or_before(address)
        return found if found and address < found.end else None

    def overlapping(self, start: int, end: int) -> Iterator[R]:
        if first := self.at(start):
            yield first
        zones = self._zones
        low, high = bisect_left(zones, start >> _ZONE_BITS), bisect_right(zones, end >> _ZONE_BITS)
        for at in range(low, high):
            starts = self._starts[zones[at]]
            for later in starts[bisect_right(starts, start) : bisect_left(starts, end)]:
                yield self.by_start[later]
