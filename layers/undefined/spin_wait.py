"""A loop waits for a work-item that has no guarantee of progress.

It needs a CPU device. The lanes of a sub-group may run in lockstep, so one that spins can keep the
holder of a lock from ever releasing it. And a GPU may not begin a work-group until others have
ended, so a wait for another group is safe only if that group is known to have begun.

The retry of a compare-and-swap is no wait. A wait for another group is not reported in a kernel
that takes a ticket or a lock with an atomic.

Bad:

    while (atomic_xchg(lock, 1)) {}
    *total += part;
    atomic_xchg(lock, 0);

Good:

    atomic_add(total, part);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import SCOPES, bytes_at, kernel_problem, line_of, work_item

rule = Rule("spin-wait", Severity.WARNING, __doc__)

_OF_LANES = (
    "which may run in lockstep with it",
    "Use a barrier or a single atomic, or let only one work-item of each group wait.",
)
_OF_GROUPS = (
    "whose work-group may not begin until this one ends",
    "Number the groups by a ticket from an atomic counter, or split the kernel in two.",
)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    seen = fault.seen
    if seen.kind is not FaultKind.SPIN_WAIT or not seen.other:
        return
    why, help = _OF_GROUPS if SCOPES.get(seen.details[0]) == "device" else _OF_LANES
    other, lines = work_item(seen.other), seen.other.lines
    its_line = line_of(f"{other} writes it here", fault.command, lines)
    yield kernel_problem(
        fault,
        f"{work_item(seen.access)} spins on {bytes_at(fault, seen.access)} to wait for "
        f"{other}, {why}",
        help,
        *[its_line] if lines and lines != seen.access.lines else (),
    )
