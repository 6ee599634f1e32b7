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
from urtrace.state.memory.spaces import Allocation
from urtrace.state.memory.uses import MemoryUse
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command
from urtrace.state.unchecked import Counts, Unchecked

# In terms that are worked out. This keeps the checker abreast of a program whose launches all
# differ. A kernel's first launch is worked out whatever is left.
_FIRST_CREDIT, _CREDIT_PER_LAUNCH = 1_000_000, 10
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
        self._credit = _FIRST_CREDIT
        self._last: tuple[Launched | None, _Shape | None] = None, None

    def reached(self, use: KernelUse) -> Allocation | None:
        """The allocation that it is certain to use, if its pointer lies outside that.

        This is how an array that counts from one is passed.
        """
        low, high, each = (self._shape(use.launched) or {}).get(use.slot, _NOWHERE)
        low, high, space = use.pointer + low, use.pointer + high, use.space
        if not each or (isinstance(space, Allocation) and low < space.end and space.start < high):
            return None
        return self._allocations.live_at(low) or self._allocations.live_at(high - 1)

    def check(self, launched: Launched, command: Command, uses: Sequence[MemoryUse]) -> None:
        self._credit += _CREDIT_PER_LAUNCH
        if (shape := self._shape(launched)) is None:
            self._unchecked[Unchecked.LAUNCHES_NOT_BOUNDED] += 1
        if not shape:
            return
        for use in uses:
            if type(use) is not KernelUse or not (found := shape.get(use.slot)):
                continue
            if type(space := use.space) is Allocation and not space.freed:
                if use.pointer + found.low < space.start or use.pointer + found.high > space.end:
                    size = self._allocations.end_of(space) - space.start
                    self._overrun(command, use, space, size, use.pointer - space.start, found)
            elif use.buffer and use.buffer.size:
                self._overrun(command, use, use.buffer, use.buffer.size, 0, found)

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
            self._last = launched, self._find(launched, launched.code) if launched.code else {}
        return self._last[1]

    def _find(self, launched: Launched, code: Kernel) -> _Shape | None:
        launch, deciding = launched.launch, code.deciding_bytes
        key: list[object] = [*launch.sizes, None, *launch.group, None, *launch.origin]
        for argument in launched.arguments if deciding else ():
            key += (argument.value[part] for part in deciding.get(argument.index, ()))
        shapes = self._shapes.setdefault(code, {})
        if (shape := shapes.get(tuple(key))) is not None or (shapes and self._credit < 0):
            return shape
        if len(shapes) == _MAX_SHAPES:
            del shapes[next(iter(shapes))]
        found = ((slot, self._reaches(launched, each)) for slot, (each, _) in code.slots.items())
        shapes[tuple(key)] = shape = {slot: reach for slot, reach in found if reach.each}
        return shape

    def _reaches(self, launched: Launched, accesses: Sequence[KernelAccess]) -> _Reaches:
        found, cost = reaches(launched.inputs(), accesses)
        self._credit -= cost
        if not found:
            return _NOWHERE
        return _Reaches(min(each.low for each in found), max(each.high for each in found), found)
