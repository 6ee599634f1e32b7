"""A shuffle or a broadcast takes its value from a lane that does not exist, and that value is used.

It needs a CPU device. The usual cause is code that assumes sub-groups of 32, or a last sub-group
that is not full. A value is used when it goes to global memory, is part of an address, or decides
whether global memory is written. So the upper lanes of a reduction, whose results are thrown away,
are not reported.

Bad:

    for (int step = 16; step; step /= 2)
      sum += sycl::shift_group_left(lanes, sum, step);

Good:

    sum = sycl::reduce_over_group(lanes, sum, sycl::plus<>());
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import kernel_problem, signed, use_of, work_item

rule = Rule("missing-lane", Severity.ERROR, __doc__)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    if fault.seen.kind is not FaultKind.MISSING_LANE:
        return
    source = "a lane that does not exist"
    if fault.seen.details:
        lane, count = fault.seen.details
        source = f"lane {signed(lane):,}, where the lanes are 0 to {count - 1:,}"
    yield kernel_problem(
        fault,
        f"{work_item(fault.seen.access)} uses a value that a shuffle or a broadcast takes from "
        f"{source}",
        "Ask the sub-group for its size, or require one with reqd_sub_group_size.",
        *use_of(fault),
    )
