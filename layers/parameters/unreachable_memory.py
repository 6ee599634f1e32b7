"""A kernel uses a pointer to memory that its device cannot reach.

That is plain host memory on a device without system USM, or another device's memory without peer
access. It works on the CPU device, and faults on most GPUs. It is a warning when the program has
itself been told that the device lacks the access, and a note on a GPU that it never asked.

Bad:

    std::vector<int> data(n);
    queue.parallel_for(n, [p = data.data()](auto i) { p[i] = 0; });

Good:

    int *p = sycl::malloc_shared<int>(n, queue);
    queue.parallel_for(n, [p](auto i) { p[i] = 0; });
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.sites import allocated
from urtrace.state.facts import (
    ForeignPointer,
)
from urtrace.state.state import State
from urtrace.state.things import Allocation
from urtrace.trace.call import Call

rule = Rule("unreachable-memory", Severity.WARNING, __doc__)


@rule.on(ForeignPointer)
def check(fact: ForeignPointer, state: State, call: Call) -> Iterator[Problem]:
    device, memory = fact.device, fact.reach.space
    if isinstance(memory, Allocation) and (owner := memory.device):
        # Sub-devices are counted, and share their parent's memory.
        if device.is_counted or owner.is_counted or (device.handle, owner.handle) in state.peers:
            return
        access, what = device.answer("PEER_ACCESS", owner), f"{memory}, which is on {owner}"
        cure, related = "Enable peer access, or copy the data over.", [allocated(memory)]
    elif state.may_hold_unseen_memory or state.allocations.has_revealed:
        return
    else:
        access, what = device.answer("USM_SYSTEM_SHARED_SUPPORT"), "plain host memory"
        cure, related = "Allocate it as USM, or copy it to the device.", []
    is_lacking = not any(access) if access else "GPU" in device.answer("TYPE")
    if is_lacking and fact.reach.touches():
        yield Problem(
            f"kernel {fact.reach.parameter} points to {what}, and {device} "
            f"{'cannot' if access else 'may not be able to'} reach that",
            cure,
            related,
            severity=None if access else Severity.NOTE,
            subject=fact.reach.parameter,
        )
