"""Memory uses: what a command does through one of its pointers or buffers, and to which bytes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from urtrace.effects.kinds import Box
from urtrace.kernels.ir import Lines
from urtrace.state.memory.regions import Region, region_of
from urtrace.state.memory.spaces import Allocation, Piece, Space

if TYPE_CHECKING:
    from urtrace.state.order.command import Command


class Footprint(Struct, gc=False):
    region: Region
    writes: bool
    is_atomic: bool = False
    is_somewhere: bool = False  # in the region, rather than all over it
    is_guess: bool = False
    is_certain: bool = True  # that all of it is touched
    lines: Lines = ()  # of a kernel, where a probe has told them

    def conflict(self, other: "Footprint") -> range:
        if not (self.writes or other.writes) or (self.is_atomic and other.is_atomic):
            return range(0)
        for vague, exact in ((self, other), (other, self)):
            if vague.is_somewhere and (exact.is_somewhere or not exact.region.covers(vague.region)):
                return range(0)
        return self.region.meets(other.region)


class MemoryUse(Struct, gc=False, eq=False):
    space: Space
    parameter: str
    writes: bool
    found: list[Footprint] | None
    command: "Command | None"  # once a summary holds this use for it

    def memory(self) -> Space:
        """As the program knows it: the piece, if it is in one."""
        return self.space

    def is_sure(self) -> bool:
        """False if what looks like its pointer may be something else."""
        return True

    def footprints(self) -> list[Footprint]:
        """Worked out when first asked for, which for most commands is never."""
        if self.found is None:
            self.found = self.find()
        return self.found

    def find(self) -> list[Footprint]:
        return []

    def doubts(self) -> Sequence[Footprint]:
        """Where a kernel may touch more than it is known to."""
        return ()

    def is_real(self) -> bool:
        """False if a kernel's other arguments keep it from using this one."""
        return True

    def lines_of(self, footprint: Footprint) -> Lines:
        """Where a kernel touches it."""
        return footprint.lines

    def absorb(self, later: "MemoryUse") -> bool:
        """Stand for a later use from the same place too, if that loses no byte and adds none."""
        if not self.footprints() or not later.footprints():
            return not later.footprints()
        (mine,), (its,) = self.footprints(), later.footprints()
        one, other = mine.region, its.region
        if one.width or other.width or one.start > other.end or other.start > one.end:
            return one == other
        both = Region(min(one.start, other.start), max(one.end, other.end))
        self.found = [Footprint(both, self.writes)]
        return True


class BoxUse(MemoryUse):
    box: Box
    base: int
    piece: Piece | None = None

    def memory(self) -> Space:
        return self.piece or self.space

    def find(self) -> list[Footprint]:
        return [Footprint(region_of(self.box, self.base), self.writes)]


class TouchedUse(MemoryUse):
    """What a launch has really done, as its probes have seen it."""

    def absorb(self, later: MemoryUse) -> bool:
        return self.found == later.found


def meetings(
    own: Iterable[Footprint], others: Iterable[Footprint]
) -> Iterator[tuple[Footprint, Footprint]]:
    """Each of the first that conflicts with one of the second, with that."""
    sided = [*((each, 0) for each in own), *((each, 1) for each in others)]
    begun: list[list[Footprint]] = [[], []]
    for footprint, side in sorted(sided, key=lambda each: each[0].region.start):
        begun[1 - side] = [e for e in begun[1 - side] if e.region.end > footprint.region.start]
        for other in filter(footprint.conflict, begun[1 - side]):
            yield (other, footprint) if side else (footprint, other)
        begun[side].append(footprint)


def write_of(space: Space, region: Region, parameter: str = "") -> MemoryUse:
    return MemoryUse(space, parameter, True, [Footprint(region, writes=True)], None)


def whole(allocation: Allocation) -> MemoryUse:
    return write_of(allocation, Region(allocation.start, allocation.end))
