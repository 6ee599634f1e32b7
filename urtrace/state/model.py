"""The model: objects, allocations and commands, in one module since they refer to each other."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec import Struct

from urtrace.effects.kinds import Argument, Flags, Handle, MemoryKind, NewImage, Query, Role
from urtrace.geometry.footprints import Footprint
from urtrace.geometry.ranges import Ranges
from urtrace.geometry.regions import Region
from urtrace.kernels.ir import Lines
from urtrace.kernels.kernel import Kernel
from urtrace.state.program import Program
from urtrace.state.queue_order import QueueOrder
from urtrace.terminal.names import demangled
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

# ---- Objects ----


class CountChanges(Struct, eq=False):
    """The retains or releases of one object that were made from one place."""

    first: Call
    change: int
    times: int = 0


class BoundArgument(Argument):
    """An argument that is set on a kernel, with what it referred to at that time."""

    call: Call | None = None  # the last call that set it to this value
    object: "Object | None" = None
    allocation: "Allocation | None" = None
    is_certain: bool = True  # False if a later allocation may have the same address
    is_accepted: bool = False  # no rule has found a problem with it
    is_plain: bool = False  # a value that cannot be a handle, whatever its bytes


class Declared(Struct, frozen=True):
    """The memory that a kernel has been told it may use, beyond what its arguments point to."""

    pointers: dict[str, list[int]] = {}  # each list is sorted
    flags: dict[str, bool] = {}  # those that were set, each for a kind of memory
    is_cut: bool = False  # a list was too long to record


class Object(Struct, eq=False):
    """What a handle names. If the address is reused later, that is a different object."""

    handle: Handle
    number: int
    created: Call
    noun: str
    references: int = 0
    context: "Object | None" = None
    adapter: "Object | None" = None
    released: Call | None = None  # the call that released the last reference
    history: dict[int, CountChanges] | None = None  # by stack
    keepers: int = 0  # how many other objects or callbacks keep it usable without a reference
    keeps: "set[Object] | None" = None
    is_counted: bool = True
    is_borrowed: bool = False
    is_reusable: bool = False
    is_native: bool = False  # it was imported or exported
    is_imported: bool = False
    outlives_handle: bool = False  # a sub-buffer, a graph or a destructor refers to this buffer
    has_unseen_users: bool = False  # native code shares it, through calls that are not seen
    has_native_work: bool = False  # of a context: native code may allocate and free in it unseen
    native_owner: "Object | None" = None  # the owner of the native object that this one wraps
    signal: "Command | GraphNode | None" = None  # the command behind an event or a command handle
    answers: "dict[tuple[Query, Object | None], Sequence[int | str]] | None" = None
    graph: "Graph | None" = None
    devices: "Sequence[Object | None]" = ()  # of a context, if its creation listed them
    # Queues
    order: "QueueOrder[Command] | None" = None
    device: "Object | None" = None
    flushed: Call | None = None  # the last flush, or its creation. None if it needs no flush.
    # Programs and kernels
    program: Program | None = None
    label: bytes | None = None  # a kernel's name, as its code has it
    arguments: dict[int, BoundArgument] | None = None
    declared: Declared | None = None
    accepted_launch: object = None  # the shape of the last launch that had no problem
    launches: dict[int, Call] | None = None  # each thread's latest launch
    displaced: dict[tuple[int, int], BoundArgument] | None = None  # by thread and index
    # Buffers and images
    flags: Flags = frozenset()
    host_pointer: int = 0
    is_coherent: bool = False  # devices use the memory at `host_pointer` itself, and no copy
    size: int | None = None
    part_of: "tuple[Object, int] | None" = None  # where a sub-buffer or an image lies in another
    image: NewImage | None = None
    discarded: Call | None = None  # the last command that has discarded any of its contents
    constants: bytes = b""  # SYCL's specialization constants, if this buffer holds them

    def answer(self, query: Query, about: "Object | None" = None) -> Sequence[int | str]:
        """The answer that the program got to this query. Empty if it never asked."""
        return self.answers.get((query, about), ()) if self.answers else ()

    @property
    def name(self) -> str:
        """A kernel's demangled name. It is empty for any other object."""
        return demangled(self.label or b"")

    @property
    def backend(self) -> str | None:
        return str(found[0]) if self.adapter and (found := self.adapter.answer("backend")) else None

    @property
    def is_gone(self) -> bool:
        """Whether it is released, and no valid call can refer to it any more."""
        is_held = self.references or self.keepers or self.is_native or self.outlives_handle
        return bool(self.released) and not is_held

    @property
    def place(self) -> "tuple[Object, int]":
        """The buffer that holds this one's bytes, and where they begin in it."""
        return self.part_of or (self, 0)

    def __str__(self) -> str:
        return f"{self.handle[0]}#{self.number}"


class GlobalVariable(Object):
    """A program-scope variable. Like a buffer, it is a space whose offsets start at 0."""

    def __str__(self) -> str:
        return f"the variable {demangled((self.label or b'').partition(b'#')[0])}"


def buffer_of(argument: Argument, live: dict[Handle | None, Object]) -> Object | None:
    return argument.object if type(argument) is BoundArgument else live.get(argument.handle)


def are_different(one: Object | None, other: Object | None) -> bool:
    """Whether two contexts are known to differ. Imported ones may wrap one native context."""
    if not one or not other or one.is_imported or other.is_imported:
        return False
    return one.handle != other.handle


# ---- Memory ----


class Writer(NamedTuple):
    call: Call
    kernel: Object | None
    use: "MemoryUse"


class Allocation(Struct, eq=False, weakref=True):
    number: int
    start: int
    end: int
    kind: MemoryKind
    context: Object | None
    created: Call
    pool: Object | None = None
    device: Object | None = None
    needs_map: bool = False
    needs_declaring: bool = True
    writers: dict[int, Writer] | None = None  # by stack: the latest kernels, if it has a red zone
    outer: "Allocation | None" = None  # the pool's allocation that contains it
    is_pool: bool = False  # other allocations lie inside it
    pieces: "Ranges[Piece] | None" = None  # a freed piece stays until its bytes are reused
    discarded: Call | None = None  # the last command that has discarded any of its contents
    freed: Call | None = None
    is_reserved: bool = False  # freed, and nothing else can have taken its address

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def is_certain(self) -> bool:
        """Whether a pointer into it cannot belong to a later allocation at the same address."""
        return not self.freed or self.is_reserved

    def __str__(self) -> str:
        return f"{'svm' if self.kind == 'shared virtual' else 'usm'}#{self.number}"

    def piece_for(self, start: int, end: int) -> "Piece | None":
        """The piece that these bytes begin in. An allocator may still use its block as a whole."""
        is_whole = start == self.start and end == self.end
        return self.pieces.at(start) if self.pieces and not is_whole else None

    def name_of(self, pointer: int) -> str:
        return f"{self}{pointer - self.start:+}" if pointer != self.start else str(self)

    @property
    def description(self) -> str:
        return f"{counted(self.size, 'byte')} of {self.kind} memory"


class Piece(Allocation):
    """A part of an allocation that the program's own allocator has handed out."""

    def __str__(self) -> str:
        return f"piece#{self.number}"


Space = Allocation | Object | None  # USM, a whole buffer or image, or else plain host memory


class Mapping(Struct, eq=False):
    start: int
    size: int
    created: Call
    buffer: Object | Allocation | None = None  # None for a virtual range
    root: Space = None  # the whole buffer or the SVM, which the offset is in
    offset: int = 0
    flags: frozenset[str] = frozenset()
    is_closed: bool = False  # it is unmapped, and the host must no longer touch its memory

    @property
    def is_written(self) -> bool:
        return bool(self.flags - {"read"})

    @property
    def region_in_root(self) -> Region:
        return Region(self.offset, self.offset + self.size)

    @property
    def end(self) -> int:
        return self.start + self.size


class UseKey(Struct, frozen=True, cache_hash=True, gc=False):
    """Equal for two uses that do the same to the same memory."""

    memory: Space
    what: Hashable


class _OptionalFields(Struct, gc=False, eq=False, kw_only=True):
    """In a base of their own, so that they come after the fields that a subclass requires."""

    piece: Piece | None = None
    is_guessed: bool = False  # its pointer was found among untyped bytes
    found: list[Footprint] | None = None
    _key: UseKey | None = None
    command: "Command | None" = None  # its own command, once a summary has taken this use over


class MemoryUse(_OptionalFields):
    space: Space
    parameter: str
    writes: bool

    def memory(self) -> Space:
        """The piece that the use is in, or else its space."""
        return self.piece or self.space

    def name(self) -> str:
        """What a kernel's source calls the pointer. Empty if that is not known."""
        return ""

    def footprints(self) -> list[Footprint]:
        """The bytes that it touches. They are computed only on demand, which is seldom."""
        if self.found is None:
            self.found = self.find()
        return self.found

    def find(self) -> list[Footprint]:
        return []

    def undecided(self) -> Sequence[Footprint]:
        """Bytes that a kernel may or may not touch, beyond its footprints."""
        return ()

    def possible(self) -> list[Footprint]:
        """All the bytes that it may touch."""
        return [*self.footprints(), *self.undecided()]

    def is_real(self) -> bool:
        """False if a kernel's other arguments keep it from using this pointer."""
        return True

    def lines_of(self, footprint: Footprint) -> Lines:
        """The source lines at which a kernel touches these bytes."""
        return ()

    def key(self) -> UseKey:
        self._key = self._key or UseKey(self.memory(), self._what())
        return self._key

    def _what(self) -> Hashable:
        return tuple(self.footprints())

    def absorb(self, later: "MemoryUse") -> bool:
        """Merge a later use from the same line into this one, if their union is exact."""
        if not self.footprints() or not later.footprints():
            return not later.footprints()
        (mine,), (its,) = self.footprints(), later.footprints()
        one, other = mine.region, its.region
        if one.width or other.width or one.start > other.end or other.start > one.end:
            return one == other
        both = Region(min(one.start, other.start), max(one.end, other.end))
        self.found, self._key = [Footprint(both, self.writes)], None
        return True


Uses = Sequence[MemoryUse]


# ---- Commands ----


class Command(Struct, gc=False, eq=False):
    role: Role
    call: Call  # the call that enqueued or recorded it
    uses: list[MemoryUse]
    queue: Object | None = None
    is_blocking: bool = False
    kernel: Object | None = None
    writes_unseen: bool = False  # it may write memory that is not among its uses
    code: Kernel | None = None
    sizes: Sequence[int] = ()  # of a launch's range
    declared: Declared | None = None  # at its launch, with its arguments. Only if it has probes.
    takes: Sequence[Allocation] | Mapping = ()  # what it frees or unmaps
    native_event: Object | None = None  # an event of native code that it waits for
    launch: Call | None = None  # the launch of its graph, if it is in one
    instrumented: object = None  # the `Launched`, if it is recorded with an instrumented kernel
    event: int | None = None  # the number of its event
    event_type: str = "event"
    event_object: Object | None = None  # while it is pending
    number: int = 0
    # While it is pending: its bit in the timeline, and the set of it and all commands before it.
    bit: int = 0
    ancestors: int = 0
    summary: "Command | None" = None  # the summary that it was folded into, once it is old
    # What the analysis of its code has found, or has failed to: the memory that it overruns,
    # whether its bounds were left unchecked, and whether it races, which may be undecided.
    overruns: tuple[object, ...] = ()
    is_unbounded: bool = False
    has_race: bool | None = False
    source_may_change: bool = False  # another command writes the host memory that it reads
    may_fault: bool = False  # it runs an instrumented kernel, which may report a fault at any time
    is_reported: bool = False  # a finding says that the host has changed its memory

    @property
    def may_wait(self) -> bool:
        """Whether it is a kernel that may spin on a flag, and so order itself."""
        return bool(self.code and self.code.may_wait)

    @property
    def event_name(self) -> str | None:
        return f"{self.event_type}#{self.event}" if self.event else None

    def holder(self) -> "Command":
        """The command that has its bit in the timeline: itself, or its summary."""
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
    queue: Object | None = None  # where it runs, unless a launch names another queue
    is_rewired: bool = False  # its events have changed in ways that are not followed
