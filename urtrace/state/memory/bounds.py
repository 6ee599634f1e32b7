"""Bounds: whether a launch is certain to reach outside its memory, by its code and its range."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from urtrace.kernels.analysis.memory import KernelAccess
from urtrace.kernels.bytes.reach import Reach, reaches
from urtrace.kernels.kernel import Kernel
from urtrace.state.facts import Announce, Launched, LaunchOverrun
from urtrace.state.memory.allocations import Allocations
from urtrace.state.memory.kernel_uses import KernelUse
from urtrace.state.memory.spaces import Allocation, Piece
from urtrace.state.memory.uses import MemoryUse
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command
from urtrace.state.unchecked import Counts, Unchecked

# Terms may be worked out at a steady rate of the program's time, so that the checker keeps abreast
# of one whose launches all differ. A kernel's first launch is not charged.
_FIRST_CREDIT, _NANOSECONDS_PER_TERM = 300_000, 50_000
_MAX_SHAPES = 1024  # that are remembered for a kernel


class _Reaches(NamedTuple):
    low: int
    high: int
    each: Sequence[Reach]


_Shape = dict[tuple[int, int], _Reaches]  # by slot
_NOWHERE = _Reaches(0, 0, ())


class Bounds:
    def __init__(self, announce: Announce, allocations: Allocations, unchecked: Counts) -> None:
        self._announce, self._allocations, self._unchecked = announce, allocations, unchecked
        self._shapes: WeakKeyDictionary[Kernel, dict[object, _Shape]] = WeakKeyDictionary()
        self._spent = 0
        self._first_time = self._time = 0  # of the launches
        self._last: tuple[Launched | None, _Shape | None] = None, None

    def reached(self, use: KernelUse) -> Allocation | None:
        """The allocation that it is certain to use, if its pointer lies outside that.

        This is how an array that counts from one is passed, or the end of one in a pool.
        """
        low, high, each = self._reaches_of(use)
        low, high, space = use.pointer + low, use.pointer + high, use.space
        if not each or (isinstance(space, Allocation) and low < space.end and space.start < high):
            return None
        is_start = isinstance(space, Allocation) and use.pointer == space.start
        if is_start and not (high <= use.pointer and self._allocations.ending_at(use.pointer)):
            return None
        return self._allocations.live_at(low) or self._allocations.live_at(high - 1)

    def piece_reached(self, use: KernelUse, block: Allocation) -> Piece | None:
        """None if it may be either of two, since the end of one is where the next begins."""
        low, high, each = self._reaches_of(use)
        low, high = use.pointer + low, use.pointer + high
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

    def check_touched(self, command: Command, given: Sequence[MemoryUse], seen: MemoryUse) -> None:
        """Probes know only the block. What they have seen must lie in the launch's pieces."""
        uses = [use for use in given if type(use) is KernelUse and use.space is seen.space]
        pieces = [(use.piece, use) for use in uses if use.piece]
        for each in seen.footprints() if pieces and len(pieces) == len(uses) else ():
            start, end = each.region.start, each.region.end
            if not all(any(p.start <= at < p.end for p, _ in pieces) for at in (start, end - 1)):
                piece, use = min(pieces, key=lambda e: max(e[0].start - end, start - e[0].end + 1))
                access = KernelAccess(None, None, (), each.writes, lines=each.lines)
                reach = Reach(start - piece.start, end - piece.start, access)
                self._overrun(command, use, piece, piece.size, 0, _Reaches(0, 0, [reach]))
                return

    def check(self, launched: Launched, command: Command, uses: Sequence[MemoryUse]) -> None:
        self._time = command.call.time
        self._first_time = self._first_time or self._time
        if (shape := self._shape(launched)) is None:
            self._unchecked[Unchecked.LAUNCHES_NOT_BOUNDED] += 1
        if not shape:
            return
        for use in uses:
            if type(use) is not KernelUse or not (found := shape.get(use.slot)):
                continue
            if isinstance(space := use.piece or use.space, Allocation) and not space.freed:
                if use.pointer + found.low < space.start or use.pointer + found.high > space.end:
                    size = self._allocations.end_of(space) - space.start
                    self._overrun(command, use, space, size, use.pointer - space.start, found)
            elif use.buffer and use.buffer.size and (found.low < 0 or found.high > use.buffer.size):
                self._overrun(command, use, use.buffer, use.buffer.size, 0, found)

    def _reaches_of(self, use: KernelUse) -> _Reaches:
        return (self._shape(use.launched) or {}).get(use.slot, _NOWHERE)

    def _overrun(
        self,
        command: Command,
        use: KernelUse,
        memory: Allocation | Object,
        size: int,
        start: int,
        found: _Reaches,
    ) -> None:
        moved = (Reach(start + low, start + high, access) for low, high, access in found.each)
        outside = [each for each in moved if each.low < 0 or each.high > size]
        if worst := max(outside, key=lambda each: max(-each.low, each.high - size), default=None):
            sizes = use.launched.launch.sizes
            self._announce(LaunchOverrun(command, use.parameter, memory, size, worst, sizes))

    def _shape(self, launched: Launched) -> _Shape | None:
        """None if there is no credit left to work it out."""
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
        credit = _FIRST_CREDIT + (self._time - self._first_time) // _NANOSECONDS_PER_TERM
        if shapes and self._spent >= credit:
            return None
        if len(shapes) == _MAX_SHAPES:
            del shapes[next(iter(shapes))]
        shape, inputs = {}, launched.inputs()
        for slot, accesses in code.provable.items():
            found, cost = reaches(inputs, accesses)
            self._spent += cost if shapes else 0
            if found:
                low, high = min(each.low for each in found), max(each.high for each in found)
                shape[slot] = _Reaches(low, high, found)
        shapes[tuple(key)] = shape
        return shape
