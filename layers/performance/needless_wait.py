"""The host waits after each command, though the order does not need that.

The wait is for up to four commands, which touch only memory that the host cannot. The same thread's
next command goes to the same queue, and a later wait covers them all. An in-order queue keeps them
in order by itself; on any other they share no memory that one writes. Each such wait leaves the
queue idle until the next command comes. Waits for long commands lose little by that, so they count
only if the queue was idle for a tenth of their time.

Bad:

    for (int step = 0; step < steps; step++)
      in_order.parallel_for(n, Step{data}).wait();

Good:

    for (int step = 0; step < steps; step++)
      in_order.parallel_for(n, Step{data});
    in_order.wait();
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.costs.kinds import NeedlessWaits
from urtrace.state.state import State
from urtrace.terminal.units import duration
from urtrace.trace.call import Call

from ..wording.advice import LEAST_NANOSECONDS, advice

rule = Rule("needless-wait", Severity.NOTE, __doc__)

_IDLE_SHARE = 10


@rule.on(NeedlessWaits)
def check(waste: NeedlessWaits, state: State, call: Call) -> Iterator[Problem]:
    if waste.idle < max(LEAST_NANOSECONDS, waste.nanoseconds // _IDLE_SHARE):
        return
    why = "the queue is in-order" if waste.is_in_order else "they are independent"
    yield from advice(
        waste,
        f"a wait after each command that the order does not need: {why}",
        f"These left the queue idle for {duration(waste.idle)} or more. Wait once, for the queue, "
        "where the host needs a result. To time each command, use its event.",
    )
