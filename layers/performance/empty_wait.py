"""A line waits again and again, and never has anything pending to wait for.

An earlier wait or blocking command of the same thread has always seen to all of it. A line that
sometimes has something pending does not count, and neither does a queue that native code has too.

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
def check(waste: EmptyWaits, state: State, call: Call) -> Iterator[Problem]:
    if not waste.is_ever_needed:
        help = "Remove it. Each time, an earlier wait had seen all its commands complete."
        yield from advice(waste, "a wait with nothing pending", help, least_count=_MANY)
