"""Kernel uses: the bytes that a launch touches through one pointer, as its code shows them."""

from collections.abc import Sequence

from urtrace.kernels.analysis import memory
from urtrace.kernels.bytes.extents import Claim, Extent
from urtrace.kernels.ir import Lines
from urtrace.state.facts import Launched
from urtrace.state.memory.regions import Region
from urtrace.state.memory.spaces import Allocation, Piece, Space
from urtrace.state.memory.uses import Footprint, MemoryUse
from urtrace.state.objects.object import Object

NEAR = 64  # bytes by which a pointer may lie outside its allocation, as if it counted from one
_MAX_ACCESSES_TRIED = 16  # for the line of a footprint


class KernelUse(MemoryUse):
    accesses: Sequence[memory.KernelAccess]
    pointer: int
    launched: Launched
    slot: tuple[int, int]  # the argument that has the pointer, and at which of its bytes
    buffer: Object | None = None
    piece: Piece | None = None
    is_reported: bool = False  # a rule has found that its device cannot reach it
    is_guessed: bool = False  # its pointer was found among bytes of no known meaning
    doubted: tuple[Footprint, ...] = ()

    def memory(self) -> Space:
        return self.piece or self.space

    def is_sure(self) -> bool:
        return not self.is_guessed

    def may_write(self) -> bool:
        return self.writes or not self.accesses or any(each.is_assumed for each in self.accesses)

    def is_real(self) -> bool:
        launched = self.launched
        return not launched.code or not self.accesses or bool(launched.extents(self.accesses))

    def find(self) -> list[Footprint]:
        found: list[Footprint] = []
        for each in self.launched.extents(self.accesses):
            if region := _region(each, self.pointer) if each.size else self._bounds():
                is_somewhere, is_guess = each.claim is Claim.SOMEWHERE, each.claim is Claim.GUESS
                how = is_somewhere, is_guess, each.claim is Claim.EXACT
                footprint = Footprint(region, each.writes, each.is_atomic, *how)
                if each.claim is Claim.DOUBT:
                    self.doubted += (footprint,)
                else:
                    found.append(footprint)
        return found

    def doubts(self) -> Sequence[Footprint]:
        self.footprints()
        return self.doubted

    def lines_of(self, footprint: Footprint) -> Lines:
        alike = [each for each in self.accesses if each.lines and each.writes == footprint.writes]
        for access in alike[:_MAX_ACCESSES_TRIED] if len({e.lines for e in alike}) > 1 else ():
            regions = (_region(each, self.pointer) for each in self.launched.extents([access]))
            if any(map(footprint.region.meets, regions)):
                return access.lines
        return alike[0].lines if alike else ()

    def absorb(self, later: MemoryUse) -> bool:
        """Only a repeat, since it takes long to work out a kernel's bytes."""
        return (
            isinstance(later, KernelUse)
            and (self.pointer, self.accesses) == (later.pointer, later.accesses)
            and self.launched.inputs() == later.launched.inputs()
        )

    def _bounds(self) -> Region | None:
        if isinstance(memory := self.memory(), Allocation):
            return Region(memory.start, memory.end)
        size = self.buffer.size if self.buffer else None
        return Region(self.pointer, self.pointer + size) if size else None


def _region(extent: Extent, pointer: int) -> Region:
    start, end = pointer + extent.offset, pointer + extent.end
    if not extent.repeats:
        return Region(start, end)
    (row_pitch, height), (slice_pitch, _), *_ = *extent.repeats, (0, 0)
    return Region(start, end, extent.size, row_pitch, height, slice_pitch)
