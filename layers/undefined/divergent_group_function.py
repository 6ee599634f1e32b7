"""Only some work-items of a group or a sub-group reach a function that all must call.

It needs a CPU device. That holds for reductions, scans, votes and broadcasts, and in SYCL for
shuffles too. On a GPU the others may wait for ever, or get a result with garbage in it. OpenCL's
shuffles and non-uniform functions may be skipped, and so may those of SYCL's non-uniform groups.

Bad:

    if (i >= n)
      return;
    int sum = sycl::reduce_over_group(lanes, in[i], sycl::plus<>());

Good:

    int sum = sycl::reduce_over_group(lanes, i < n ? in[i] : 0, sycl::plus<>());
"""

from collections.abc import Iterator

from urtrace.finding import Causality, Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import SCOPES, kernel_problem, other_way, work_item

rule = Rule("divergent-group-function", Severity.ERROR, __doc__, causality=Causality.DIVERGENCE)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    seen = fault.seen
    if seen.kind is not FaultKind.SKIPPED_FUNCTION:
        return
    team = SCOPES.get(seen.details[0])
    yield kernel_problem(
        fault,
        f"{work_item(seen.access)} does not reach a group function that others of its {team} call",
        f"Call it in all work-items of the {team}. Give those with no data a neutral value.",
        *other_way(fault),
    )
