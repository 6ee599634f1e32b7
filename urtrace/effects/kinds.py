"""The kinds of effect. A call has one at most, which may hold others as its parts.

An effect begins when its call is entered, and is committed or aborted when the call returns. Its
outputs are filled in then. A `Result` exists only once its call has succeeded.

The overlay names these classes and their fields. Two fields fill themselves: `owner` is the handle
that gives the call its context, and `parameter` is the name of the effect's first operand.
"""

from collections.abc import Sequence
from typing import Literal, Self

from msgspec import Struct

from urtrace.api.overlay import HandleType, Ownership
from urtrace.geometry.regions import Region
from urtrace.kernels.given_code import CodeForm

Handle = tuple[HandleType, int]  # what it is, such as "queue", and its value
Handles = Sequence[Handle]
Parts = Sequence["Effect | None"]
Point = tuple[int, int, int]
Flags = frozenset[Literal["read-write", "read-only", "write-only"]]
MapFlags = frozenset[Literal["read", "write", "discard"]]
ArgumentKind = Literal["value", "pointer", "memory", "local", "sampler", "untyped", "unknown"]
MemoryKind = Literal["host", "device", "shared", "shared virtual", "virtual"]
# fmt: off
Role = Literal[
    "command", "copy", "fill", "kernel", "map", "unmap", "allocation", "free", "marker", "barrier",
    "replay", "image copy", "native command", "user event",
]
Declarable = Literal[
    "svm pointers", "usm pointers", "buffer pointers", "host", "device", "shared", "any", "system",
]
Query = Literal[
    "backend", "device type", "max group size", "max item sizes", "required group size",
    "system memory access", "peer access", "part alignment", "max groups", "local memory",
    "constant memory", "constant arguments", "argument bytes", "extensions", "double support",
]
# fmt: on


class Effect(Struct, gc=False):
    def parts(self) -> Parts:
        return ()


class Result(Effect):
    pass


# ---- Handles ----


class HandleUse(Effect):
    handle: Handle
    parameter: str

    @property
    def use(self) -> Self:
        return self


class Retain(HandleUse):
    pass


class Release(HandleUse):
    pass


class Create(Result):
    """A call returns a handle. It may return several, beside its effect."""

    handle: Handle
    ownership: Ownership
    owner: Handle | None


class StartRuntime(Result):
    pass


class StopRuntime(Effect):
    pass


class Answer(Result):
    """What the program was told of a limit or a capability."""

    handle: Handle
    query: Query
    decoded: Sequence[int | Literal["gpu", "other"] | str]  # a backend is given by its API's name
    about: Handle | None = None  # a second object that the query named


class Peer(Result):
    device: Handle
    peer: Handle
    is_enabled: bool


class Setting(Struct, gc=False):
    name: str
    value: str
    is_valid: bool
    repeats: bool


class NewSampler(Effect):
    settings: Sequence[Setting]
    is_normalized: bool = True


class Import(Result):
    handle: Handle
    native: int
    is_owned: bool = False
    program: Handle | None = None  # of a kernel


class Export(Result):
    handle: Handle
    native: int


# ---- Memory ----


class Allocate(Result):
    pointer: int
    size: int
    kind: MemoryKind
    owner: Handle | None
    rows: int = 1
    pool: Handle | None = None
    device: Handle | None = None
    is_plain: bool = False  # the shim may pad it, and quarantine it when it is freed
    needs_map: bool = False  # before the host may touch it
    needs_declaring: bool = True  # before a kernel may use it, unless it is an argument


class Free(Effect):
    pointer: int
    owner: Handle | None
    is_plain: bool = False
    waits: bool = False  # for the commands that use the memory


class FreeEach(Effect):
    owner: Handle | None
    pointers: Sequence[int] = ()
    function: int = 0  # a callback of the program, which frees them


class CutPiece(Result):
    """The program's own allocator hands out a part of an allocation."""

    pointer: int
    size: int = 0


class FreePiece(Effect):
    pointer: int


class DescribeAllocation(Effect):
    """A query whose answer must show neither padding nor quarantined memory."""

    pointer: int
    asks_size: bool
    asks_device: bool = False
    answer: bytes = b""


class Reveal(Result):
    """Memory that the program may use and does not own, of unknown size."""

    pointer: int


class Register(Result):
    """Plain host memory that devices can use from now on."""

    pointer: int
    size: int


class Unregister(Result):
    pointer: int


class Box(Effect):
    """`width` bytes, in each of `height` rows of `depth` slices. A pitch of 0 leaves no gap.

    These are a call's operands as it gave them, which messages quote and rules may read. Bytes are
    compared as a `Region`, which is made only when needed.
    """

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

    def pitches(self) -> tuple[int, int]:
        row = self.row_pitch or self.width
        return row, self.slice_pitch or row * self.height

    def span(self) -> range:
        """From the first byte to the last. Python's integers do not wrap."""
        if not (self.width and self.height and self.depth):
            return range(0)
        (x, y, z), (row, slice) = self.origin, self.pitches()
        start = self.offset + x + y * row + z * slice
        return range(start, start + (self.depth - 1) * slice + (self.height - 1) * row + self.width)

    def region_at(self, base: int) -> Region:
        span = self.span()
        start, end = base + span.start, base + span.stop
        if self.height == self.depth == 1 or end - start <= self.width * self.height * self.depth:
            return Region(start, end)
        row, slice = self.pitches()
        return Region(start, end, self.width, row, self.height, slice if self.depth > 1 else 0)


class Access(Box):
    pointer: int = 0
    owner: Handle | None = None
    other_side: int = 0  # the other pointer of a copy
    host_side: bool = False  # plain host memory is expected here


class BufferAccess(Box):
    buffer: Handle | None = None
    is_mapped: bool = False  # it is mapped with its contents


class VariableAccess(Box):
    """To a program-scope variable."""

    program: Handle | None = None
    name: bytes = b""
    owner: Handle | None = None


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
    buffer: Handle | None = None  # the other side of a copy, in place of host memory
    offset: int = 0


class Handover(Effect):
    """Whole buffers or images pass between the API and another user, who may write them."""

    objects: Handles = ()


class Accessing(Effect):
    accesses: Sequence[Access | BufferAccess | VariableAccess | ImageAccess | Handover] = ()

    def parts(self) -> Parts:
        return self.accesses


class NewBuffer(Accessing):
    handle: Handle | None = None
    size: int | None = None
    flags: Flags = frozenset()
    host_pointer: int = 0
    keeps_host_memory: bool = False
    copies_host_memory: bool = False
    part_of: Handle | None = None
    offset: int = 0
    is_shared: bool = False  # another process may write it
    is_coherent: bool = False  # devices use the host memory itself, so the host needs no map
    is_external: bool = False  # the host pointer only names memory, as by a file descriptor


class NewContext(Result):
    context: Handle
    devices: Handles = ()
    device_type: object = None  # if the call gives a type in place of devices


class NewImage(Result):
    handle: Handle
    width: int
    height: int
    depth: int = 1
    layers: int = 1
    mip_levels: int = 0
    type: Literal["1d", "1d array", "2d", "2d array", "3d", "other"] = "other"
    channels: int = 1
    channel_bytes: int = 0
    is_packed: bool = False  # all channels share those bytes
    host_pointer: int = 0
    part_of: Handle | None = None  # the buffer or the image whose memory it shows
    row_pitch: int = 0
    imported: Import | None = None

    def parts(self) -> Parts:
        return [self.imported]


class SetDestructor(Result):
    """A callback is set, to run once the buffer is released and no command uses it."""

    buffer: Handle


class Map(Result):
    pointer: int
    buffer: Handle | None = None  # None for SVM, which is mapped where it is
    size: int = 0  # 0 for an image
    offset: int = 0
    flags: MapFlags = frozenset()


class Unmap(Effect):
    pointer: int
    buffer: Handle | None = None
    closes_view: bool = False  # the host must leave the mapping's memory alone from then on


class Pattern(Effect):
    """What a fill repeats."""

    size: int
    length: int
    offset: int = 0  # in a buffer


class ChangeVirtual(Accessing):
    change: Literal["map", "protect", "unmap", "free"] = "map"
    pointer: int = 0
    size: int = 0
    owner: Handle | None = None
    flags: Flags = frozenset()
    free: Free | None = None

    def parts(self) -> Parts:
        return *self.accesses, self.free


# ---- Kernels ----


class NewProgram(Result):
    """A program is made of the code that the shim has just recorded."""

    program: Handle
    form: CodeForm = "spirv"
    code: object = None  # its address, or one for each device
    size: object = None


class ConstantValue(Struct, gc=False):
    id: int
    value: bytes = b""  # empty if it could not be read


class Specialize(Result):
    """Specialization constants get values: a kernel's at once, a program's at its next build."""

    handle: Handle
    constants: Sequence[ConstantValue] = ()


class Build(Result):
    program: Handle
    options: bytes = b""
    devices: Handles = ()  # if not all of its context's


class Link(Result):
    inputs: Handles = ()
    devices: Handles = ()
    program: Handle | None = None  # None if the inputs are linked to each other


class NewKernel(Result):
    kernel: Handle
    name: bytes
    program: Handle | None = None


class NewKernels(Result):
    """Kernels are made, with the names that the shim has just recorded."""

    program: Handle
    kernels: Handles = ()


class CloneKernel(Result):
    kernel: Handle
    original: Handle


class Argument(Effect):
    index: int
    kind: ArgumentKind = "unknown"
    size: int = 0
    value: bytes = b""
    pointer: int = 0
    handle: Handle | None = None
    flags: Flags = frozenset()  # how a memory object is accessed


class SetArgument(Argument):
    kernel: Handle | None = None


class Declare(Result):
    """A kernel is told what memory it may use, beyond what its arguments point to."""

    kernel: Handle
    what: Declarable
    size: int = 0
    value: bytes = b""  # the pointers, or else a bool. A long list is cut short.
    is_lasting: bool = False  # once true, it cannot be made false


class Launch(Effect):
    kernel: Handle
    owner: Handle | None
    sizes: Sequence[int] = ()
    group: Sequence[int] = ()
    origin: Sequence[int] = ()
    arguments: Sequence[Argument] = ()  # beside those that are set on the kernel


# ---- Command buffers and graphs, which are both called graphs here ----


class NewGraph(Result):
    graph: Handle
    is_in_order: bool = False
    queue: Handle | None = None  # it has this queue's order, and by default runs there


class Finalize(Effect):
    graph: Handle


class BeginCapture(Result):
    queue: Handle
    graph: Handle | None = None


class EndCapture(Result):
    queue: Handle
    graph: Handle


class Instantiate(Result):
    graph: Handle
    executable: Handle
    queue: Handle | None = None  # where it runs by default, if not where the graph does


class Replay(Effect):
    graph: Handle


class Rewire(Result):
    """A recorded command, or any of a graph, is changed in ways that are not followed."""

    handle: Handle


class UpdateLaunches(Effect):
    owner: Handle | None
    commands: Handles = ()
    pointers: Sequence[Argument] = ()


# ---- Commands ----


class NewQueue(Result):
    queue: Handle
    device: Handle | None = None
    is_out_of_order: bool = False
    needs_flush: bool = False  # before another queue may wait for its commands


class Flush(Effect):
    queue: Handle


class NewUserEvent(Result):
    """An event that the host is to complete."""

    event: Handle


class CompleteUserEvent(Effect):
    event: Handle
    status: int  # below 0, the commands that wait for it are cancelled


class Submit(Accessing):
    """A command. The last three fields are outputs, by which later calls refer to it."""

    role: Role = "command"
    action: Launch | Replay | Pattern | Allocate | Free | FreeEach | Map | Unmap | None = None
    queue: Handle | None = None
    graph: Handle | None = None  # if the command is recorded into one
    events: Handles = ()
    sync_points: Sequence[int] = ()
    is_blocking: bool = False
    event: Handle | None = None
    sync_point: int | None = None
    handle: Handle | None = None

    def parts(self) -> Parts:
        return *self.accesses, self.action


class Wait(Effect):
    """The host waits for events, a queue or a device, or queries whether they are complete."""

    events: Handles = ()
    queue: Handle | None = None
    device: Handle | None = None
    is_over: bool | None = None  # a query's answer


class Poll(Result):
    event: Handle
    is_over: bool


class SetCallback(Effect):
    """The runtime may hand the event to the function, even after the program's last release."""

    event: Handle
    function: int = 0
    status: int = 0
    is_for_end: bool = False
