"""A thread has been waiting for a long time, in a call or inside SYCL.

It is reported with `--hang-after SECONDS` while the wait lasts, and when a run is interrupted or
killed. The finding lists the commands that the thread waits for, and where other threads wait. It
says why the wait cannot end, where the calls show that.

Bad:

    sycl::host_accessor view(buffer);
    queue.submit(writes_buffer).wait();

Good:

    { sycl::host_accessor view(buffer); }
    queue.submit(writes_buffer).wait();
"""

from collections.abc import Iterator
from itertools import islice

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Hung
from urtrace.state.order.flushes import is_unflushed
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase
from ..wording.history import created
from ..wording.races import how_many, pending_sites

rule = Rule("hang", Severity.WARNING, __doc__)

_SHOWN = 4


@rule.on(Hung)
def check(hung: Hung, state: State, call: Call) -> Iterator[Problem]:
    at, awaited = hung.location, hung.awaited
    who = f"thread {at.thread}" if at.thread else "a thread"
    where = f"in {at.name}" if isinstance(at, Call) else "inside SYCL"
    lasted = f"waiting {where} for {hung.seconds:.0f} s"
    message = f"{who} has been {lasted}"
    if hung.is_interrupted:
        message = f"the run was interrupted when {who} had been {lasted}"
    cause, sites = _cause(hung, state)
    yield Problem(
        message + f", for {how_many(awaited)}" * bool(awaited),
        cause,
        [
            *sites,
            *pending_sites(awaited),
            *(Related("another thread waits here", each) for each in hung.others[:_SHOWN]),
        ],
        location=at,
    )


def _cause(hung: Hung, state: State) -> tuple[str, list[Related]]:
    if not isinstance(hung.location, Call):
        held = "No call is waiting, so SYCL itself holds a command back. "
        mapped = (each for each in state.mappings.remaining() if each.buffer)
        return (
            f"{held}It does that while a host_accessor is still alive, or a host task has not "
            "returned. Destroy the accessor, or let the task return, before this wait.",
            [
                Related(f"{m.buffer} is still mapped from here", m.created)
                for m in islice(mapped, _SHOWN)
            ],
        )
    if user := next((each for each in hung.awaited if each.role == "user event"), None):
        cure = phrase(user.call, "complete_user_event", "Set its status")
        return (
            f"This waits for {user.event_name}, a user event. {cure} before the "
            "wait, or from another thread.",
            [],
        )
    if unflushed := next(filter(is_unflushed, hung.awaited), None):
        flush = phrase(unflushed.call, "flush", "a flush")
        return f"{unflushed.queue} was never flushed, and may not start before {flush}.", []
    events = [*hung.events, *(each.native_event for each in hung.awaited if each.native_event)]
    if native := next((each for each in events if each.is_imported and not each.signal), None):
        return (
            f"This waits for {native}, which only native code can complete, like a user "
            "event. Set its status before the wait, or from another thread.",
            [created(native)],
        )
    if any(command.may_wait for command in hung.awaited):
        return (
            "A kernel has an atomic in a loop, so it may be spinning on a flag or a lock. "
            "Work-groups need not run at the same time, and must not wait for each other.",
            [],
        )
    if hung.awaited:
        return "A kernel may be slow, or never end. Check its loops, and its barriers.", []
    return "Nothing that urtrace has seen is pending. Native code may be blocking this call.", []
