"""A line keeps making a new queue or context, each after the last one was released.

Both are meant to last. A new context also starts with no programs and no memory, so it may cause
`repeated-build` too. Making one for each device does not count.

Bad:

    void advance(float *data) { sycl::queue().parallel_for(n, Step{data}).wait(); }

Good:

    void advance(sycl::queue &queue, float *data) { queue.parallel_for(n, Step{data}).wait(); }
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.costs.kinds import Remade
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.advice import advice
from ..wording.apis import phrase

rule = Rule("queue-in-loop", Severity.NOTE, __doc__)


@rule.on(Remade)
def check(cost: Remade, state: State, call: Call) -> Iterator[Problem]:
    if cost.noun in ("queue", "context"):
        yield from advice(
            cost,
            f"a {cost.noun} is made and released again and again",
            f"Make the {cost.noun} once, and pass it to the code that needs it.",
            Related("released here", cost.ended),
            python_help=f"Make one {cost.noun}, and give it to each function that needs one"
            + phrase(cost.first, "python_pass_queue", ", as with sycl_queue=")
            + ".",
        )
