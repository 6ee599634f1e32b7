"""Commands, the graphs that record them, and the order that a queue gives them."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from urtrace.effects.kinds import Role
from urtrace.kernels.kernel import Kernel
from urtrace.state.memory.spaces import Allocation, Mapping
from urtrace.state.memory.uses import MemoryUse
from urtrace.state.objects.object import Object
from urtrace.trace.call import Call

T = TypeVar("T")
MIN_ROOM = 16


class Command(Struct, gc=False, eq=False):
    role: Role
    call: Call  # that enqueued or recorded it
    uses: list[MemoryUse]
    queue: Object | None = None
    is_blocking: bool = False
    kernel: Object | None = None
    writes_unseen: bool = False  # beyond its uses
    code: Kernel | None = None
    sizes: Sequence[int] = ()  # of a launch's range
    takes: Sequence[Allocation] | Mapping = ()  # what it frees or unmaps
    native_event: Object | None = None  # that it waits for, and that no command signals
    launch: Call | None = None  # of the graph that holds it
    event: int | None = None  # the number of its event
    event_type: str = "event"
    number: int = 0
    # While it is pending: its bit in the timeline's sets, and the set of it and all before it.
    bit: int = 0
    ancestors: int = 0
    summary: "Command | None" = None  # which stands for it, once it is old
    source_may_change: bool = False  # another command writes the host memory that it reads
    is_reported: bool = False  # the host has been caught changing its memory

    @property
    def may_wait(self) -> bool:
        """Whether it is a kernel that may spin on a flag, and so order itself."""
        return bool(self.code and self.code.may_wait)

    @property
    def event_name(self) -> str | None:
        return f"{self.event_type}#{self.event}" if self.event else None

    def holder(self) -> "Command":
        """The one whose bit stands for it."""
        command = self
        while command.summary:
            command = command.summary
        return command


class GraphNode(Struct, eq=False):
    """A recorded command."""

    command: Command
    after: "list[GraphNode | Object]"  # earlier nodes, and events
    graph: "Graph"
    launched: Command | None = None  # its latest instance
    is_updated: bool = False  # its arguments have changed in ways that are not followed


class Graph(Struct, eq=False):
    """A command buffer or a captured graph."""

    order: "QueueOrder[GraphNode]"
    nodes: list[GraphNode] = []
    sync_points: dict[int, GraphNode] = {}
    finalized: Call | None = None
    last_launch: Command | None = None
    queue: Object | None = None  # on which it runs unless another is named
    is_rewired: bool = False  # its events have changed in ways that are not followed


class QueueOrder(Generic[T]):
    """Which earlier commands a queue puts a new one behind, whether they run or are recorded."""

    def __init__(self, is_in_order: bool) -> None:
        self.is_in_order = is_in_order
        self.loose: list[T] = []  # those that the queue has put nothing behind
        self.room = MIN_ROOM  # for these, before the complete ones are cleared out
        self._barrier: list[T] = []
        self._undo: tuple[T, list[T], list[T]] | None = None

    def next_behind(self) -> Sequence[T]:
        """What a plain command would follow."""
        return self.loose if self.is_in_order else self._barrier

    def place(self, command: T, role: Role, has_wait_list: bool) -> Sequence[T]:
        loose, before = self.loose, self._barrier
        self._undo = command, loose, before
        if self.is_in_order or (role in ("marker", "barrier") and not has_wait_list):
            before, self.loose = loose, [command]
        else:
            loose.append(command)
        if role == "barrier":
            self._barrier = [command]
        return before

    def awaited(self) -> Sequence[T]:
        """What a wait for the whole queue is for."""
        self._undo = None
        return self.loose

    def withdraw(self, command: T) -> bool:
        """False if another command or a wait has come since, and may rest on its place."""
        if not self._undo or self._undo[0] is not command:
            return False
        (_, self.loose, self._barrier), self._undo = self._undo, None
        if self.loose[-1:] == [command]:
            self.loose.pop()
        return True
