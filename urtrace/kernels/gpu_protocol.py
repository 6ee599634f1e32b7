"""The GPU protocol: all that the shim and a kernel with inline checks on a GPU tell each other.

Such a kernel cannot call the shim. So they share a mailbox, in host memory that the device can
reach. It holds a `MailboxHead`, then GPU_FAULTS `GpuFault`s, and then tables of `AddressRow`s.

An access that fails the test of its pointer's limits is judged on the device, in these steps:

1. If the limits have SPACE_IS_CERTAIN, the access is wrong.
2. Otherwise its address is looked up. It is right if it fits into what is found there, and the
   pointer may be meant for that: either the pointer has no room at all, or what is found has a size
   and the pointer is not at the start of other memory. The end of one allocation may be the start
   of the next, so that one does not count as other memory.
3. A wrong access is reported, once for each line and launch.
4. It is skipped, unless its row has SPACE_MAY_BE_REACHED, or the table is out of date and the row
   lacks SPACE_IS_NEVER_VALID.

rewrite/gpu_judge.py writes those steps in SPIR-V, and ptx/rewrite/judge.py in PTX.
"""

from typing import NamedTuple

GPU_FAULTS = 512
FAULT_STRIDE = 61  # a fault's place is its launch's serial times this, plus its line's number
TABLE_ROWS_SHIFT = 32
NO_LIMIT = (1 << 64) - 1  # the size of memory of which nothing is known. Its start is 1.
SPACE_MAY_BE_REACHED = 1 << 10  # a correct program may use it, though that is to be reported
SPACE_IS_NEVER_VALID = 1 << 11  # no later allocation can be there either
SPACE_IS_HOST = 1 << 12  # plain host memory
SPACE_IS_PIECE = 1 << 13  # of an allocation, as an allocator has announced it


class GpuLaunch(NamedTuple):
    """The last argument of the kernel. The `PointerLimits` of each slot follow it."""

    mailbox: int
    table: int  # its offset in the mailbox, and from TABLE_ROWS_SHIFT on the number of its rows
    serial: int  # launches are numbered from 1


class MailboxHead(NamedTuple):
    has_faults: int
    has_lost_faults: int  # one has found its place taken
    out_of_date: int  # memory has been allocated since the launches up to this serial


class AddressRow(NamedTuple):
    """A table's rows are in order, and cover all addresses."""

    first: int
    # The `PointerLimits` of a pointer into it. Memory that may not be used has no size.
    start: int
    size: int
    space: int


class GpuFault(NamedTuple):
    """One work-item writes it with plain stores, since atomics on host memory are very slow."""

    site: int
    address: int
    start: int  # these three are the pointer's limits
    size: int
    space: int
    landed_start: int  # these two are of the address's row, or 0
    landed_space: int
    is_out_of_date: int
    x: int
    y: int
    z: int
    serial: int  # it is written last, and is 0 while the place is free


def offset_in(struct: type[tuple[int, ...]], field: str) -> int:
    return 8 * list(struct.__annotations__).index(field)


def size_of(struct: type[tuple[int, ...]]) -> int:
    return 8 * len(struct.__annotations__)
