"""A handle is not one that the runtime returned.

It is uninitialised or overwritten, or it is a native object that was never imported. A released
handle is reported this way too, once 4,096 more of its type have been released.

Bad:

    ur_event_handle_t event;
    urEventWait(1, &event);

Good:

    ur_event_handle_t event;
    urEnqueueEventsWait(queue, 0, NULL, &event);
    urEventWait(1, &event);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import BY_HANDLE, Rule
from urtrace.state.facts import Cause, Dangling
from urtrace.state.state import State
from urtrace.trace.call import Call

rule = Rule("unknown-handle", Severity.ERROR, __doc__, refusal=BY_HANDLE)


@rule.on(Dangling)
def check(fact: Dangling, state: State, call: Call) -> Iterator[Problem]:
    if fact.cause is Cause.UNKNOWN:
        noun, value = fact.use.handle
        yield Problem(
            f"{fact.use.parameter} is {value:#x}, which is no live {noun} of this runtime",
            "Check that the variable was set, and that its object was not released long ago.",
            subject=noun,
        )
