"""The host waits for a command that depends on a command in another, unflushed queue.

A driver need not start a queue's commands until it is flushed, and a wait flushes only its own
queue. CPU drivers start them at once, and GPU drivers may hang. A queue is flushed by `clFlush`, a
blocking command, a wait for the queue or one of its events, and a release. The finding is a note if
another thread uses that queue, and so may be about to flush it.

Bad:

    clEnqueueNDRangeKernel(compute, kernel, 1, NULL, &n, NULL, 0, NULL, &done);
    clEnqueueReadBuffer(transfer, buffer, CL_TRUE, 0, size, host, 1, &done, NULL);

Good:

    clEnqueueNDRangeKernel(compute, kernel, 1, NULL, &n, NULL, 0, NULL, &done);
    clFlush(compute);
    clEnqueueReadBuffer(transfer, buffer, CL_TRUE, 0, size, host, 1, &done, NULL);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Unflushed
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase
from ..wording.races import a_command, sites_of

rule = Rule("unflushed-queue", Severity.WARNING, __doc__)


@rule.on(Unflushed)
def check(fact: Unflushed, state: State, call: Call) -> Iterator[Problem]:
    waiter, awaited = fact.waiter, fact.awaited
    if all(state.stacks.is_sycl(each.call.stack) for each in (waiter, awaited)):
        return  # SYCL has no flush, so its queues' progress is the runtime's business
    flush = phrase(awaited.call, "flush", "the flush function")
    yield Problem(
        f"this waits for {a_command(awaited)} on {awaited.queue}, which was never flushed",
        f"Call {flush} on {awaited.queue} first, or the wait may never end.",
        [
            *sites_of(awaited, "that may never start"),
            *(sites_of(waiter, "that depends on it") if waiter.call is not call else []),
        ],
        severity=Severity.NOTE if fact.is_doubtful else None,
    )
