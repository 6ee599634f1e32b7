"""Facts: what the state notices while it applies effects. Rules subscribe to them as to effects."""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from urtrace.effects import kinds
from urtrace.geometry.footprints import Footprint
from urtrace.geometry.regions import Region
from urtrace.kernels.analysis.memory import KernelAccesses
from urtrace.kernels.bytes import boxes
from urtrace.kernels.bytes.bounds import CertainBounds
from urtrace.kernels.bytes.search import footprints_of
from urtrace.kernels.kernel import Kernel
from urtrace.state.model import (
    Allocation,
    Command,
    Mapping,
    MemoryUse,
    Object,
    Piece,
    Uses,
    buffer_of,
)
from urtrace.trace.call import Call
from urtrace.trace.location import Location
from urtrace.trace.records import Explained, HostChange, Signalled

Announce = Callable[[object], bool]  # shows a fact to the rules, and says if any found a problem


class Fact(Struct, gc=False):
    pass


class Probed(Fact):
    """A fact that only the checks of loads and stores can find."""


# ---- Calls ----


class Called(Fact):
    """A call begins. This comes before its effect."""


class Failed(Fact):
    """A call has returned an error."""

    result: str


class UnexpectedFailure(Failed):
    """A call has failed, not as a normal answer to a query, and no rule found an error in it."""

    owner: Object | None  # the first object that the call was given
    explanations: Sequence[Explained]
    is_breach: bool = False  # this result is only for calls that break the specification


class Refused(Fact):
    """A call in which no rule found an error has failed. This is its effect, or a part of that."""

    effect: kinds.Effect
    is_about_value: bool  # the result blames an argument, and not a missing feature


class Unfinished(Fact):
    """The process died inside the call."""

    awaited: list[Command]


class Crashed(Fact):
    """The process died of a signal that one of its own threads has caused."""

    location: Location
    seen: Signalled
    running: Sequence[tuple[Command, Uses]]  # those that may have been running
    within: Call | None = None  # the call that the thread was making, unless it only waited


class Hung(Fact):
    """A thread has long been waiting, in a call or else inside SYCL."""

    location: Location
    seconds: float
    is_interrupted: bool
    awaited: list[Command]
    events: list[Object]  # those that it waits for
    others: Sequence[Location]  # where other threads wait on the program's own locks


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

    use: kinds.HandleUse
    action: Action
    cause: Cause
    object: Object | None = None  # what the handle named, or names
    origin: Call | None = None  # the release, teardown or failure


class ManyContexts(Fact):
    """A call that works in one context is given these objects, which may belong to several."""

    each: Sequence[tuple[kinds.HandleUse, Object]]


class Orphaned(Fact):
    """A call uses a wrapper of a native object whose owning handle has been released."""

    wrapper: Object
    owner: Object


# ---- Memory ----


class StrayAccess(Fact):
    """An access may lie outside live USM of its context. Every access to host memory is one."""

    access: kinds.Access
    piece: Piece | None = None  # the piece that it begins in


class BufferOverrun(Fact):
    """An access ends past the size of its buffer."""

    access: kinds.BufferAccess
    buffer: Object
    size: int


class PieceFreedTwice(Fact):
    piece: Piece


class StrayFree(Fact):
    """The pointer of a free may not be the start of a live allocation of its context."""

    free: kinds.Free


class CopyInOneSpace(Fact):
    one: MemoryUse
    other: MemoryUse


class MappedUse(Fact):
    """A command may touch the mapped part of a buffer, or the host memory of a mapping."""

    role: kinds.Role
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

    If no rule finds a problem with them, others of the same kinds and sizes are not announced.
    """

    kernel: Object
    code: Kernel
    arguments: Sequence[kinds.Argument]


class Launched(Fact):
    """A launch, with all its arguments. If no rule finds a problem with it, later launches that
    differ only in their argument values and global size are not announced, unless the limits of
    a GPU depend on those."""

    launch: kinds.Launch
    kernel: Object | None
    code: Kernel | None
    arguments: Sequence[kinds.Argument]
    owner: Object | None  # its queue or graph
    addressing: Hashable = None  # its `key` for all that decides its addresses, once that is needed

    @property
    def device(self) -> Object | None:
        return self.owner.device if self.owner else None

    def local_memory(self) -> int:
        """In bytes: the kernel's own variables, and its arguments."""
        given = sum(each.size for each in self.arguments if each.kind == "local")
        return given + (self.code.needs.local_memory if self.code else 0)

    def constant_buffers(self, live: dict[kinds.Handle | None, Object]) -> dict[int, int]:
        """The size of each buffer that is given as constant memory, by its argument."""
        wanted = self.code.needs.constant_parameters if self.code else ()
        given = {e.index: buffer_of(e, live) for e in self.arguments if e.index in wanted}
        return {index: buffer.size or 0 for index, buffer in given.items() if buffer}

    def inputs(self) -> boxes.LaunchInputs:
        """All that decides which bytes it touches."""
        launch, code = self.launch, self.code
        values = tuple((each.index, each.value) for each in self.arguments)
        group = launch.group or (code.group_size if code else ())
        if code and code.is_lowered and not (group and all(group)):
            group = (1,) * len(launch.sizes)  # the global id is the same with any
        shape = tuple(launch.sizes), tuple(group), tuple(launch.origin)
        return boxes.LaunchInputs(values, *shape, code.subgroup_size if code else 0)

    def key(self, parts: dict[int, list[slice]]) -> Hashable:
        """Its range, and these bytes of its arguments."""
        launch = self.launch
        key: list[object] = [*launch.sizes, None, *launch.group, None, *launch.origin]
        for argument in self.arguments if parts else ():
            for part in parts.get(argument.index, ()):
                key.append(argument.value[part])
        return tuple(key)

    def deciding_values(self) -> dict[boxes.Scalar, int]:
        """The numbers among its arguments on which its certain bounds depend."""
        parts = self.code.deciding_bytes if self.code else {}
        return {
            (each.index, part.start, 8 * len(data)): int.from_bytes(data, "little", signed=True)
            for each in self.arguments
            for part in parts.get(each.index, ())
            if (data := each.value[part])
        }

    def footprints(self, accesses: KernelAccesses) -> Sequence[Footprint]:
        return footprints_of(self.inputs(), tuple(accesses))


class FirstLaunch(Fact):
    """A kernel whose code is known is launched for the first time."""

    command: Command
    code: Kernel


class KernelPointer(Fact):
    """A kernel is given a pointer into an allocation that may be freed, or another context's."""

    index: int
    pointer: int
    allocation: Allocation
    is_certain: bool  # False if a later allocation may have the same address
    context: Object | None
    use: MemoryUse | None = None  # None in an update of a recorded launch


class ForeignPointer(Fact):
    """A kernel uses memory that is plain host memory, or that belongs to another device."""

    use: MemoryUse
    pointer: int
    device: Object
    context: Object | None
    is_read: bool  # the code was analysed, so the use is not just assumed
    code: Kernel | None


class BufferMisused(Fact):
    launched: Launched
    argument: kinds.Argument
    buffer: Object
    accesses: KernelAccesses


class BufferWritten(BufferMisused):
    """A kernel's code writes a buffer that is declared read-only, or is passed as read-only."""


class BufferRead(BufferMisused):
    """A kernel has code that reads a buffer which is write-only."""


class Interleaved(Fact):
    """A thread has launched a kernel after another replaced an argument that it had set."""

    kernel: Object
    index: int
    lost: Call
    kept: Call
    launch: Call


class LaunchOverrun(Fact):
    """A launch is certain to access bytes outside the memory that one of its pointers is in."""

    command: Command
    use: MemoryUse
    memory: Allocation | Object  # or a buffer
    size: int
    bounds: CertainBounds  # from the start of that memory
    sizes: Sequence[int]  # of its range


# ---- Order ----


class Submitted(Fact):
    """A command has been put on the timeline."""

    command: Command
    after: Sequence[Command]  # those of its wait list
    behind: Sequence[Command]  # those that its queue makes it wait for directly


class Recorded(Fact):
    """A command is recorded: into this command buffer, or else into a captured graph."""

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
        sides = self.later, self.earlier
        return all(side.footprint.is_certain and not side.command.may_wait for side in sides)

    @property
    def is_guess(self) -> bool:
        sides = self.later, self.earlier
        return any(side.footprint.is_guess or side.use.is_guessed for side in sides)

    @property
    def has_kernel(self) -> bool:
        return "kernel" in (self.later.command.role, self.earlier.command.role)

    @property
    def takes_memory(self) -> bool:
        """Whether the later command frees or unmaps memory that the earlier one uses."""
        role = self.later.command.role
        return role == "free" or (role == "unmap" and not self.later.use.space)


class Unflushed(Fact):
    """The host waits for a command that waits for one of another queue, which is unflushed."""

    waiter: Command
    awaited: Command
    is_doubtful: bool  # another thread may be about to flush it


class Aliased(Fact):
    """A command uses a buffer whose host memory overlaps another's, and one of them is written."""

    side: Side
    other: Side


class Loss(Enum):
    FREE = auto()
    POOL = auto()
    UNMAP = auto()


class InUse(Fact):
    """Memory is freed or unmapped while a command that uses it may be running."""

    loss: Loss
    allocation: Allocation
    command: Command
    is_doubtful: bool
    is_guess: bool = False  # it is only a guess that the command has a pointer to it


class StaleMemory(Fact):
    """A recorded command is launched after its memory was freed."""

    command: Command
    allocation: Allocation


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
