"""The protocol: all that the shim and the checker tell each other, apart from records.

This is its only declaration. shim/protocol_header.py generates the C side. A named tuple travels as
one word of 64 bits for each field, which C reads or writes as a struct.
"""

from array import array
from enum import Enum, IntEnum
from typing import NamedTuple

from msgspec import Struct

from urtrace.kernels.probes import Purpose
from urtrace.kernels.reasons import Reason
from urtrace.kernels.source.build import TargetDevice
from urtrace.trace.records import Signed

# A process's log is a file: a header, and then a ring of records.
HEADER_SIZE, RING_SIZE = 4096, 4 << 20
SEGMENT_SIZE = 32 << 10  # the checker reads the ring in parts of about this size
ONE_RECORD = 1 << 40  # `PUBLISHED` counts bytes below this bit, and records from it on

# The checker asks a thread for its stack with this signal, sent with this value.
SAMPLING_SIGNAL, SAMPLING_MARK = 32, 0x75727472
WATCHPOINTS = 4  # the number of the processor's hardware watchpoints


class LogHeader(IntEnum):
    """The words of a log's header. What each side writes most is on a cache line of its own."""

    PUBLISHED = 0
    ENDING = 1
    LOST = 2  # set by either side: no more records are to come, and the log is incomplete
    CALLS = 3
    # These two are counted before they are logged, so the checker knows when to look for them.
    REQUESTS = 4
    PROGRAM_CALLS = 5  # that make or build a program
    CONSUMED = 8  # the bytes that the checker has read
    VERDICT = 9  # the status to exit with, plus one
    ANSWERED = 10  # the bytes whose requests the checker has answered
    REPLY_FILES = 11  # how many replies it has written as files
    REPLY_LOST = 12
    SEGMENTS = 16  # for each segment of the ring, `PUBLISHED` as it was on entering it
    MAILBOX_TAKEN = 256  # the rest of the header holds one small reply, to save a file
    MAILBOX_SIZE = 257
    MAILBOX_DATA = 258


class EndedBy(IntEnum):
    EXIT = 1
    QUICK_EXIT = 2


class Topic(bytes, Enum):
    """What a `Request` record asks for. An empty reply means that there is nothing to do."""

    GUARD = b"guard"  # a `Refusal`, if the thread's call has an error
    ACCESS = b"access"  # a `Refusal`, if the thread's last access to protected memory is an error
    FAILURE = b"failure"  # a `Refusal`, if the call is to fail. The data are the test's --fail.
    HOLDINGS = b"holdings"  # `AddressRange`s in order. The data are a byte: 1 to search Python.
    KERNEL = b"kernel"  # an `InstrumentedKernel`, for a `KernelRequest`
    # The `ProtectionRequest`s since the last such reply. The data are a byte: 1 to end all ranges.
    PROTECTION = b"protection"
    SOURCE = b"source"  # a `QueryKernel`, for a `SourceRequest`, until no more is to be learnt
    BINARY = b"binary"  # nothing, for a `BinaryRequest`
    # The data of these two name a file, with the code for the thread's next KERNEL request.
    PTX = b"ptx"  # a byte, if the shim is to build the source again for the next
    PTX_WITH_LINES = b"ptx with lines"  # nothing
    PLAY = b"play"  # a `PlayedDevice`, for a `PlayRequest`


class Refusal(NamedTuple):
    result: Signed  # for the call to return. If it is 0, the call is still forwarded.


class Role(IntEnum):
    """What a range of addresses is, in the search for pointers to what was never released."""

    OWNER = 0  # a library whose variables are searched
    SYCL = 1
    FOREIGN = 2  # any other library
    MEMORY = 3
    HANDLE = 4
    IGNORED_HANDLE = 5  # it is not searched for, and the search does not go on through it


class AddressRange(NamedTuple):
    start: int
    end: int
    role: Role


class KernelRequest(NamedTuple):
    """It is followed by the addresses of the kernel's variables, once a reply has listed those."""

    subgroup_size: int  # that the driver gave the program's own kernel, or 0
    may_be_unoptimised: bool
    probe_table: int  # its address
    is_for_pocl: bool
    other_kernel: int  # 0 for the one that is launched, or the number of one that has variables
    purpose: Purpose
    # These two are for PTX.
    group_size: int  # that the kernel is to fit
    has_device_globals: bool  # its program does


class InstrumentedKernel(NamedTuple):
    reason: Reason  # why there is none
    variable_count: int = 0  # if it is not 0, only that many `ProgramVariable`s follow
    code: bytes = b""
    options: bytes = b""
    binary: bytes = b""  # of that code. If it is empty or is refused, the shim builds the code.
    traits: int = 0  # its `KernelTrait`s
    digest: int = 0  # of its code and its lines
    slots: bytes = b""  # its `PointerSlot`s
    deciding: bytes = b""  # for inline checks, its `ArgumentBytes`
    are_global: bytes = b""  # for each original parameter, 1 if it points to global memory
    lines: bytes = b""  # the source lines of each site, encoded for a record, end to end
    line_ends: bytes = b""  # where each of those ends, in 32 bits


class ProtectionKind(IntEnum):
    USM_PAGES = 0
    PLAIN_PAGES = 1
    WATCHPOINT = 2
    HANDLE_COMPLETE = 3  # the program knows that the event or the queue at `start` is complete


class ProtectionRequest(NamedTuple):
    kind: ProtectionKind
    start: int
    end: int
    writes: bool = False  # the command writes these bytes, so the host may not even read them
    value: Signed = 1  # for pages, 1 to protect and -1 to undo that; or a watchpoint's number


class SourceRequest(Struct, array_like=True):
    program: int
    device: int
    driver: bytes
    environment: int  # a hash of the process's variables
    folder: bytes
    options: bytes
    target: TargetDevice
    file: bytes  # holds the source, and then each embedded header's name and text
    asked_with: bytes | None  # the options of the last `QueryKernel`
    answer: bytes  # what that kernel wrote
    sub_group_size: int  # that is played, or 0


class BinaryRequest(Struct, array_like=True):
    """The program has been given a binary of this program, or has made this program of one."""

    program: int
    device: int
    file: bytes  # holds the binary
    is_saved: bool
    is_first: bool  # of those that the program is made of
    driver: bytes  # its library, if it may have a compiler for OpenCL C beside it


class QueryKernel(NamedTuple):
    """A tiny kernel that writes out what the driver's compiler defines. With no source, nothing
    is left to learn, and the options are to be added to the program's build."""

    options: bytes
    source: bytes


class PlayRequest(Struct, array_like=True):
    api: bytes
    answers: list[tuple[int, bytes]]  # that the CPU device gives, each after its query
    is_pocl: bool


class PlayedDevice(NamedTuple):
    """It is followed by `answer_count` `PlayedAnswer`s."""

    error: bytes  # why the device cannot be played. The rest is then empty.
    is_intel: bool = False
    sub_group_size: int = 0
    work_group_size: int = 0
    work_item_sizes: bytes = b""  # three words
    work_groups: bytes = b""  # three words, or none
    prelude: bytes = b""
    options: bytes = b""
    answer_count: int = 0


class PlayedAnswer(NamedTuple):
    query: int
    is_for_adapter: bool  # it then comes before the answer that other callers get
    value: bytes


def packed(*rows: tuple[int | bytes, ...]) -> bytes:
    """Bytes go after the rows, aligned and with a null. Their word has their offset and size."""
    words, tail, start = array("Q"), bytearray(), 8 * sum(map(len, rows))
    for row in rows:
        for value in row:
            if isinstance(value, bytes):
                words.append(start + len(tail) | len(value) << 32)
                tail += value + bytes(8 - len(value) % 8)
            else:
                words.append(value % (1 << 64))
    return words.tobytes() + tail
