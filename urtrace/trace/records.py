"""Records: the entries of a process's log. docs/contributing/trace-format.md describes each.

This is their only declaration. shim/protocol_header.py generates the C that writes them.
"""

import os
from enum import IntEnum
from typing import Annotated, Any

from msgspec import Struct

from urtrace.kernels.given_code import GivenCode
from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import FaultKind, PixelFlag, SpaceKind
from urtrace.kernels.reasons import Reason
from urtrace.kernels.source.build import Dialect, TargetDevice

Signed = Annotated[int, "signed"]  # in C, any other number is unsigned
VariableName = Annotated[str, "encoded"]  # the checker has encoded it for the shim
Late = Annotated[int, "late"]  # the shim works it out after it has written the fields before it
Duration = Annotated[int, "duration"]  # the shim gives most one width, so that passes have one size


class _Record(Struct, array_like=True, gc=False):
    pass


class UnderCtest(_Record):
    """The nearest ctest among a process's ancestors, and the command of the test it runs."""

    program: bytes
    folder: bytes
    command: list[bytes]


class Process(_Record, tag=0):
    pid: int
    program: bytes
    model: bytes
    forked: bool
    rank: int | None = None  # in an MPI job
    has_red_zones: bool = False
    is_only_recorded: bool = False
    is_clone: bool = False  # it was forked, and has run no program since
    deep_checks: int = 0  # each `DeepCheck` that was on
    command: list[bytes] = []
    ctest: UnderCtest | None = None
    folder: bytes = b""  # the working directory
    is_sampled: bool = False  # those checks had a budget, as they do by default
    started: int = 0  # in nanoseconds since 1970. The checker fills it in.


class Enter(_Record, tag=1):
    thread: int
    function: int
    stack: int
    arguments: list[Any]
    time: Late


class Exit(_Record, tag=2):
    thread: int
    duration: Duration
    result: Signed | None  # None when an exception passed through the call
    outputs: list[Any]


class PythonFrame(_Record):
    file_width: int  # bytes per character, as CPython stores the text
    file: bytes
    name_width: int
    name: bytes
    line: Signed


class Stack(_Record, tag=3):
    number: int
    addresses: list[int]
    python: list[PythonFrame]


class Module(_Record, tag=4, eq=False):
    path: bytes
    bias: int
    start: int
    end: int
    size: int
    mtime: Signed

    def is_unchanged(self) -> bool:
        """Whether its file is still the one that the process loaded."""
        if not os.path.isfile(self.path):
            return False
        status = os.stat(self.path)
        return (status.st_size, int(status.st_mtime)) == (self.size, self.mtime)


class Quarantined(_Record, tag=5):
    """The shim has delayed this free, so that nothing else can take the address."""

    address: int


class Evicted(_Record, tag=6):
    """A quarantined block has really been freed."""

    address: int


class Unmapped(_Record, tag=7):
    """The next call names this address, at which the host has no memory."""

    address: int


class Ending(_Record, tag=8):
    """The process is in its last exit handler."""

    stack: int


class Test(_Record, tag=9):
    """The calls from here on belong to this test, or to none if the name is empty."""

    name: bytes
    ignores: bytes = b""  # the rules that may fire in it, with commas between


class DeviceTimes(_Record, tag=10):
    """When the device ran the command of an earlier call, on the host's clock."""

    thread: int
    entered: int  # the time of that call's ENTER
    start: int
    end: int


class Code(_Record, tag=11):
    """A part of the SPIR-V, the source or the binary of the program that is being created."""

    program: int
    data: bytes


class Notified(_Record, tag=12):
    """A completion callback is about to run."""

    event: int


class HostChange(IntEnum):
    REWRITTEN = 0
    UNMAPPED = 1
    RETURNED = 2  # it was on the stack of a function that has returned
    UNWATCHED = 3  # the shim has stopped checking it


class Changed(_Record, tag=13):
    """Host memory that an earlier call handed to a copy has changed."""

    thread: int
    entered: int  # the time of that call's ENTER
    how: HostChange


class Explained(_Record, tag=14):
    """Why the thread's call failed: an adapter's last error, or a build log if `adapter` is 0."""

    thread: int
    adapter: int
    code: Signed
    text: bytes


class Overrun(_Record, tag=15):
    """These bytes of an allocation's red zone have been written."""

    address: int
    start: int
    end: int


class Guarded(_Record, tag=16):
    """The shim refuses the thread's call."""

    thread: int


class CalledBack(_Record, tag=17):
    """A callback of this event has returned."""

    event: int


class Skipped(_Record, tag=18):
    """The shim has skipped a check."""

    kind: bytes  # a key of the report's `unchecked`


class Request(_Record, tag=19):
    """This thread waits for the checker's reply."""

    thread: int
    number: int = 0  # counts the process's requests
    topic: bytes = b""
    data: bytes = b""
    has_mailbox: bool = False  # a small reply may be left in the log's header


class Owned(_Record, tag=20):
    """The program's variables still lead to this handle or allocation."""

    address: int  # 0 where the search for such pointers has given up
    is_doubtful: bool = False  # one of the pointers that lead there may be stale


class ProbedSpace(_Record):
    kind: SpaceKind
    argument: Signed  # NO_ARGUMENT if the kernel was not given it as an argument
    start: int
    size: int
    name: VariableName = ""  # of a local, private or constant variable


class ProbedAccess(_Record):
    item: list[int]  # its global id
    lines: Lines
    address: int
    size: int
    writes: bool
    is_atomic: bool


class ProbedPixel(_Record):
    coordinates: list[int]  # of the nearest pixel, as words: a negative one has wrapped around
    flags: PixelFlag


class Faulted(_Record, tag=21):
    """A probe has seen something wrong in the kernel that an earlier call launched."""

    thread: int
    entered: int  # the time of that call's ENTER
    kind: FaultKind
    space: ProbedSpace
    access: ProbedAccess
    other: ProbedAccess | None  # the earlier side of a race, or the use of an unwritten value
    pixel: ProbedPixel | None = None
    details: list[int] = []  # docs/contributing/trace-format.md has them, for each kind


class TouchedRegion(_Record):
    """Rows of bytes in this argument's buffer, or else in the allocation at `start`.

    It is the form in which traces hold a `Region`, and must stay as it is when that changes.
    """

    argument: Signed
    start: int
    offset: int
    width: int
    pitch: int
    rows: int
    writes: bool
    is_atomic: bool
    lines: Lines  # of the access to its first byte


class Touched(_Record, tag=22):
    """The bytes that a launch has used. It is the last record of its probes."""

    thread: int
    entered: int
    regions: list[TouchedRegion]
    is_whole: bool  # the launch has used no other bytes
    reason: Reason = Reason.NONE  # why it ran without instrumentation. Format 2 does not have it.


class Located(_Record, tag=39):
    """A program-scope variable of the kernel that this call launches is at this address."""

    thread: int
    entered: int
    name: bytes
    start: int
    size: int


class InstrumentedInGraph(_Record, tag=40):
    """This call has recorded an instrumented kernel in a graph. Each run of that kernel makes the
    records of a launch, which name this call."""

    thread: int
    entered: int


class Unwritten(_Record, tag=23):
    """A copy is about to read from this allocation, which is still all poison."""

    address: int


class Synchronized(_Record, tag=24):
    """The shim has waited for the thread's last command, but the program has not."""

    thread: int


class Actor(IntEnum):
    """Whose code a thread is running."""

    PROGRAM = 0
    LIBRARY = 1  # one that does a device's work on the host, such as oneMKL
    RUNTIME = 2  # SYCL's
    DEVICE = 3  # a driver's, an adapter's or a kernel's
    SYSTEM = 4  # such as the C library's. A record names the caller of such code instead.


class HostUse(IntEnum):
    READS = 0
    WRITES = 1
    FREES = 2


class Trapped(_Record, tag=25):
    """The host has touched protected memory."""

    thread: int  # 0 if it has made no call
    stack: int
    address: int
    size: int  # 1 where only the first byte is known
    use: HostUse
    actor: Actor


class Outgrown(_Record, tag=26):
    """A copy is larger than the block of the heap that is its source or its destination."""

    thread: int
    entered: int
    address: int
    room: int


class Signalled(_Record, tag=27):
    """A thread has got a signal that is fatal unless the program handles it."""

    thread: int
    stack: int
    number: int
    code: Signed  # Linux's si_code, which is 0 or less if the signal was sent.
    address: int
    actor: Actor
    is_handled: bool


class Sampled(_Record, tag=28):
    """The stack of a thread that the checker suspects of hanging."""

    thread: int
    stack: int
    task: int  # Linux's id for the thread
    calls: int  # how many it has made
    actor: Actor


class Waiter(_Record):
    thread: int
    stack: int
    seconds: float


class Stalled(_Record, tag=29):
    """The checker's own record of a hang."""

    waiters: list[Waiter]  # in a call, or inside SYCL
    others: list[Waiter]  # those that wait in the program's own code
    is_interrupted: bool


class Compiling(_Record, tag=30):
    """The checker's own record of how the driver will compile a source that it is to build."""

    program: int
    options: bytes
    time: int  # 0 since format 3
    folder: bytes  # the working directory
    targets: list[TargetDevice]  # one since format 3
    device: int = 0  # format 2 has one record for all the devices of a build
    dialect: Dialect | None = None
    spirv: bytes | None = None  # as in a `SourceBuild`


class KernelNamed(_Record, tag=31):
    """The name of a kernel that the call has made."""

    kernel: int
    name: bytes


class Destroyed(_Record, tag=32):
    """A memory object's destructor is about to run."""

    buffer: int


class Layered(_Record, tag=33):
    """This new context wraps one of another API, whose calls the shim sees too."""

    context: int


class UnknownFunction(_Record, tag=34):
    """The program has fetched a function that the shim does not record."""

    name: bytes


class Constants(_Record, tag=35):
    """The bytes that this new buffer was given, which may be SYCL's specialization constants."""

    buffer: int
    data: bytes


class Forced(_Record, tag=36):
    """The thread's call is to fail, because the user has asked for that."""

    thread: int


class Digested(_Record, tag=37):
    """A hash of the host memory that the thread's copy is to read."""

    thread: int
    digest: int


class Built(_Record, tag=38):
    """A build's callback is about to run, perhaps before the build's call has returned."""

    thread: int
    entered: int  # the time of that call's ENTER
    program: int


class Discarded(_Record, tag=42):
    """The thread's command discards contents of this memory, which the shim then poisons."""

    thread: int
    memory: int  # a buffer's handle, or an address
    is_buffer: bool


class Origin(_Record, tag=41):
    """The checker's own record of what a binary was built from, as a program is made of it."""

    program: int
    device: int
    # Each with its specialization constants. If there are none, the `Code` record says it all.
    modules: list[tuple[GivenCode, dict[int, bytes]]]
    options: bytes | None  # None if only the binary itself is known, and not how it was built


class Played(_Record, tag=43):
    """The checker's own record of the GPU that the CPU device plays in this process."""

    name: bytes  # that the user gave it by
    gpu: bytes  # the keys of its file, as JSON. Empty if only the size of sub-groups is played.
    whole_sub_groups: int = 0  # their size, if the driver cannot run one that is not full


class LaunchProbed(_Record, tag=44):
    """The launch that the thread is making is sampled, so a `Touched` will follow."""

    thread: int
    is_whole: bool  # all its work-items are in the sample


class LaunchUnchecked(_Record, tag=45):
    """Where launches are sampled, the one that the thread is making has its bounds unchecked."""

    thread: int
    reason: Reason


class LaunchBounded(_Record, tag=46):
    """The launch that the thread is making has inline bounds, so a `Faulted` may follow."""

    thread: int


class BoundedOnGpu(_Record, tag=47):
    """A launch has inline bounds in place of probes. A `Faulted` may follow, but no `Touched`."""

    thread: int
    entered: int


Record = (
    Process
    | Enter
    | Exit
    | Stack
    | Module
    | Quarantined
    | Evicted
    | Unmapped
    | Ending
    | Test
    | DeviceTimes
    | Code
    | Notified
    | Changed
    | Explained
    | Overrun
    | Guarded
    | CalledBack
    | Skipped
    | Request
    | Owned
    | Faulted
    | Touched
    | Located
    | InstrumentedInGraph
    | Unwritten
    | Synchronized
    | Trapped
    | Outgrown
    | Signalled
    | Sampled
    | Stalled
    | Compiling
    | KernelNamed
    | Destroyed
    | Layered
    | UnknownFunction
    | Constants
    | Forced
    | Digested
    | Built
    | Origin
    | Discarded
    | Played
    | LaunchProbed
    | LaunchUnchecked
    | LaunchBounded
    | BoundedOnGpu
)
