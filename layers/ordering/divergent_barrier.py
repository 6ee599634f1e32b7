"""Only some work-items of a group or a sub-group reach its barrier.

It needs a CPU device. On a GPU the work-items at the barrier may wait for ever, or continue
unsynchronized. The usual cause is a return before the barrier. A barrier in each branch of an `if`
counts too, since those are two different barriers. After a work-group's, the rest of that launch is
not checked.

Bad:

    if (i >= n)
      return;
    tile[me] = in[i];
    sycl::group_barrier(it.get_group());

Good:

    tile[me] = i < n ? in[i] : 0;
    sycl::group_barrier(it.get_group());
"""

from collections.abc import Iterator

from urtrace.finding import Causality, Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import SCOPES, has_bypassed, kernel_problem, other_way, work_item

rule = Rule("divergent-barrier", Severity.ERROR, __doc__, causality=Causality.DIVERGENCE)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    seen = fault.seen
    if seen.kind is not FaultKind.DIVERGENCE:
        return
    team = "sub-group" if [*map(SCOPES.get, seen.details[:1])] == ["sub-group"] else "group"
    if seen.other and not has_bypassed(fault):
        yield kernel_problem(
            fault,
            f"{work_item(seen.access)} waits at another barrier than others of its {team}",
            f"All work-items of a {team} must reach the same barrier. Move it out of the branch.",
            *other_way(fault),
        )
    else:
        yield kernel_problem(
            fault,
            f"{work_item(seen.access)} does not reach a barrier at which others of its {team} wait",
            "Move the barrier out of the branch or the loop, and put no return ahead of it.",
            *other_way(fault),
        )
