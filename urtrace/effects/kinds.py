"""The effects. The overlay names these classes and their fields.

An effect takes hold when its call is entered, and is undone if the call fails. A `Result` takes
hold when the call has succeeded. Two fields fill themselves: `owner` is the handle that gives the
call its context, and `parameter` is the name of the effect's first operand.
"""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

Handle = tuple[str, int]  # what it is, such as "queue", and its value
Point = tuple[int, int, int]
Flags = frozenset[str]


class Effect(Struct, gc=False):
    pass


class Result(Effect):
    pass


class Violation(Effect):
    """A call meets one of its header's conditions for failing."""

    result: int
    condition: str
    operands: dict[str, str]  # the values that the condition names


class Unmodelled(Effect):
    """A call does more than its other effects say."""


# ---- Handles ----


class Ownership(StrEnum):
    OWNED = "owned"  # the caller gains a reference
    WRAPPED = "wrapped"  # owned, and made of a native object that may have a handle already
    UNCOUNTED = "uncounted"  # lives as long as its adapter
    BORROWED = "borrowed"  # lives as long as the object that was asked
    REUSABLE = "reusable"  # owned, and a later call may fill it again
    REUSED = "reused"  # a reusable object that is filled again, or else a new one


class Use(Struct, gc=False):
    handle: Handle
    parameter: str


class Retain(Effect):
    use: Use


class Release(Effect):
    use: Use


class Create(Result):
    handle: Handle
    ownership: Ownership
    owner: Handle | None


class FailedOutput(Result):
    """What a failed call left where it would have put a handle, or a `POINTER`."""

    handle: Handle


POINTER = "pointer"


class StartRuntime(Result):
    pass


class StopRuntime(Effect):
    pass


class Answer(Result):
    """What the program was told of a limit or a capability."""

    handle: Handle
    query: str
    decoded: Sequence[int | str]
    about: Handle | None = None  # a second object that the question named


class Peer(Result):
    device: Handle
    peer: Handle
    is_enabled: bool


class Setting(Struct, gc=False):
    name: str
    value: str
    is_valid: bool


class DescribeSampler(Effect):
    settings: Sequence[Setting]
    is_normalized: bool


class Import(Result):
    handle: Handle
    native: int
    is_owned: bool = False


class Export(Result):
    handle: Handle
    native: int


class Pin(Effect):
    """The runtime may hand this object to a callback, after the program's last release."""

    handle: Handle


# ---- Commands ----


class NewQueue(Result):
    queue: Handle
    device: Handle | None = None
    flags: Flags = frozenset()


class Submit(Effect):
    """A command, which does what the call's other effects say. Its role is the overlay's."""

    role: str
    queue: Handle | None = None
    recording: Handle | None = None  # a command buffer, which keeps the command for later
    events: Sequence[int] = ()
    sync_points: Sequence[int] = ()
    is_blocking: bool = False


class Accept(Result):
    """The names by which the submitted command is known from now on."""

    event: Handle | None = None
    sync_point: int | None = None
    command: Handle | None = None


class Await(Effect):
    """The host asks after these. Its call tells it of their end if it has `Awaited`."""

    events: Sequence[int] = ()
    queue: Handle | None = None
    device: Handle | None = None


class Awaited(Result):
    answer: bytes = b"\1"  # of a query, which must be true


class Poll(Result):
    event: Handle
    status: bytes


class Subscribe(Effect):
    """A callback will tell the host when this event has completed."""

    event: Handle


class NewRecording(Result):
    recording: Handle
    is_in_order: bool = False


class Finalize(Effect):
    recording: Handle


class BeginCapture(Result):
    queue: Handle
    recording: Handle | None = None


class EndCapture(Result):
    queue: Handle
    recording: Handle


class Instantiate(Result):
    recording: Handle
    executable: Handle


class Replay(Effect):
    recording: Handle


class UpdateCommand(Result):
    command: Handle
    rewires: bool = False  # its events change, and not its arguments


# ---- Kernels ----


class Compile(Result):
    """A program is made of the code that the shim has just recorded."""

    program: Handle


class Specialize(Result):
    """A specialization constant gets a value: a kernel's at once, a program's at its next build."""

    handle: Handle
    id: int
    value: bytes = b""  # empty if it could not be read


class Build(Result):
    program: Handle


class Link(Result):
    parts: Sequence[int]
    program: Handle | None = None  # None if the parts are linked to each other


class NameKernel(Result):
    kernel: Handle
    name: bytes
    program: Handle | None = None


class Argument(Struct, gc=False):
    index: int
    kind: str  # VALUE, POINTER, MEM_OBJ, LOCAL or SAMPLER
    size: int = 0
    value: bytes = b""
    pointer: int = 0
    handle: Handle | None = None
    flags: Flags = frozenset()  # how a memory object is accessed


class SetArgument(Effect):
    kernel: Handle
    index: int
    kind: str
    size: int = 0
    value: bytes = b""
    pointer: int = 0
    handle: Handle | None = None
    flags: Flags = frozenset()


class Launch(Effect):
    kernel: Handle
    owner: Handle | None
    sizes: Sequence[int] = ()
    group: Sequence[int] = ()
    origin: Sequence[int] = ()
    arguments: Sequence[Argument] = ()  # beside those that are set on the kernel


class PassPointer(Effect):
    pointer: int
    index: int
    owner: Handle | None


# ---- Memory ----


class Allocate(Result):
    pointer: int
    size: int
    kind: str
    owner: Handle | None
    rows: int = 1
    enqueued: bool = False
    pool: Handle | None = None
    device: Handle | None = None


class Free(Effect):
    pointer: int
    owner: Handle | None
    enqueued: bool = False


class Reveal(Result):
    """Memory that the program may use and does not own, of unknown size."""

    pointer: int


class Register(Result):
    """Plain host memory that devices can reach from now on."""

    pointer: int
    size: int


class Unregister(Result):
    pointer: int


class Box(Effect):
    """`width` bytes, in each of `height` rows of `depth` slices. A pitch of 0 leaves no gap."""

    parameter: str
    width: int = 0
    height: int = 1
    depth: int = 1
    offset: int = 0
    origin: Point = (0, 0, 0)
    row_pitch: int = 0
    slice_pitch: int = 0
    reads: bool = False
    writes: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.width and self.height and self.depth)

    def pitches(self) -> tuple[int, int]:
        row = self.row_pitch or self.width
        return row, self.slice_pitch or row * self.height

    def span(self) -> range:
        """From the first byte to the last. Python's integers do not wrap."""
        if self.height == 1 == self.depth and self.origin == (0, 0, 0) and self.width:
            return range(self.offset, self.offset + self.width)
        if self.is_empty:
            return range(0)
        (x, y, z), (row, slice) = self.origin, self.pitches()
        start = self.offset + x + y * row + z * slice
        return range(start, start + (self.depth - 1) * slice + (self.height - 1) * row + self.width)


class Access(Box):
    pointer: int = 0
    owner: Handle | None = None
    other_side: int = 0  # the other pointer of a copy
    host_side: bool = False  # plain host memory is expected here


class BufferAccess(Box):
    buffer: Handle = ("mem", 0)
    map_flags: Flags | None = None  # if it is mapped


class Size(Result):
    handle: Handle
    size: int
    flags: Flags = frozenset()
    host_pointer: int = 0
    part_of: Handle | None = None
    offset: int = 0


class Map(Result):
    buffer: Handle
    pointer: int
    size: int
    offset: int = 0
    flags: Flags = frozenset()


class Unmap(Effect):
    buffer: Handle
    pointer: int


class Pattern(Effect):
    """What a fill repeats."""

    size: int
    length: int
    offset: int = 0  # in a buffer


class MapVirtual(Result):
    pointer: int
    size: int
    flags: Flags = frozenset()


class ProtectVirtual(Result):
    pointer: int
    size: int
    flags: Flags


class UnmapVirtual(Result):
    pointer: int
    size: int


class ChangeVirtual(Effect):
    action: str  # map, protect, unmap or free
    pointer: int
    size: int
    owner: Handle | None


class ImageShape(Result):
    handle: Handle
    type: str
    width: int
    height: int
    depth: int
    layers: int
    mip_levels: int
    channel_order: str
    channel_type: str


class ImageAccess(Effect):
    image: Handle
    origin: Point
    region: Point
    owner: Handle | None
    parameter: str
    host: int = 0
    row_pitch: int = 0
    slice_pitch: int = 0
    writes: bool = False
