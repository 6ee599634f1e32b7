"""A copy's source and destination overlap.

A device copies in parallel, so the result is undefined. Rectangles are compared byte for byte:
two that interleave do not overlap.

Bad:

    queue.copy(data, data + 1, n);

Good:

    queue.copy(data, scratch, n).wait();
    queue.copy(scratch, data + 1, n);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import (
    Submit,
)
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.sites import allocated
from urtrace.state.commands import Role
from urtrace.state.state import State
from urtrace.state.things import Allocation
from urtrace.trace.call import Call

rule = Rule("overlapping-copy", Severity.ERROR, __doc__, refusal="ERROR_OVERLAPPING_REGIONS")


@rule.on(Submit)
def check(submit: Submit, state: State, call: Call) -> Iterator[Problem]:
    reaches = state.submissions.reaches
    if len(reaches) != 2 or reaches[0].space is not reaches[1].space or submit.role != Role.COPY:
        return
    (one,), (other,) = (reach.touches() for reach in reaches)
    if (common := one.conflict(other)) and state.faulted is not call:
        space = reaches[0].space
        start = space.start if isinstance(space, Allocation) else 0
        place = f"byte {common.start - start} of {space}" if space else f"{common.start:#x}"
        yield Problem(
            f"a copy's source and destination overlap, from {place}",
            "Copy through a second allocation, or in parts that do not overlap.",
            [allocated(space)] if isinstance(space, Allocation) else [],
        )
