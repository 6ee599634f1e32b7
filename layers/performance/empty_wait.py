"""A line waits again and again, and never has anything pending to wait for.

Each time, an earlier wait or blocking command of the same thread had already waited for the same
commands. A line that sometimes has something pending does not count, and neither does a queue that
is shared with native code.

Bad:

    queue.memcpy(host, device, bytes).wait();
    queue.wait();

Good:

    queue.memcpy(host, device, bytes).wait();
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.costs.kinds import EmptyWaits
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.advice import advice

rule = Rule("empty-wait", Severity.NOTE, __doc__)

_MANY = 16


@rule.on(EmptyWaits)
def check(cost: EmptyWaits, state: State, call: Call) -> Iterator[Problem]:
    if not cost.is_ever_needed:
        help = "Remove it. Each time, an earlier wait had seen all its commands complete."
        yield from advice(cost, "a wait with nothing pending", help, least_count=_MANY)
