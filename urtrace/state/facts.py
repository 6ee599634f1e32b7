"""What the state notices while it applies effects. Rules subscribe to these as to effects."""

from enum import Enum, auto

from urtrace.effects.kinds import Effect, Use
from urtrace.state.things import Allocation, Object
from urtrace.trace.call import Call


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


class KernelPointer(Effect):
    """A kernel is launched with a pointer into a known allocation, which may have been freed."""

    index: int
    pointer: int
    allocation: Allocation
    is_certain: bool  # that the pointer means this allocation, and not a successor at its address
    context: Object | None


class Refused(Effect):
    """The call failed, and this effect of it has been undone."""

    effect: Effect
    is_about_value: bool  # an argument was called invalid, rather than a feature missing


class Unfinished(Effect):
    """The process died inside the call."""


class Exited(Effect):
    """The process has ended normally, after all its exit handlers."""
