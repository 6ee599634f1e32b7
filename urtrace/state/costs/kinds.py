"""The kinds of cost: avoidable work that one line of the program has done again and again."""

from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from msgspec import Struct

from urtrace.state.facts import Fact
from urtrace.state.model import Object
from urtrace.state.order.part import Part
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
        """Add time to one occasion, which has already taken `so_far`."""
        self.nanoseconds += nanoseconds
        self.longest = max(self.longest, so_far + nanoseconds)


class Rebuilt(Cost):
    """Code is built that has been built before, with the same options and for the same devices."""

    earlier: Call
    is_in_new_context: bool
    constants: tuple[int, ...]  # the ids of those whose values differ


class Remade(Cost):
    """A line makes an object or memory again, after releasing the like that it made before."""

    noun: str  # of a handle, or else a kind of memory
    ended: Call  # the free or the release


class TinyCopies(Cost):
    pass


class PageableCopies(Cost):
    """Copies between a device and plain host memory that the same line has copied before."""

    device: Object | None


class Reuploaded(Cost):
    """The destination is certain to hold these very bytes already."""

    earlier: Call


class NeedlessWaits(Cost):
    """Waits that nothing needed before the next wait."""

    is_in_order: bool
    idle: int = 0  # nanoseconds for which they left the queue without work


class EmptyWaits(Cost):
    """Waits for commands that were all known to be complete."""

    is_ever_needed: bool = False  # the same line has also waited for pending commands


W = TypeVar("W", bound=Cost)


class CostTotals(Struct):
    _stacks: Stacks
    counts: Callable[[Call], bool] = lambda call: True  # a viewer may filter the calls
    _by_place: dict[Hashable, Cost] = {}

    def __iter__(self) -> Iterator[Cost]:
        return iter(self._by_place.values())

    def place_of(self, call: Call) -> Hashable:
        """The calling line. In a trace without stacks, each function counts as one line."""
        return self._stacks.caller_of(call.stack) if call.stack else call.name

    def at(self, new: W, variety: Hashable = None) -> W:
        """The total for this kind of cost at this line. `new` becomes it if there is none yet."""
        if not self.counts(new.first):
            return new
        known = self._by_place.setdefault((type(new), self.place_of(new.first), variety), new)
        assert isinstance(known, type(new))
        return known

    def add(self, new: W, nanoseconds: int, size: int = 0, variety: Hashable = None) -> W:
        cost = self.at(new, variety)
        cost.count += 1
        cost.bytes += size
        cost.spend(nanoseconds)
        return cost


class CostPart(Part):
    _totals: CostTotals
