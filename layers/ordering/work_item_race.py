"""Two work-items of one launch touch the same bytes with no order, and one of them writes.

It needs `--profile deep`. A barrier orders the work-items of one group, and only in the memory that
it fences. Atomics, stores of the same value, and accesses ordered by release and acquire are not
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

from urtrace.finding import Problem, Related, Severity
from urtrace.kernels.probes import FaultKind, SpaceKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call
from urtrace.trace.location import in_kernel

from ..wording.kernels import bytes_at, kernel_problem, verb, work_item

rule = Rule("work-item-race", Severity.ERROR, __doc__)

_IN_LOCAL = "Put a barrier that fences local memory between the two, or make both atomic."
_IN_GLOBAL = (
    "Make both atomic, or give each work-item bytes of its own. A barrier orders only one "
    "work-group, and must fence global memory."
)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    seen = fault.seen
    if seen.kind is not FaultKind.RACE or not seen.other:
        return
    # Sorted, so that the finding is the same whichever work-item ran first.
    one, other = sorted(
        (seen.access, seen.other), key=lambda each: (each.lines, not each.writes), reverse=True
    )
    its_line = Related(
        f"{work_item(other)} {verb(other)} it here", in_kernel(fault.command.call, other.lines)
    )
    problem = kernel_problem(
        fault,
        f"{work_item(one)} {verb(one)} {bytes_at(fault, seen.access)}, and {work_item(other)} "
        f"{verb(other)} there with nothing to order them",
        _IN_LOCAL if seen.space.kind is SpaceKind.LOCAL else _IN_GLOBAL,
        *[its_line] if other.lines and other.lines != one.lines else (),
        at=one,
    )
    problem.subject = problem.subject, other.lines  # one line may race with several
    yield problem
