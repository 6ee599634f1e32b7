"""A line makes many copies of 4 KiB or less.

Such a copy costs about the same whatever its size, so one large copy is far cheaper than many small
ones.

Bad:

    for (size_t i = 0; i < n; i++)
      queue.memcpy(device + i, host + i, sizeof *host);

Good:

    queue.memcpy(device, host, n * sizeof *host);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.costs.kinds import TinyCopies
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.advice import advice

rule = Rule("tiny-copies", Severity.NOTE, __doc__)

_MANY = 16


@rule.on(TinyCopies)
def check(cost: TinyCopies, state: State, call: Call) -> Iterator[Problem]:
    yield from advice(
        cost,
        "many tiny copies, each of 4 KiB or less",
        "Gather the data, and copy it at once. Pass a small input as an argument of the "
        "kernel, and read a small result back less often.",
        python_help="Work on whole arrays, and turn an element into a Python number less often. "
        "An operation on a strided array also uploads its shape.",
        least_count=_MANY,
    )
