"""Commands, and the memory that they reach."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from urtrace.effects.kinds import Box
from urtrace.state.regions import Region, region_of
from urtrace.state.things import Allocation, Object
from urtrace.trace.call import Call

Space = Allocation | Object | None  # USM, a whole buffer or image, or else plain host memory


class Role(StrEnum):
    COMMAND = "command"
    COPY = "copy"
    FILL = "fill"
    KERNEL = "kernel"
    MAP = "map"
    UNMAP = "unmap"
    ALLOCATION = "allocation"
    FREE = "free"
    MARKER = "marker"
    BARRIER = "barrier"
    REPLAY = "replay"
    IMAGE_COPY = "image copy"
    NATIVE = "native command"


class Touch(Struct, gc=False):
    region: Region
    writes: bool
    is_atomic: bool = False
    is_somewhere: bool = False  # in the region, rather than all over it
    is_guess: bool = False

    def conflict(self, other: "Touch") -> range:
        if not (self.writes or other.writes) or (self.is_atomic and other.is_atomic):
            return range(0)
        for vague, exact in ((self, other), (other, self)):
            if vague.is_somewhere and (exact.is_somewhere or not exact.region.covers(vague.region)):
                return range(0)
        return self.region.meets(other.region)


class Reach(Struct, gc=False, eq=False):
    """What a command does through one of its pointers or buffers."""

    space: Space
    parameter: str
    writes: bool
    found: list[Touch] | None

    def touches(self) -> list[Touch]:
        """Worked out when first asked for, which for most commands is never."""
        if self.found is None:
            self.found = self.find()
        return self.found

    def find(self) -> list[Touch]:
        return []

    def doubts(self) -> Sequence[Touch]:
        """Where a kernel may touch more than it is known to."""
        return ()

    def is_real(self) -> bool:
        """False if a kernel's other arguments keep it from using this one."""
        return True


class BoxReach(Reach):
    box: Box
    base: int

    def find(self) -> list[Touch]:
        return [Touch(region_of(self.box, self.base), self.writes)]


class Command(Struct, gc=False, eq=False):
    role: str
    call: Call  # that enqueued or recorded it
    reaches: Sequence[Reach]
    queue: Object | None = None
    kernel: Object | None = None
    writes_unseen: bool = False  # beyond its reaches
    is_blocking: bool = False
    launch: Call | None = None  # of the command buffer or graph that holds it
    event: int | None = None  # the number of its event
    number: int = 0
    # While it is pending: its bit in the timeline's sets, and the set of it and all before it.
    bit: int = 0
    past: int = 0
    source_may_change: bool = False  # another command writes the host memory that it reads


class Step(Struct, eq=False):
    """A recorded command."""

    command: Command
    after: "list[Step | Object]"  # earlier steps, and events
    recording: "Recording"
    launched: Command | None = None  # its latest instance
    is_updated: bool = False  # its arguments have changed in ways that are not followed


class Recording(Struct, eq=False):
    """A command buffer or a captured graph."""

    is_in_order: bool = False
    steps: list[Step] = []
    sync_points: dict[int, Step] = {}
    finalized: Call | None = None
    last_launch: Command | None = None
    is_rewired: bool = False  # its events have changed in ways that are not followed
