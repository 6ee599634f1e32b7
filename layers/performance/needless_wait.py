"""The host waits after each command, though one wait at the end would do.

A wait counts if it is for at most four commands, they touch only memory that the host cannot, the
thread's next command goes to the same queue, and a later wait covers them all. The queue must be
in-order, or else the commands must share no memory that one of them writes. Each such wait leaves
the queue idle until the next command comes. That matters little for long commands, so the waits are
reported only if the queue was idle for at least a tenth of their time.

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
def check(cost: NeedlessWaits, state: State, call: Call) -> Iterator[Problem]:
    if cost.idle < max(LEAST_NANOSECONDS, cost.nanoseconds // _IDLE_SHARE):
        return
    why = "the queue is in-order" if cost.is_in_order else "they are independent"
    yield from advice(
        cost,
        f"a needless wait after each command: {why}",
        f"These left the queue idle for {duration(cost.idle)} or more. Wait once, for the queue, "
        "where the host needs a result. To time each command, use its event.",
    )
