"""A kernel uses a pointer to memory that its device cannot reach.

That is unregistered host memory on a device without system USM, or another device's memory while
peer access is not enabled. It works on the CPU device, and faults on most GPUs. It is a warning
when the program has asked about that access, and a note on a GPU that it never asked.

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
from urtrace.state.facts import ForeignPointer
from urtrace.state.memory.spaces import Allocation
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import allocated

rule = Rule("unreachable-memory", Severity.WARNING, __doc__)


@rule.on(ForeignPointer)
def check_peer(fact: ForeignPointer, state: State, call: Call) -> Iterator[Problem]:
    device, memory = fact.device, fact.use.space
    if not isinstance(memory, Allocation) or not (owner := memory.device):
        return
    # Sub-devices are counted, and share their parent's memory.
    if (
        device.is_counted
        or owner.is_counted
        or (device.handle, owner.handle) in state.properties.peers
    ):
        return
    support = device.answer("peer access", owner)
    # Native code may have enabled what is supported.
    is_told = bool(support) and not (any(support) and state.may_hold_unseen_memory(fact.context))
    cure = "Enable peer access, or copy the data over."
    yield from _unreachable(fact, f"{memory}, which is on {owner}", is_told, cure, memory)


@rule.on(ForeignPointer)
def check_host(fact: ForeignPointer, state: State, call: Call) -> Iterator[Problem]:
    allocations, support = state.allocations, fact.device.answer("system memory access")
    if fact.use.space or any(support) or allocations.registered.at(fact.pointer):
        return
    if not state.may_hold_unseen_memory(fact.context) and not allocations.has_revealed:
        cure = "Allocate it as USM, or copy it to the device."
        yield from _unreachable(fact, "plain host memory", bool(support), cure)


def _unreachable(
    fact: ForeignPointer, what: str, is_told: bool, cure: str, *memory: Allocation
) -> Iterator[Problem]:
    if (is_told or "gpu" in fact.device.answer("device type")) and fact.use.footprints():
        yield Problem(
            f"kernel {fact.use.parameter} points to {what}, and {fact.device} "
            f"{'cannot' if is_told else 'may not be able to'} reach that",
            cure,
            [allocated(each) for each in memory],
            severity=None if is_told else Severity.NOTE,
            subject=fact.use.parameter,
        )
