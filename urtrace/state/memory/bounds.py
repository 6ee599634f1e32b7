"""Bounds: whether a launch is certain to overrun its memory, from its code and its sizes."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from msgspec import Struct, field

from urtrace.kernels.bytes.bounds import CertainBounds, certain_bounds
from urtrace.kernels.kernel import Kernel
from urtrace.state.facts import Launched, LaunchOverrun
from urtrace.state.memory.argument_ranges import ArgumentRange
from urtrace.state.memory.kernel_uses import KernelUse
from urtrace.state.memory.part import MemoryPart
from urtrace.state.memory.search_budget import SearchBudget
from urtrace.state.model import Allocation, Command, Object, Piece, Uses
from urtrace.state.unchecked import Unchecked

T = TypeVar("T")
_MAX_SHAPES = 4096  # that are remembered for each kernel
_Found = Sequence[CertainBounds]  # one for each access
_Slot = tuple[int, int]


class _PointerBounds(NamedTuple):
    low: int
    high: int
    each: _Found


_Shape = dict[_Slot, _PointerBounds]


class _Known(Struct):
    """What the searches for one kernel have found. A key holds all that decides the bounds."""

    ranges: dict[_Slot, ArgumentRange]
    shapes: dict[Hashable, _Shape] = {}
    refused: dict[Hashable, None] = {}  # the budget had nothing left for these


class _Lookup(Struct):
    """A launch whose bounds were not known."""

    known: _Known
    key: Hashable
    may_search: bool
    is_refused: bool = False


class Bounds(MemoryPart):
    _known: WeakKeyDictionary[Kernel, _Known] = field(default_factory=WeakKeyDictionary)
    is_wanted: bool = True  # some rule is about overruns
    counts_skipped: bool = True  # False if the kernels check their own bounds too
    budget: SearchBudget = field(default_factory=SearchBudget)
    _launched: Launched | None = None  # the latest
    _shape: _Shape | _Lookup = {}  # of that launch

    def allocation_used(self, use: KernelUse) -> Allocation | None:
        """The allocation that a kernel is certain to use, if its pointer lies outside it.

        This is how an array that counts from one is passed, or the end of one in a pool.
        """
        space = use.space
        is_start = isinstance(space, Allocation) and use.pointer == space.start
        if is_start and not self.is_wanted and not self._allocations.ending_at(use.pointer):
            return None  # whatever the bounds are, so they need no search
        low, high, each = self._addresses_of(use)
        if not each or (isinstance(space, Allocation) and low < space.end and space.start < high):
            return None
        if is_start and not (high <= use.pointer and self._allocations.ending_at(use.pointer)):
            return None
        return self._allocations.live_at(low) or self._allocations.live_at(high - 1)

    def piece_used(self, use: KernelUse, block: Allocation) -> Piece | None:
        """The piece that a kernel uses. None if the pointer may be the end of the one before."""
        low, high, each = self._addresses_of(use)
        if (low, high) == (block.start, block.end):
            return None
        piece = block.piece_for(use.pointer, use.pointer)
        before = block.piece_for(use.pointer - 1, use.pointer)
        is_end = before and before is not piece and not before.freed
        if each:
            return before if is_end and low < use.pointer and high <= use.pointer else piece
        if is_end and piece and piece.freed:
            self._unchecked[Unchecked.FREED_ADDRESSES_USED] += 1
            return None
        return piece

    def check(self, launched: Launched, command: Command, uses: Uses) -> None:
        self.budget.earn(command.sizes)
        if not (self.is_wanted and self._look_up(launched)):
            return
        for use in uses:
            if type(use) is not KernelUse or not (found := self._bounds_of(use)):
                continue
            if isinstance(space := use.piece or use.space, Allocation) and not space.freed:
                if use.pointer + found.low < space.start or use.pointer + found.high > space.end:
                    at = use.pointer - space.start
                    moved = [CertainBounds(low + at, high + at, e) for low, high, e in found.each]
                    self.report(command, use, space, moved)
            elif use.buffer and use.buffer.size and (found.low < 0 or found.high > use.buffer.size):
                self.report(command, use, use.buffer, found.each)
        if type(self._shape) is _Lookup and self._shape.is_refused:
            command.is_unbounded = True
            self._unchecked[Unchecked.LAUNCHES_NOT_BOUNDED] += self.counts_skipped

    def _addresses_of(self, use: KernelUse) -> tuple[int, int, _Found]:
        low, high, each = self._bounds_of(use) or (0, 0, ())
        return use.pointer + low, use.pointer + high, each

    def report(
        self, command: Command, use: KernelUse, memory: Allocation | Object, found: _Found
    ) -> None:
        """Announce the worst overrun, if any. The bounds count from the start of `memory`."""
        if isinstance(memory, Allocation):
            size = self._allocations.end_of(memory) - memory.start
        else:
            size = memory.size or 0
        outside = [each for each in found if each.low < 0 or each.high > size]
        if worst := max(outside, key=lambda each: max(-each.low, each.high - size), default=None):
            sizes, command.overruns = use.launched.launch.sizes, (*command.overruns, memory)
            self._announce(LaunchOverrun(command, use, memory, size, worst, sizes))

    def _bounds_of(self, use: KernelUse) -> _PointerBounds | None:
        """None if no access is certain, if all are known to be inside, or if that is unknown."""
        launched = use.launched
        shape = self._shape if launched is self._launched else self._look_up(launched)
        if isinstance(shape, _Lookup):
            if use.slot not in shape.known.ranges or self._is_inside(use, shape):
                return None
            shape = self._search(launched, shape)
        return shape.get(use.slot)

    def _look_up(self, launched: Launched) -> _Shape | _Lookup:
        if launched is self._launched:
            return self._shape
        self._launched, self._shape, code = launched, {}, launched.code
        if code and code.provable:
            if not (known := self._known.get(code)):
                ranges = {slot: ArgumentRange(each) for slot, each in code.provable.items()}
                known = self._known[code] = _Known(ranges)
            if (shape := known.shapes.get(key := launched.key(code.deciding_bytes))) is not None:
                self._shape = shape
            else:  # a kernel's first launch is free
                may_search = not known.shapes or self.budget.allows(key in known.refused)
                self._shape = _Lookup(known, key, may_search)
        return self._shape

    def _is_inside(self, use: KernelUse, lookup: _Lookup) -> bool:
        """Whether a range of arguments shows that the use stays inside its memory."""
        launched, launch, space = use.launched, use.launched.launch, use.space
        if use.buffer and use.buffer.size:
            room = range(use.buffer.size)
        elif isinstance(space, Allocation) and not space.pieces:
            room = range(space.start - use.pointer, space.end - use.pointer)
        else:
            return False
        values = launched.deciding_values()
        sizes = launch.sizes, launch.group, launch.origin, list(values)
        known = lookup.known.ranges[use.slot]
        if known.covers(sizes, values, room):
            return True
        if lookup.may_search:
            self.budget.spend(known.extend(launched.inputs(), sizes, values, room))
        return known.covers(sizes, values, room)

    def _search(self, launched: Launched, lookup: _Lookup) -> _Shape:
        known, shape = lookup.known, _Shape()
        if not (lookup.may_search and launched.code):
            lookup.is_refused = True
            if lookup.key not in known.refused:
                self.budget.spend(0)
                _remember(known.refused, lookup.key, None)
            return shape
        inputs = launched.inputs()
        for slot, accesses in launched.code.provable.items():
            found, cost = certain_bounds(inputs, accesses)
            self.budget.spend(cost if known.shapes else 0)
            if found:
                low, high = min(each.low for each in found), max(each.high for each in found)
                shape[slot] = _PointerBounds(low, high, found)
        _remember(known.shapes, lookup.key, shape)
        self._shape = shape
        return shape


def _remember(table: dict[Hashable, T], key: Hashable, value: T) -> None:
    if len(table) == _MAX_SHAPES:
        del table[next(iter(table))]
    table[key] = value
