"""A copy's source and destination overlap.

A device copies in parallel, so the result is undefined. Rectangles are compared byte for byte, so
two whose rows interleave do not overlap.

Bad:

    queue.copy(data, data + 1, n);

Good:

    queue.copy(data, scratch, n).wait();
    queue.copy(scratch, data + 1, n);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import CopyInOneSpace
from urtrace.state.model import Allocation
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import allocated

rule = Rule(
    "overlapping-copy",
    Severity.ERROR,
    __doc__,
    refusal="ERROR_OVERLAPPING_REGIONS",
    shows_arguments=True,
)


@rule.on(CopyInOneSpace)
def check(copy: CopyInOneSpace, state: State, call: Call) -> Iterator[Problem]:
    (one,), (other,), space = copy.one.footprints(), copy.other.footprints(), copy.one.space
    end: int | None
    if isinstance(space, Allocation):
        start, end = space.start, 0 if space.freed else space.end
    else:
        start, end = 0, space.size if space else None
    # A copy that is out of bounds is reported as that, since the overlap may be only a symptom.
    is_inside = end is None or max(one.region.end, other.region.end) <= end
    if is_inside and (common := one.conflict(other)):
        place = f"byte {common.start - start} of {space}" if space else f"{common.start:#x}"
        yield Problem(
            f"a copy's source and destination overlap, from {place}",
            "Copy through a second allocation, or in parts that do not overlap.",
            [allocated(space)] if isinstance(space, Allocation) else [],
        )
