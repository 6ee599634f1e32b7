"""Bounds: whether a launch is certain to overrun its memory, from its code and its sizes."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec import field

from urtrace.kernels.bytes.bounds import CertainBounds, certain_bounds
from urtrace.kernels.kernel import Kernel
from urtrace.state.facts import Launched, LaunchOverrun
from urtrace.state.memory.kernel_uses import KernelUse
from urtrace.state.memory.part import MemoryPart
from urtrace.state.model import Allocation, Command, Object, Piece, Uses
from urtrace.state.unchecked import Unchecked

# The analysis gets a budget that grows with the program's launches and their work-items, so that
# the checker keeps up with a program whose launches all differ. A kernel's first launch is free.
_FIRST_BUDGET, _TERMS_PER_LAUNCH, _ITEMS_PER_TERM, _MAX_TERMS_PER_LAUNCH = 300_000, 2, 1 << 14, 1024
_MAX_SHAPES = 1024  # results that are cached for each kernel
_Found = Sequence[CertainBounds]  # one for each access


class _PointerBounds(NamedTuple):
    low: int
    high: int
    each: _Found


_Shape = dict[tuple[int, int], _PointerBounds]  # by slot
_Shapes = dict[object, _Shape]  # by all that decides them


class Bounds(MemoryPart):
    _shapes: WeakKeyDictionary[Kernel, _Shapes] = field(default_factory=WeakKeyDictionary)
    counts_skipped: bool = True  # False if the kernels check their own bounds too
    _budget: int = _FIRST_BUDGET
    _last: tuple[Launched | None, _Shape | None] = None, None

    def allocation_used(self, use: KernelUse) -> Allocation | None:
        """The allocation that a kernel is certain to use, if its pointer lies outside it.

        This is how an array that counts from one is passed, or the end of one in a pool.
        """
        low, high, each = self._addresses_of(use)
        space = use.space
        if not each or (isinstance(space, Allocation) and low < space.end and space.start < high):
            return None
        is_start = isinstance(space, Allocation) and use.pointer == space.start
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
        earned = _TERMS_PER_LAUNCH + prod(command.sizes) // _ITEMS_PER_TERM
        self._budget += min(earned, _MAX_TERMS_PER_LAUNCH)
        if (shape := self._shape(launched)) is None:
            command.is_unbounded = True
            self._unchecked[Unchecked.LAUNCHES_NOT_BOUNDED] += self.counts_skipped
        if not shape:
            return
        for use in uses:
            if type(use) is not KernelUse or not (found := shape.get(use.slot)):
                continue
            if isinstance(space := use.piece or use.space, Allocation) and not space.freed:
                if use.pointer + found.low < space.start or use.pointer + found.high > space.end:
                    at = use.pointer - space.start
                    moved = [CertainBounds(low + at, high + at, e) for low, high, e in found.each]
                    self.report(command, use, space, moved)
            elif use.buffer and use.buffer.size and (found.low < 0 or found.high > use.buffer.size):
                self.report(command, use, use.buffer, found.each)

    def _addresses_of(self, use: KernelUse) -> tuple[int, int, _Found]:
        low, high, each = (self._shape(use.launched) or {}).get(use.slot, (0, 0, ()))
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

    def _shape(self, launched: Launched) -> _Shape | None:
        """The bounds for each pointer of a launch. None if the budget is used up."""
        if self._last[0] is not launched:
            code = launched.code
            self._last = launched, self._find(launched, code) if code and code.provable else {}
        return self._last[1]

    def _find(self, launched: Launched, code: Kernel) -> _Shape | None:
        launch, deciding = launched.launch, code.deciding_bytes
        key: list[object] = [*launch.sizes, None, *launch.group, None, *launch.origin]
        for argument in launched.arguments if deciding else ():
            for part in deciding.get(argument.index, ()):
                key.append(argument.value[part])
        if (shapes := self._shapes.get(code)) is None:
            shapes = self._shapes[code] = {}
        if (shape := shapes.get(tuple(key))) is not None:
            return shape
        if shapes and self._budget <= 0:
            return None
        if len(shapes) == _MAX_SHAPES:
            del shapes[next(iter(shapes))]
        shape, inputs = {}, launched.inputs()
        for slot, accesses in code.provable.items():
            found, cost = certain_bounds(inputs, accesses)
            self._budget -= cost if shapes else 0
            if found:
                low, high = min(each.low for each in found), max(each.high for each in found)
                shape[slot] = _PointerBounds(low, high, found)
        shapes[tuple(key)] = shape
        return shape
