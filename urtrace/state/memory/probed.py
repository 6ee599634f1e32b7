"""Probed memory: the allocations and buffers that a probe's addresses stand for."""

from collections.abc import Sequence

from urtrace.state.memory.allocations import Allocations
from urtrace.state.memory.kernel_uses import KernelUse
from urtrace.state.memory.regions import Region
from urtrace.state.memory.spaces import Allocation, Space
from urtrace.state.memory.uses import Footprint, MemoryUse, TouchedUse
from urtrace.state.objects.object import Object
from urtrace.trace.records import Faulted, SpaceKind, Touched, TouchedRegion

_LOADED = "a pointer from memory"


def memory_of(
    seen: Faulted, given: Sequence[MemoryUse], allocations: Allocations
) -> tuple[Allocation | Object | None, str | None]:
    """With the argument by which the launch was given it. `given` are its uses, by its code."""
    if (space := seen.space).kind is SpaceKind.NONE:  # it may have been freed for good
        return allocations.freed_at(seen.access.address), None
    if space.kind in (SpaceKind.USM, SpaceKind.FREED_USM):
        allocation = allocations.by_start.get(space.start)
        return allocation, _parameter(allocation, given) if allocation else None
    use = _buffer_use(space.argument, given)
    return (
        use.buffer if use else None,
        f"argument {space.argument}" if space.argument >= 0 else None,
    )


def touched_uses(
    touched: Touched, given: Sequence[MemoryUse], allocations: Allocations
) -> list[MemoryUse]:
    """The uses that take the place of those that the launch's code has shown."""
    found: dict[Space, TouchedUse] = {}
    for stretch in touched.regions:
        buffer = _buffer_use(stretch.argument, given)
        space = buffer.space if buffer else allocations.by_start.get(stretch.start)
        if not space:
            continue
        if space not in found:
            found[space] = TouchedUse(space, _parameter(space, given) or _LOADED, False, [], None)
        region = _region(stretch, buffer.pointer if buffer else stretch.start)
        found[space].writes |= stretch.writes
        found[space].footprints().append(
            Footprint(region, stretch.writes, stretch.is_atomic, lines=stretch.lines)
        )
    # No probe sees an image.
    unseen = (
        use for use in given if isinstance(use, KernelUse) and use.buffer and use.buffer.image
    )
    return [*found.values(), *(unseen if touched.is_whole else given)]


def _buffer_use(argument: int, given: Sequence[MemoryUse]) -> KernelUse | None:
    buffers = (use for use in given if isinstance(use, KernelUse) and use.buffer)
    return next((use for use in buffers if use.slot[0] == argument), None)


def _parameter(space: Space, given: Sequence[MemoryUse]) -> str | None:
    return next((use.parameter for use in given if use.space is space), None)


def _region(stretch: TouchedRegion, base: int) -> Region:
    start, width, pitch, rows = base + stretch.offset, stretch.width, stretch.pitch, stretch.rows
    if rows <= 1:
        return Region(start, start + width)
    return Region(start, start + pitch * (rows - 1) + width, width, pitch, rows)
