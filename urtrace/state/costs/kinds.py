"""Wastes: work of one kind that one place of the program has done again and again."""

from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from urtrace.state.facts import Fact
from urtrace.state.objects.object import Object
from urtrace.state.stacks import Stacks
from urtrace.trace.call import Call


class Cost(Fact, kw_only=True):
    """It is announced when the process has ended."""

    first: Call
    count: int = 0
    nanoseconds: int = 0
    longest: int = 0  # of one occasion
    bytes: int = 0

    def spend(self, nanoseconds: int, so_far: int = 0) -> None:
        """On an occasion that has taken so long already."""
        self.nanoseconds += nanoseconds
        self.longest = max(self.longest, so_far + nanoseconds)


class Rebuilt(Cost):
    """Code is built that has been built before, with the same options and for the same devices."""

    earlier: Call
    is_in_new_context: bool
    constants: tuple[int, ...]  # the ids of those whose values differ


class Remade(Cost):
    """Something is made where its like has been made, and has gone."""

    noun: str  # of a handle, or else a kind of memory
    ended: Call  # the free or the release


class TinyCopies(Cost):
    pass


class PageableCopies(Cost):
    """Between a device and plain host memory that this place has copied before."""

    device: Object | None


class Reuploaded(Cost):
    """The destination is certain to hold these very bytes already."""

    earlier: Call


class NeedlessWaits(Cost):
    """Nothing that followed needed their commands to be complete."""

    is_in_order: bool
    idle: int = 0  # for how many nanoseconds they left the queue without work


class EmptyWaits(Cost):
    """All that they were for was known to be complete."""

    is_ever_needed: bool = False  # at other times


W = TypeVar("W", bound=Cost)


class CostTotals:
    def __init__(self, stacks: Stacks) -> None:
        self.counts: Callable[[Call], bool] = lambda call: True  # for a filter to replace
        self._stacks = stacks
        self._by_place: dict[Hashable, Cost] = {}

    def __iter__(self) -> Iterator[Cost]:
        return iter(self._by_place.values())

    def place_of(self, call: Call) -> Hashable:
        """In a trace without stacks, each function is one place."""
        return self._stacks.caller_of(call.stack) if call.stack else call.name

    def at(self, new: W, variety: Hashable = None) -> W:
        """That of the same place, or else this one."""
        if not self.counts(new.first):
            return new
        known = self._by_place.setdefault((type(new), self.place_of(new.first), variety), new)
        assert isinstance(known, type(new))
        return known

    def add(self, new: W, nanoseconds: int, size: int = 0, variety: Hashable = None) -> W:
        waste = self.at(new, variety)
        waste.count += 1
        waste.bytes += size
        waste.spend(nanoseconds)
        return waste
