"""Footprints: a region that is read or written, and how sure it is that this happens."""

from collections.abc import Iterable, Iterator
from enum import IntEnum, auto

from msgspec import Struct

from urtrace.geometry.regions import Region


class Certainty(IntEnum):
    EXACT = auto()  # every byte of the region is touched
    LIKELY = auto()  # they are, unless the kernel's data or the driver decides otherwise
    SOMEWHERE = auto()  # some bytes of the region are, at an address that depends on data
    GUESS = auto()  # it is a guess that the access happens here, or at all
    UNDECIDED = auto()  # any of the bytes may be touched, or none


_SOMEWHERE = Certainty.SOMEWHERE  # quicker to look up


class Footprint(Struct, gc=False, frozen=True):
    region: Region
    writes: bool
    is_atomic: bool = False
    certainty: Certainty = Certainty.EXACT

    @property
    def is_certain(self) -> bool:
        return self.certainty is Certainty.EXACT

    @property
    def is_somewhere(self) -> bool:
        return self.certainty is _SOMEWHERE

    @property
    def is_guess(self) -> bool:
        return self.certainty is Certainty.GUESS

    def conflict(self, other: "Footprint") -> range:
        """The first bytes that both touch, if one writes and they are not both atomic."""
        if not (self.writes or other.writes) or (self.is_atomic and other.is_atomic):
            return range(0)
        if self.certainty is _SOMEWHERE or other.certainty is _SOMEWHERE:
            vague, exact = (self, other) if self.is_somewhere else (other, self)
            if exact.is_somewhere or not exact.region.covers(vague.region):
                return range(0)
        return self.region.meets(other.region)


def meetings(
    own: Iterable[Footprint], others: Iterable[Footprint]
) -> Iterator[tuple[Footprint, Footprint]]:
    """Each pair of footprints, one from each list, that conflict."""
    sided = [*((each, 0) for each in own), *((each, 1) for each in others)]
    begun: list[list[Footprint]] = [[], []]
    for footprint, side in sorted(sided, key=lambda each: each[0].region.start):
        begun[1 - side] = [e for e in begun[1 - side] if e.region.end > footprint.region.start]
        for other in filter(footprint.conflict, begun[1 - side]):
            yield (other, footprint) if side else (footprint, other)
        begun[side].append(footprint)
