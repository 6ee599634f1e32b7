"""Kernel uses: the bytes that a launch touches through one pointer, as its code shows them."""

from collections.abc import Hashable, Sequence

from msgspec import structs

from urtrace.geometry.footprints import Certainty, Footprint
from urtrace.geometry.regions import Region
from urtrace.kernels.analysis.memory import KernelAccesses
from urtrace.kernels.ir import Lines
from urtrace.state.facts import Launched
from urtrace.state.model import Allocation, MemoryUse, Object

NEAR = 64  # bytes by which a pointer may lie outside its allocation, as if it counted from one
_MAX_ACCESSES_TRIED = 16  # to find the source line of a footprint


class KernelUse(MemoryUse):
    accesses: KernelAccesses
    pointer: int
    launched: Launched
    slot: tuple[int, int]  # the index of the pointer's argument, and its offset there
    buffer: Object | None = None
    is_reported: bool = False  # a rule has found that its device cannot access it
    found_undecided: tuple[Footprint, ...] = ()

    def name(self) -> str:
        return code.symbols.parameter(*self.slot) if (code := self.launched.code) else ""

    def may_write(self) -> bool:
        return self.writes or not self.accesses or any(each.is_assumed for each in self.accesses)

    def is_real(self) -> bool:
        launched = self.launched
        return not launched.code or not self.accesses or bool(launched.footprints(self.accesses))

    def find(self) -> list[Footprint]:
        found: list[Footprint] = []
        for each in self.launched.footprints(self.accesses):
            if region := each.region.moved(self.pointer) if each.region.row_size else self._all():
                footprint = structs.replace(each, region=region)
                if each.certainty is Certainty.UNDECIDED:
                    self.found_undecided += (footprint,)
                else:
                    found.append(footprint)
        return found

    def undecided(self) -> Sequence[Footprint]:
        self.footprints()
        return self.found_undecided

    def lines_of(self, footprint: Footprint) -> Lines:
        alike = [each for each in self.accesses if each.lines and each.writes == footprint.writes]
        for access in alike[:_MAX_ACCESSES_TRIED] if len({e.lines for e in alike}) > 1 else ():
            regions = (e.region.moved(self.pointer) for e in self.launched.footprints([access]))
            if any(map(footprint.region.meets, regions)):
                return access.lines
        return alike[0].lines if alike else ()

    def absorb(self, later: MemoryUse) -> bool:
        return self.key() == later.key()

    def _what(self) -> Hashable:
        """What decides its bytes, which are slow to compute themselves."""
        launched, size = self.launched, self.buffer and self.buffer.size
        if launched.addressing is None and launched.code:
            launched.addressing = launched.key(launched.code.addressing_bytes)
        kind = self.writes, self.is_guessed, len(self.accesses)
        return launched.code, launched.addressing, self.slot, self.pointer, size, kind

    def _all(self) -> Region | None:
        if isinstance(memory := self.memory(), Allocation):
            return Region(memory.start, memory.end)
        size = self.buffer.size if self.buffer else None
        return Region(self.pointer, self.pointer + size) if size else None
