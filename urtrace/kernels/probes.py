"""Probes: the shim's functions that an instrumented kernel calls, and what they can report.

A check inside kernels is declared here. The rewriter and the shim's C both take it from this file.
"""

import re
from enum import Enum, IntEnum, IntFlag, unique
from typing import NamedTuple

MAX_LINES = 1 << 14  # a kernel's source lines and variables' names are numbered below this
SITE_SIZE_SHIFT = 32  # a site is one word: an access's size, its `SiteFlag`s, and its line's number
SITE_ALIGNMENT_SHIFT = 24  # a site has here the bits of the address that must be 0, up to 8 of them
SHAPE_BITS = 20  # a work-group's shape is one word, with this many bits for its size on each axis
STRIDE_SHIFT = 48  # the address of a sampled launch has here the stride between its chosen groups
PRIVATE_ORIGIN = 1  # the origin of a pointer to the kernel's private or constant memory
VARIABLE_ORIGIN = 0x2A5E_7C01 << 32  # plus its id, that of a private variable that may be unset
TAINTED = 1 << 63  # a taint has this bit, and the line at which unwritten memory was read
TAINT_COMPUTED = 1 << 62  # the kernel has done arithmetic on that value
TAINT_PRIVATE = 1 << 61  # the value is that of a private variable
TAINT_UNDEFINED = 1 << 60  # the compiler has made an undefined value of that variable
# An undefined result's taint has these top bits, details, a `TaintCause`, and its line.
TAINT_RESULT = TAINTED | TAINT_COMPUTED | 0x5B << 52
TAINT_DETAILS_SHIFT, TAINT_CAUSE_SHIFT = 16, 14
LANE_BITS = 20  # the details of a missing lane are the number of lanes, and the lane in these bits
NO_ARGUMENT = -1
SPARE_BYTES = 128
SPACE_ARGUMENT_SHIFT, SPACE_NAME_SHIFT = 16, 32
SPACE_IS_AT_START = 1 << 9  # so it can be meant only for this memory, or what ends there
SPACE_IS_CERTAIN = 1 << 8  # the pointer cannot be meant for any other memory
_SITE = "struct item *item, uint64_t site"
_ACCESS = f"{_SITE}, uintptr_t address, uintptr_t origin"
_VARIABLE = "size_t size, uint64_t name"
_PIXEL = f"{_SITE}, uint64_t image, void *coordinates"


class GroupCopy(NamedTuple):
    """Its probe's operands, which are too many to be arguments. Steps count bytes."""

    target: int
    target_origin: int
    target_step: int
    source: int
    source_origin: int
    source_step: int
    elements: int
    event: int  # of an earlier copy, to share it; or 0


class BoundedLaunch(NamedTuple):
    """The last argument of a kernel with inline checks. The limits of each slot follow it."""

    sites: int  # the address at which the shim has the kernel's source lines
    caller: int  # the thread that has launched it, times four, plus the number of dimensions
    entered: int  # the time of that call
    spare: int  # the address of SPARE_BYTES, where a wrong access goes instead


class PointerLimits(NamedTuple):
    """The memory that a pointer may be used for."""

    start: int  # 0 if it starts where the argument points
    size: int
    space: int  # its `SpaceKind`, its argument's number plus one, and the number of its name


class PointerSlot(NamedTuple):
    """A pointer that a kernel is given, as an argument or at an offset inside one."""

    argument: int
    offset: int
    is_written: bool
    # The kernel may read it after a write, to decide an address. A dry run would miss that write.
    is_read_back: bool


class ArgumentBytes(NamedTuple):
    argument: int
    start: int
    end: int


@unique
class Probe(Enum):
    """Each is the C function `probe_NAME`, with this result and these parameters.

    Each parameter and the result is a word of 64 bits.
    An `origin` is the address that a pointer was derived from. It says which memory is meant.
    A `name` is the number of a variable's name, or 0.
    """

    # A work-item begins, and ends. It gets its item with `EntryFlag`s in the lowest bits.
    ENTER = (
        "struct item *(struct launch *launch, uint64_t group_number, uint64_t index, "
        "uint64_t count, uint64_t shape, uint64_t subgroup)"
    )
    LEAVE = "void (struct item *item)"
    # Where a pointer argument points, or where a local array is.
    DECLARE = f"void (struct item *item, int64_t argument, uintptr_t address, {_VARIABLE})"
    # Memory that may be reached through a pointer that has lost its origin.
    EXPOSE = "void (struct item *item, uintptr_t address, uintptr_t origin, size_t size)"
    # A pointer is stored or cast, and so loses its origin.
    LOSE = "void (struct item *item, uintptr_t pointer, uintptr_t origin)"
    # The lifetime begins of a private variable that may be read before it is set.
    PRIVATE = f"void (struct item *item, uintptr_t origin, uintptr_t address, {_VARIABLE})"
    # These three make the access in the kernel's place. A load returns the value's taint.
    LOAD = f"uint64_t ({_ACCESS}, void *value)"
    STORE = f"void ({_ACCESS}, const void *value, uint64_t taint)"
    COPY = f"void ({_ACCESS}, uintptr_t source, uintptr_t source_origin)"
    # These two return the address at which the kernel then makes the access itself. The second is
    # for an index into a private or a constant variable.
    ACCESS = f"uintptr_t ({_ACCESS}, uint64_t scope, uint64_t semantics)"
    INDEX = f"uintptr_t ({_SITE}, uintptr_t address, uintptr_t start, {_VARIABLE})"
    # A sub-group loads or stores a joint matrix. The site has the size of a row.
    MATRIX = f"void ({_ACCESS}, uint64_t rows, uint64_t pitch)"
    # A pointer is passed to code that has no probes.
    ESCAPE = "void (struct item *item, uintptr_t address, uintptr_t origin)"
    # This makes a group copy, whose site has the size of one element. It returns the copy's event.
    GROUP_COPY = f"uint64_t ({_SITE}, const struct group_copy *copy)"
    WAIT = "void (struct item *item, uint64_t count, const uint64_t *events)"
    # Which word the driver uses for an image or a sampler. Flags are `PixelFlag`s.
    IMAGE = "void (struct item *item, uint64_t bits, uint64_t argument)"
    CONSTANT_SAMPLER = "void (struct item *item, uint64_t bits, uint64_t flags)"
    # The site has the size of the coordinates. A read returns its taint, and moves coordinates that
    # are outside. A write returns whether the kernel may make it.
    READ_PIXEL = f"uint64_t ({_PIXEL}, uint64_t sampler, uint64_t flags)"
    WRITE_PIXEL = f"uint64_t ({_PIXEL}, uint64_t taint)"
    IMAGE_ESCAPE = "void (struct item *item, uint64_t image)"
    # A value decides a branch or an address, or goes into a result.
    USE = f"void ({_SITE}, uint64_t taint)"
    # A float, given as its bits, becomes an integer of this size. This returns the result's taint.
    CONVERT = (
        f"uint64_t ({_SITE}, uint64_t bits, uint64_t size, uint64_t is_signed, uint64_t rounding)"
    )
    # A factor of `mul24` or `mad24`.
    FACTOR = f"void ({_SITE}, uint64_t bits, uint64_t is_signed, uint64_t taint)"
    # Each work-item of the scope must reach these two, and with the same value for `uniform`.
    BARRIER = (
        f"void ({_SITE}, uint64_t scope, uint64_t uniform, uint64_t memory_scope, "
        "uint64_t semantics)"
    )
    GROUP_FUNCTION = f"void ({_SITE}, uint64_t scope, uint64_t uniform)"
    COLLECTIVE = "void (struct item *item, uint64_t scope)"  # one that some work-items may skip
    # A branch leads away from all of its function's barriers and group functions. The site is 0 if
    # the work-item goes the other way.
    BYPASS = f"void ({_SITE})"
    FENCE = "void (struct item *item, uint64_t scope, uint64_t semantics, uint64_t may_communicate)"
    # A loop repeats an atomic until another work-item has changed its memory.
    SPIN = f"void ({_SITE}, uintptr_t address, uint64_t takes_tickets)"

    # The inline checks of bounds call only these three. The first two give the start and the size
    # of the memory at a pointer that the kernel has loaded. `entered` is the time of the launch.
    START = "uintptr_t (uint64_t entered, uintptr_t address)"
    SIZE = "size_t (uint64_t entered, uintptr_t pointer)"
    # An access has failed its check. It is given parts of a `BoundedLaunch`, and the limits.
    OUTSIDE = (
        "uint64_t (uintptr_t sites, uint64_t caller, uint64_t entered, uintptr_t start, "
        "size_t size, uint64_t space, uint64_t site, uintptr_t address, uint64_t x, uint64_t y, "
        "uint64_t z)"
    )

    def __init__(self, signature: str) -> None:
        self.parameters: list[str] = re.findall(r"(\w+)[,)]", signature)


class ProgramVariable(NamedTuple):
    """A program-scope variable, whose address an instrumented kernel needs."""

    name: bytes  # that of a static one ends in "#" and a number, which make it unique
    size: int
    has_symbol: bool  # the driver may know it by that name
    may_move: bool  # only kernels use it, so memory of the shim's can take its place
    initial: bytes  # its first value if it may move, without the zeros at the end


class Purpose(IntEnum):
    """What a kernel is instrumented for."""

    DEEP = 0  # it has all probes, and runs in place of the program's own kernel
    SAMPLE = 1  # it has all probes, and must not change the results
    BOUNDS = 2  # it has only inline checks of bounds, and must not change the results either
    GPU = 3  # it has only those, calls no probe, and skips each wrong access


class KernelTrait(IntFlag):
    """What the shim must know of an instrumented kernel."""

    DRY = 1  # it makes a dry run, ahead of the program's own kernel
    UNOPTIMISED = 2  # it is built without the optimiser, or from the rewriter, it may be
    LONE = 4  # it has no barrier and no sub-group, so a sample may leave out any work-item
    LOOPS = 8
    MAY_WAIT = 16  # for another group, or for the host
    DEPENDS_ON_DATA = 32  # what it reads from global memory decides an address or a branch
    FOR_ONE_DEVICE = 64
    OPTIMISED = 128  # it must be built with the optimiser, though the program is not
    WRITES_ONLY_SLOTS = 256  # it writes global memory only through the pointers that it is given
    SUB_GROUPS = 512  # its results may depend on their size
    # The rest are for a GPU.
    PTX = 1024  # its code is no SPIR-V, and its work-items do not know the launch's offset
    LOOKS_UP = 2048  # it needs the table of addresses, whatever its arguments are
    HAS_OWN_ADDRESSES = 4096  # it may look up a pointer to memory that only the device knows of
    PARTLY_BOUNDED = 8192  # some of its accesses have no check


class EntryFlag(IntFlag):
    FIRST = 1  # of its group
    SKIPPED = 2  # it is not in the sample, and is to leave at once


class SiteFlag(IntFlag):
    READS = 0
    WRITES = 1 << 16
    ATOMIC = 1 << 17
    COMPUTES = 1 << 18  # what it reads goes only into arithmetic, as in an atomic add
    COMPARES = 1 << 19  # whether it writes depends on the old value, as in a compare-and-swap
    HOISTED = 1 << 20  # a branch that an optimiser may have moved ahead of the test that guards it
    CHOOSES = 1 << 21  # a branch that leads straight to no write of global memory
    FLOATS = 1 << 22  # a store of a float or a double, or of a vector of floats


class RaceTrait(IntFlag):
    """The first of a race's details. The values of its two stores may follow."""

    IN_ONE_GROUP = 1
    FLOATS = 2  # of the values
    BEHIND_ATOMIC = 4  # the later access follows an atomic read of the earlier side's write


class TaintCause(IntEnum):
    """Why a value is tainted."""

    UNWRITTEN = 0
    DIVISION = 1
    CONVERSION = 2
    LANE = 3


class PixelFlag(IntFlag):
    """How an image is read. Saved traces hold these numbers."""

    INTEGER_COORDINATES = 1 << 0
    INTEGER_VALUES = 1 << 1
    SAMPLED = 1 << 2  # the rest are the sampler's modes
    NORMALIZED = 1 << 3
    LINEAR = 1 << 4
    CLAMP_TO_EDGE = 1 << 5
    CLAMP = 1 << 6
    REPEAT = 1 << 7
    MIRRORED_REPEAT = 1 << 8


class FaultKind(IntEnum):
    """What a probe has found. Saved traces hold these numbers."""

    OUTSIDE = 0
    FREED = 1
    FOREIGN = 2  # the memory is mapped, but is no allocation that the shim knows
    WILD = 3  # the memory is not mapped at all
    UNWRITTEN = 4
    RACE = 5
    DIVERGENCE = 6  # some work-items of a group miss a barrier
    UNWAITED = 7  # a group copy's memory is used, or a work-item ends, before a wait for it
    OUTSIDE_IMAGE = 8
    SAMPLER = 9  # it does not fit the coordinates, or the type of the values
    FIRST_USE = 10  # of an allocation by a launch. It is a fault if that was not declared to it.
    NO_ACCESS = 11  # virtual memory that is not mapped, or not for this access
    MISALIGNED = 12
    DIVISION_BY_ZERO = 13
    WIDE_FACTOR = 14  # of `mul24` or `mad24`
    CONVERSION = 15  # of a float to an integer that cannot hold it
    MISSING_LANE = 16  # a shuffle or a broadcast takes its value from no work-item
    SKIPPED_FUNCTION = 17  # some work-items miss a group function
    NOT_UNIFORM = 18  # they give a group function different arguments
    NARROW_SCOPE = 19  # a race that a wider scope of atomics or fences would prevent
    SPIN_WAIT = 20


class SpaceKind(IntEnum):
    """The kind of memory in which a probe has found a fault."""

    NONE = 0
    USM = 1
    FREED_USM = 2
    BUFFER = 3
    LOCAL = 4
    VARIABLE = 5  # a private or a constant one
    IMAGE = 6  # its addresses and its size count pixels
    PROGRAM_VARIABLE = 7
    PIECE = 8  # of USM, live or freed
