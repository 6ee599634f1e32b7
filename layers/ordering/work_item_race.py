"""Two work-items of one launch touch the same bytes with no order, and one of them writes.

It needs a CPU device. A barrier orders the work-items of one group, and only in the memory that it
fences. Atomics, stores of the same value, and accesses ordered by release and acquire are not
reported. The finding does not depend on the order in which the work-items ran.

Bad:

    tile[me] = in[i];
    out[i] = tile[size - 1 - me];

Good:

    tile[me] = in[i];
    sycl::group_barrier(it.get_group());
    out[i] = tile[size - 1 - me];
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind, SpaceKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import race_problem

rule = Rule("work-item-race", Severity.ERROR, __doc__)

_IN_LOCAL = "Put a barrier that fences local memory between the two, or make both atomic."
_IN_GLOBAL = (
    "Make both atomic, or give each work-item bytes of its own. A barrier orders only one "
    "work-group, and must fence global memory."
)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    if fault.seen.kind is FaultKind.RACE:
        help = _IN_LOCAL if fault.seen.space.kind is SpaceKind.LOCAL else _IN_GLOBAL
        yield race_problem(fault, " with nothing to order them", help)
