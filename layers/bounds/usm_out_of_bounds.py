"""A command reaches outside a USM allocation or a virtual range.

Most adapters do not check this, and the command reads or corrupts a neighbour. The rule covers
copies, fills, prefetches and `mem_advise`, their 2D and command-buffer forms, and USM on the host
side of a buffer or image transfer. A range that starts exactly at an allocation's end is a warning,
since host memory could begin there.

Bad:

    int *data = sycl::malloc_device<int>(n, queue);
    queue.copy(host, data, n * sizeof(int));

Good:

    int *data = sycl::malloc_device<int>(n, queue);
    queue.copy(host, data, n);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import Access
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import StrayAccess
from urtrace.state.model import Allocation
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

from ..wording.history import allocated, extent_of

rule = Rule(
    "usm-out-of-bounds", Severity.ERROR, __doc__, refusal="ERROR_INVALID_SIZE", shows_arguments=True
)


@rule.on(StrayAccess)
def check(stray: StrayAccess, state: State, call: Call) -> Iterator[Problem]:
    access = stray.access
    span, allocations = access.span(), state.allocations
    if not span or not access.pointer:
        return
    start, end = access.pointer + span.start, access.pointer + span.stop
    if allocation := stray.piece or allocations.meant_by(access.pointer):
        limit = allocation.end if end <= allocation.end else allocations.end_of(allocation)
        if end > limit and state.is_intact(allocation):
            yield _problem(access, allocation, f"ends {counted(end - limit, 'byte')} past")
    elif access.host_side or allocations.meant_by(access.other_side):
        return  # plain host memory, whose bounds are not known
    elif (allocation := allocations.ending_at(access.pointer)) and state.is_intact(allocation):
        yield _problem(access, allocation, "starts at the end of", Severity.WARNING)
    elif (allocation := allocations.live_within(start, end)) and state.is_intact(allocation):
        before = counted(allocation.start - access.pointer, "byte")
        yield _problem(access, allocation, f"starts {before} before")


def _problem(
    access: Access, allocation: Allocation, fault: str, severity: Severity | None = None
) -> Problem:
    return Problem(
        f"{extent_of(access)} at {allocation.name_of(access.pointer)} ({access.parameter}) "
        f"{fault} its {allocation.description}",
        "Check the size, the offset and any pitch, and whether they count bytes or elements.",
        [allocated(allocation)],
        severity=severity,
        subject=access.parameter,
    )
