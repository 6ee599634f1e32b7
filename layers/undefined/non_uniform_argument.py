"""Work-items give a group function different values for an argument on which they must agree.

It needs a CPU device. Such are the source of a broadcast, the distance of SYCL's `shift_group_left`
and `shift_group_right`, the mask of its `permute_group_by_xor`, the flags of a barrier, and the
arguments of a group copy. A GPU may take one work-item's value for all.

Bad:

    int left = sycl::group_broadcast(lanes, x, lane / 2);

Good:

    int left = sycl::select_from_group(lanes, x, lane / 2);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import SHAPE_BITS, FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import SCOPES, kernel_problem, work_item

rule = Rule("non-uniform-argument", Severity.ERROR, __doc__)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    seen = fault.seen
    if seen.kind is not FaultKind.NOT_UNIFORM or not seen.other:
        return
    scope, *values = seen.details
    one, other = work_item(seen.access), f"{work_item(seen.other)} of its {SCOPES.get(scope)}"
    message = f"{one} gives a barrier or a group function other arguments than {other}"
    if values and max(values) < 1 << SHAPE_BITS:  # larger ones are the ids of several axes
        message = f"{one} gives a group function {values[0]:,}, where {other} gives {values[1]:,}"
    yield kernel_problem(
        fault,
        message,
        "Give the same in each work-item. For a source of each lane's own, use select_from_group "
        "or sub_group_shuffle.",
    )
