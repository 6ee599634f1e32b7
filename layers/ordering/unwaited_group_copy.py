"""A work-item uses a group copy's memory, or ends, before it has waited for that copy.

It needs a CPU device. `async_work_group_copy` only starts a copy. Until a work-item has waited for
its event, it may not touch the target or write the source. A barrier is no such wait. The CPU
device copies at once, and a GPU need not.

Bad:

    it.async_work_group_copy(tile_pointer, in_pointer, 64);
    out[i] = tile[me];

Good:

    it.wait_for(it.async_work_group_copy(tile_pointer, in_pointer, 64));
    out[i] = tile[me];
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import item_uses, kernel_problem, line_of, verb, work_item

rule = Rule("unwaited-group-copy", Severity.ERROR, __doc__)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    seen = fault.seen
    if seen.kind is not FaultKind.UNWAITED:
        return
    if copy := seen.other:
        started = [line_of("the copy starts here", fault.command, copy.lines)]
        yield kernel_problem(
            fault,
            f"{item_uses(fault)} before it has waited for the group copy that {verb(copy)} there",
            "Wait for the copy's event first. A barrier does not wait for a copy.",
            *started if copy.lines else (),
        )
    else:
        yield kernel_problem(
            fault,
            f"{work_item(seen.access)} ends without waiting for a group copy",
            "Each work-item must wait for the copy's event before the kernel ends.",
        )
