"""An upload copies the same bytes that its destination already holds.

The source has the same hash as at the last upload to this destination, and nothing can have written
the destination since. Only `--profile advice` hashes uploads, so no other trace shows this.

Bad:

    for (int step = 0; step < steps; step++) {
      queue.memcpy(weights, host, bytes);
      queue.parallel_for(n, Apply{weights, data});
    }

Good:

    queue.memcpy(weights, host, bytes);
    for (int step = 0; step < steps; step++)
      queue.parallel_for(n, Apply{weights, data});
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.costs.kinds import Reuploaded
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.advice import advice

rule = Rule("redundant-upload", Severity.NOTE, __doc__)


@rule.on(Reuploaded)
def check(cost: Reuploaded, state: State, call: Call) -> Iterator[Problem]:
    yield from advice(
        cost,
        "an upload of what the device already has",
        "Upload it once, and again only when it has changed.",
        Related("the same bytes were uploaded here", cost.earlier),
        least_count=2,
    )
