"""Probed memory: the allocations and buffers that a probe's addresses stand for."""

from collections.abc import Mapping

from urtrace.geometry.footprints import Footprint
from urtrace.geometry.regions import strided
from urtrace.kernels.analysis.memory import KernelAccess
from urtrace.kernels.bytes.bounds import CertainBounds
from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import SpaceKind
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.memory.allocations import Allocations
from urtrace.state.memory.bounds import Bounds
from urtrace.state.memory.kernel_uses import KernelUse
from urtrace.state.model import Allocation, Command, GlobalVariable, MemoryUse, Space, Uses
from urtrace.trace.records import Faulted, Touched

_LOADED = "a pointer from memory"


class TouchedFootprint(Footprint, frozen=True):
    lines: Lines = ()


class TouchedUse(MemoryUse):
    """What a launch has really done in one space, as its probes have seen it."""

    given: MemoryUse | None = None  # the argument that leads there

    def name(self) -> str:
        return self.given.name() if self.given else ""

    def lines_of(self, footprint: Footprint) -> Lines:
        return footprint.lines if isinstance(footprint, TouchedFootprint) else ()

    def absorb(self, later: MemoryUse) -> bool:
        return self.found == later.found


def fault_in(
    command: Command,
    seen: Faulted,
    given: Uses,
    allocations: Allocations,
    variables: Mapping[int, GlobalVariable],
) -> KernelFault:
    """The fault with its memory, and the argument for that. Analysis has found the `given` uses."""
    # It may have been freed, and left the quarantine.
    if (space := seen.space).kind is SpaceKind.NONE:
        return KernelFault(command, seen, allocations.freed_at(seen.access.address))
    if space.kind is SpaceKind.PROGRAM_VARIABLE:
        return KernelFault(command, seen, variables.get(space.start))
    if space.kind in (SpaceKind.USM, SpaceKind.FREED_USM):
        allocation = allocations.by_start.get(space.start)
        if not (allocation and (use := _use_of(allocation, given))):
            return KernelFault(command, seen, allocation)
        return KernelFault(command, seen, allocation, use.parameter, use.name())
    if space.kind is SpaceKind.PIECE:
        return _fault_in_piece(command, seen, given, allocations)
    if space.argument < 0:
        return KernelFault(command, seen, None, None, space.name)
    buffer = own.buffer if (own := _buffer_use(space.argument, given)) else None
    name = command.code.symbols.parameter(space.argument) if command.code else ""
    return KernelFault(command, seen, buffer, f"argument {space.argument}", name)


def _fault_in_piece(
    command: Command, seen: Faulted, given: Uses, allocations: Allocations
) -> KernelFault:
    start = seen.space.start
    if use := next((e for e in given if e.piece and e.piece.start == start), None):
        return KernelFault(command, seen, use.piece, use.parameter, use.name())
    block = allocations.live_at(start)
    piece = block.pieces.by_start.get(start) if block and block.pieces else None
    is_newer = piece and piece.created.number > command.call.number
    return KernelFault(command, seen, None if is_newer else piece)


def touched_uses(
    touched: Touched, given: Uses, allocations: Allocations, variables: Mapping[int, GlobalVariable]
) -> list[MemoryUse]:
    """The uses that the probes have seen, to replace those that the analysis found."""
    found: dict[Space, TouchedUse] = {}
    for each in touched.regions:
        buffer = _buffer_use(each.argument, given)
        space = buffer.space if buffer else allocations.by_start.get(each.start)
        if not (space := space or variables.get(each.start)):
            continue
        base = buffer.pointer if buffer else each.start if isinstance(space, Allocation) else 0
        start = base + each.offset
        region = strided(start, each.width, [(each.pitch, each.rows)] * (each.rows > 1))
        footprint = TouchedFootprint(region, each.writes, each.is_atomic, lines=each.lines)
        for part in allocations.spanned(space, region) if type(space) is Allocation else [space]:
            if part not in found:
                use = _use_of(part, given)
                found[part] = TouchedUse(part, use.parameter if use else _LOADED, False, use)
            found[part].writes |= each.writes
            found[part].footprints().append(footprint)
    # No probe sees an image.
    images = (e for e in given if isinstance(e, KernelUse) and e.buffer and e.buffer.image)
    return [*found.values(), *(images if touched.is_whole else given)]


def check_pieces(command: Command, given: Uses, seen: MemoryUse, bounds: Bounds) -> None:
    """Probes check only whole allocations, so check here that a launch kept to its pieces."""
    uses = [use for use in given if type(use) is KernelUse and use.space is seen.space]
    pieces = [(use.piece, use) for use in uses if use.piece]
    for each in seen.footprints() if pieces and len(pieces) == len(uses) else ():
        start, end = each.region.start, each.region.end
        if not all(any(p.start <= at < p.end for p, _ in pieces) for at in (start, end - 1)):
            piece, use = min(pieces, key=lambda e: max(e[0].start - end, start - e[0].end + 1))
            access = KernelAccess(None, None, (), each.writes, lines=seen.lines_of(each))
            found = CertainBounds(start - piece.start, end - piece.start, access)
            bounds.report(command, use, piece, [found])
            return


def _buffer_use(argument: int, given: Uses) -> KernelUse | None:
    buffers = (use for use in given if isinstance(use, KernelUse) and use.buffer)
    return next((use for use in buffers if use.slot[0] == argument), None)


def _use_of(space: Space, given: Uses) -> MemoryUse | None:
    return next((use for use in given if use.space is space), None)
