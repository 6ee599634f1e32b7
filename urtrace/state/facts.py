"""Facts: what the state notices while it applies effects. Rules subscribe to them as to effects."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from urtrace.effects.kinds import (
    Access,
    Argument,
    BufferAccess,
    Effect,
    Free,
    HandleUse,
    Launch,
    Role,
)
from urtrace.kernels.analysis import memory
from urtrace.kernels.bytes import boxes, extents
from urtrace.kernels.bytes.reach import Reach
from urtrace.kernels.kernel import Kernel
from urtrace.state.memory.regions import Region
from urtrace.state.memory.spaces import Allocation, Mapping, Piece
from urtrace.state.memory.uses import Footprint, MemoryUse
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command
from urtrace.trace.call import Call
from urtrace.trace.location import Location
from urtrace.trace.records import Explained, Faulted, Signalled, Trapped

Announce = Callable[[object], bool]  # shows a fact to the rules, and says if any found a problem


class Fact(Struct, gc=False):
    pass


# ---- Calls ----


class Called(Fact):
    """A call begins. This comes before its effect."""


class Failed(Fact):
    """A call has returned an error."""

    result: str


class UnexpectedFailure(Failed):
    """It is not just the answer to a probe or a search, and the call has drawn no error."""

    owner: Object | None  # the first object that the call was given
    explanations: Sequence[Explained]
    is_breach: bool = False  # only a call that breaks the specification fails so


class Refused(Fact):
    """A call that has drawn no error failed, and this effect, or part of one, is aborted."""

    effect: Effect
    is_about_value: bool  # an argument was called invalid, rather than a feature missing


class Unfinished(Fact):
    """The process died inside the call."""

    awaited: list[Command]


class Crashed(Fact):
    """The process died of a signal that a thread of its own has caused."""

    location: Location
    seen: Signalled
    running: Sequence[tuple[Command, Sequence[MemoryUse]]]  # or pending, at least
    within: Call | None = None  # the call that the thread was making, unless it only waited


class Hung(Fact):
    """A thread has long been waiting, in a call or else inside SYCL."""

    location: Location
    seconds: float
    is_interrupted: bool
    awaited: list[Command]
    events: list[Object]  # that the wait names
    others: Sequence[Location]  # where other threads wait, for something of the program's own


class Exited(Fact):
    """The process has ended normally, after all its exit handlers."""


# ---- Handles ----


class Action(Enum):
    USE = auto()
    RETAIN = auto()
    RELEASE = auto()


class Cause(Enum):
    RELEASED = auto()
    TORN_DOWN = auto()
    FAILED_OUTPUT = auto()
    WRONG_TYPE = auto()
    UNKNOWN = auto()


class Dangling(Fact):
    """A call is given a handle that names no live object of its type."""

    use: HandleUse
    action: Action
    cause: Cause
    object: Object | None = None  # what the handle named, or names
    origin: Call | None = None  # the release, teardown or failure


class ManyContexts(Fact):
    """A call that works in one context is given these objects, which may be of several."""

    each: Sequence[tuple[HandleUse, Object]]


class Orphaned(Fact):
    """A call uses a wrapper of a native object whose owning handle has been released."""

    wrapper: Object
    owner: Object


# ---- Memory ----


class StrayAccess(Fact):
    """An access is not plainly inside live memory of its own context. Host memory never is."""

    access: Access
    piece: Piece | None = None  # that it begins in


class BufferOverrun(Fact):
    """An access ends past the size of its buffer."""

    access: BufferAccess
    buffer: Object
    size: int


class PieceFreedTwice(Fact):
    piece: Piece


class StrayFree(Fact):
    """A free's pointer is not plainly the start of live memory of its own context."""

    free: Free


class CopyInOneSpace(Fact):
    one: MemoryUse
    other: MemoryUse


class MappedUse(Fact):
    """A command comes near the mapped part of a buffer, or the host memory of a mapping."""

    role: Role
    use: MemoryUse
    mapping: Mapping


class MappingChanged(Fact):
    """The contents of a mapping that is only for reading have changed."""

    mapping: Mapping


class VirtualUse(Fact):
    command: Command
    use: MemoryUse
    allocation: Allocation


# ---- Kernels ----


class ArgumentsGiven(Fact):
    """Arguments are set on a kernel whose signature is known, or passed with its launch.

    Once no rule finds fault with them, others of the same kinds and sizes are not announced.
    """

    kernel: Object
    code: Kernel
    arguments: Sequence[Argument]


class Launched(Fact):
    """A launch, with all its arguments. Once no rule finds fault with it, those that differ only
    in their values and their range are not announced."""

    launch: Launch
    kernel: Object | None
    code: Kernel | None
    arguments: Sequence[Argument]
    owner: Object | None  # its queue or graph

    @property
    def device(self) -> Object | None:
        return self.owner.device if self.owner else None

    def inputs(self) -> boxes.LaunchInputs:
        """All that decides which bytes it touches."""
        launch, code = self.launch, self.code
        values = tuple((each.index, each.value) for each in self.arguments)
        group = launch.group or (code.group_size if code else ())
        if code and code.is_lowered and not (group and all(group)):
            group = (1,) * len(launch.sizes)  # the global id is the same with any
        shape = tuple(launch.sizes), tuple(group), tuple(launch.origin)
        return boxes.LaunchInputs(values, *shape, code.subgroup_size if code else 0)

    def extents(self, accesses: Sequence[memory.KernelAccess]) -> Sequence[extents.Extent]:
        return extents.extents(self.inputs(), tuple(accesses))


class KernelPointer(Fact):
    """A kernel is given a pointer into an allocation that may be freed, or another context's."""

    index: int
    pointer: int
    allocation: Allocation
    is_certain: bool  # that the pointer means this allocation, and not a successor at its address
    context: Object | None


class ForeignPointer(Fact):
    """A kernel uses memory that is plain host memory, or that belongs to another device."""

    use: MemoryUse
    pointer: int
    device: Object
    context: Object | None
    is_read: bool  # the code that uses the pointer, as against code that is assumed to


class BufferWritten(Fact):
    """A kernel has code that writes a buffer, which it or the argument calls read-only."""

    launched: Launched
    argument: Argument
    buffer: Object
    accesses: Sequence[memory.KernelAccess]


class BufferRead(Fact):
    """A kernel has code that reads a buffer which is write-only."""

    launched: Launched
    argument: Argument
    buffer: Object
    accesses: Sequence[memory.KernelAccess]


class Interleaved(Fact):
    """A thread has launched a kernel after another replaced an argument that it had set."""

    kernel: Object
    index: int
    lost: Call
    kept: Call
    launch: Call


class LaunchOverrun(Fact):
    """A launch is certain to reach outside the memory that one of its pointers leads to."""

    command: Command
    parameter: str
    memory: Allocation | Object  # or a buffer
    size: int
    reach: Reach  # from the start of that memory
    sizes: Sequence[int]  # of its range


# ---- Inside kernels ----


class Probed(Fact):
    """Something that only the deep profile sees."""


class KernelFault(Probed):
    command: Command
    seen: Faulted
    memory: Allocation | Object | None  # None for local memory too
    parameter: str | None  # by which the launch was given that memory


class UnwrittenDownload(Probed):
    command: Command
    allocation: Allocation


# ---- Order ----


class Submitted(Fact):
    """A command has taken its place."""

    command: Command
    after: Sequence[Command]  # those of its wait list
    behind: Sequence[Command]  # those that its queue puts directly before it


class Recorded(Fact):
    """A command is kept for later: by this command buffer, or else by a capture."""

    command: Command
    buffer: Object | None


class Side(NamedTuple):
    command: Command
    use: MemoryUse
    footprint: Footprint


class Race(Fact):
    """Two unordered commands touch the same bytes, and one of them writes."""

    later: Side
    earlier: Side
    is_doubtful: bool  # native code may have ordered them

    @property
    def is_certain(self) -> bool:
        return all(
            side.footprint.is_certain and not side.command.may_wait
            for side in (self.later, self.earlier)
        )

    @property
    def is_guess(self) -> bool:
        sides = self.later, self.earlier
        return any(side.footprint.is_guess or not side.use.is_sure() for side in sides)

    @property
    def has_kernel(self) -> bool:
        return "kernel" in (self.later.command.role, self.earlier.command.role)

    @property
    def takes_memory(self) -> bool:
        """Whether the later command frees or unmaps what the earlier one uses."""
        role = self.later.command.role
        return role == "free" or (role == "unmap" and not self.later.use.space)


class Unflushed(Fact):
    """The host waits for a command that waits for one of another queue, which is unflushed."""

    waiter: Command
    awaited: Command
    is_doubtful: bool  # another thread may be about to flush it


class Aliased(Fact):
    """A command uses bytes of a buffer which are also another's, and one of the two is written."""

    side: Side
    other: Side


class Loss(Enum):
    FREE = auto()
    POOL = auto()
    UNMAP = auto()


class InUse(Fact):
    """Memory goes while a command that uses it may be running."""

    loss: Loss
    allocation: Allocation
    command: Command
    is_doubtful: bool
    is_guess: bool = False  # that the command has a pointer to it


class StaleMemory(Fact):
    """A recorded command is launched after its memory was freed."""

    command: Command
    use: MemoryUse
    allocation: Allocation


class HostChange(Enum):
    REWRITTEN = 0
    UNMAPPED = 1
    RETURNED = 2  # the function whose stack it was
    UNWATCHED = 3  # the shim has stopped looking


class HostChanged(Fact):
    """Host memory changed under a pending copy, and no command explains that."""

    command: Command
    use: MemoryUse
    how: HostChange
    is_doubtful: bool  # native code may have waited for the copy
    may_be_device: bool  # a command whose writes are not known may have made the change


class HostOverrun(Fact):
    """A copy is larger than the block of the heap that is its source or its destination."""

    command: Command
    use: MemoryUse
    region: Region
    room: int


# ---- The host's own accesses ----


class HostAccess(Probed):
    location: Location
    seen: Trapped


class HostRace(HostAccess):
    """The host has touched leased bytes."""

    earlier: Side
    is_pending: bool  # if not, they are behind a buffer that still has them


class ForbiddenMemory(HostAccess):
    """The host has touched device, unmapped or freed USM, or given any to the C library."""

    allocation: Allocation


class StaleView(HostAccess):
    """The host has touched the memory of a mapping after its unmap."""

    unmap: Command
    mapping: Mapping
