"""What the state notices while it applies effects. Rules subscribe to these as to effects."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from urtrace.effects.kinds import Access, Argument, Effect, Launch, Use
from urtrace.spirv import boxes, extents, memory
from urtrace.spirv.kernel import Kernel
from urtrace.state.commands import Command, Reach, Role, Touch
from urtrace.state.things import Allocation, Bound, Mapping, Object
from urtrace.trace.call import Call
from urtrace.trace.records import Explained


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


class Dangling(Effect):
    """A call is given a handle that names no live object of its type."""

    use: Use
    action: Action
    cause: Cause
    object: Object | None = None  # what the handle named, or names
    origin: Call | None = None  # the release, teardown or failure


class ManyContexts(Effect):
    """A call that works in one context is given these objects, which may be of several."""

    each: Sequence[tuple[Use, Object]]


class Stray(Effect):
    """An access is not plainly inside live memory of its own context. Host memory never is."""

    access: Access


class Orphaned(Effect):
    """A call uses a wrapper of a native object whose owning handle has been released."""

    wrapper: Object
    owner: Object


class KernelPointer(Effect):
    """A kernel is given a pointer into an allocation that may be freed, or another context's."""

    index: int
    pointer: int
    allocation: Allocation
    is_certain: bool  # that the pointer means this allocation, and not a successor at its address
    context: Object | None


class Launched(Effect):
    launch: Launch
    kernel: Object | None
    code: Kernel | None
    arguments: dict[int, Bound]

    def extents(self, uses: Sequence[memory.Use]) -> Sequence[extents.Extent]:
        launch, code = self.launch, self.code
        values = tuple((index, each.argument.value) for index, each in self.arguments.items())
        group = launch.group or (code.group_size if code else ())
        shape = tuple(launch.sizes), tuple(group), tuple(launch.origin)
        work = boxes.Launch(values, *shape, code.subgroup_size if code else 1)
        return extents.extents(work, tuple(uses))


class ArgumentsGiven(Effect):
    """Arguments are set on a kernel whose signature is known, or passed with its launch."""

    kernel: Object
    code: Kernel
    arguments: Sequence[Argument]


class ForeignPointer(Effect):
    """A kernel uses memory that is plain host memory, or that belongs to another device."""

    reach: Reach
    pointer: int
    device: Object
    context: Object | None


class MappedReach(Effect):
    """A command comes near the mapped part of a buffer, or the host memory of a mapping."""

    role: str
    reach: Reach
    mapping: Mapping


class MappingChanged(Effect):
    """The contents of a mapping that is only for reading have changed."""

    mapping: Mapping


class VirtualReach(Effect):
    reach: Reach
    allocation: Allocation


class Submitted(Effect):
    """A command has taken its place: behind these, and behind what its queue demands."""

    command: Command
    after: Sequence[Command]
    waits_for_all: bool  # the earlier commands of its queue


class Side(NamedTuple):
    command: Command
    reach: Reach
    touch: Touch


class Race(Effect):
    """Two unordered commands touch the same bytes, and one of them writes."""

    later: Side
    earlier: Side
    bytes: range
    is_doubtful: bool  # native code may have ordered them

    @property
    def is_guess(self) -> bool:
        return self.later.touch.is_guess or self.earlier.touch.is_guess

    @property
    def has_kernel(self) -> bool:
        return Role.KERNEL in (self.later.command.role, self.earlier.command.role)

    @property
    def takes_memory(self) -> bool:
        """Whether the later command frees or unmaps what the earlier one uses."""
        role = self.later.command.role
        return role == Role.FREE or (role == Role.UNMAP and not self.later.reach.space)


class Loss(Enum):
    FREE = auto()
    POOL = auto()
    UNMAP = auto()


class InUse(Effect):
    """Memory goes while a command that uses it may be running."""

    loss: Loss
    allocation: Allocation
    command: Command
    is_doubtful: bool


class StaleMemory(Effect):
    """A recorded command is launched after its memory was freed."""

    command: Command
    reach: Reach
    allocation: Allocation


class HostChange(Enum):
    REWRITTEN = 0
    UNMAPPED = 1
    RETURNED = 2  # the function whose stack it was
    UNWATCHED = 3  # the shim has stopped looking


class HostChanged(Effect):
    """Host memory changed under a pending copy, and no command explains that."""

    command: Command
    reach: Reach
    how: HostChange
    is_doubtful: bool  # native code may have waited for the copy
    may_be_device: bool  # a command whose writes are not known may have made the change


class Refused(Effect):
    """The call failed, and this effect of it has been undone."""

    effect: Effect
    is_about_value: bool  # an argument was called invalid, rather than a feature missing


class Called(Effect):
    """A call begins. This comes before its effects."""


class Failed(Effect):
    """A call has returned an error, for which no rule has an explanation."""

    result: str
    owner: Object | None  # the first object that it was given
    is_query: bool
    explanations: Sequence[Explained]


class Unfinished(Effect):
    """The process died inside the call."""


class Exited(Effect):
    """The process has ended normally, after all its exit handlers."""
