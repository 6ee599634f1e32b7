"""Two work-items of one launch touch the same bytes with no order, and one of them writes.

It needs a CPU device. A barrier orders the work-items of one group, and only in the memory that it
fences. Atomics, stores of the same value, and accesses ordered by release and acquire are not
reported. The finding does not depend on the order in which the work-items ran. For two
stores it gives both values.

Bad:

    tile[me] = in[i];
    out[i] = tile[size - 1 - me];

Good:

    tile[me] = in[i];
    sycl::group_barrier(it.get_group());
    out[i] = tile[size - 1 - me];
"""

import struct
from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind, RaceTrait, SpaceKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import race_problem

rule = Rule("work-item-race", Severity.ERROR, __doc__)

_BEHIND_ATOMIC = (
    "An atomic tells one side that the other is done, but a relaxed atomic orders no other memory. "
    "Write it with memory_order release, and read it with acquire."
)
_IN_ONE_GROUP = "Both are in one work-group. Put a barrier that fences {} memory between the two"
_ACROSS_GROUPS = (
    "No barrier orders two work-groups. Make both atomic, give each work-item bytes of its own, "
    "or split the kernel in two."
)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    if fault.seen.kind is not FaultKind.RACE:
        return
    traits, *stored = fault.seen.details or [0]  # format 2 has no details
    values = [_value(each, stored[0], RaceTrait(traits)) for each in stored[1:]] or ["", ""]
    yield race_problem(fault, " with nothing to order them", _cure(fault, traits), values)


def _value(bits: int, size: int, traits: RaceTrait) -> str:
    data = bits.to_bytes(8, "little")[:size]
    if RaceTrait.FLOATS in traits and size in (4, 8):
        return f"{struct.unpack('f' if size == 4 else 'd', data)[0]:.{9 if size == 4 else 17}g}"
    number = int.from_bytes(data, "little", signed=size >= 4)
    return str(number) if abs(number) < 1 << 24 else f"{bits:#x}"


def _cure(fault: KernelFault, traits: int) -> str:
    seen = fault.seen
    if traits & RaceTrait.BEHIND_ATOMIC:
        return _BEHIND_ATOMIC
    is_local = seen.space.kind is SpaceKind.LOCAL
    if not (is_local or traits & RaceTrait.IN_ONE_GROUP):
        return _ACROSS_GROUPS
    barrier = _IN_ONE_GROUP.format("local" if is_local else "global")
    if not (seen.other and seen.other.writes and seen.access.writes):
        return f"{barrier}."
    if seen.other.lines == seen.access.lines:
        return "Give each work-item bytes of its own, let only one store, or use an atomic."
    return f"{barrier}, or let only one of them store."
