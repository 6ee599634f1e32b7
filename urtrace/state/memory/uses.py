"""Memory uses: what a command does through one of its pointers or buffers, and to which bytes."""

from urtrace.effects.kinds import Box
from urtrace.geometry.footprints import Footprint
from urtrace.geometry.regions import Region
from urtrace.state.model import Allocation, MemoryUse, Space


class BoxUse(MemoryUse):
    box: Box
    base: int

    def find(self) -> list[Footprint]:
        return [Footprint(self.box.region_at(self.base), self.writes)]


def write_of(space: Space, region: Region, parameter: str = "") -> MemoryUse:
    return MemoryUse(space, parameter, True, found=[Footprint(region, writes=True)])


def whole(allocation: Allocation) -> MemoryUse:
    return write_of(allocation, Region(allocation.start, allocation.end))


def is_host_memory(use: MemoryUse) -> bool:
    space = use.space
    return space is None or (type(space) is Allocation and space.kind == "host")
