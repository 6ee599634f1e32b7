"""A handle of one type is passed where another is expected.

The compiler cannot see this once a handle has been through a `void *` or a cast. The adapter
reads the object as if it were of the other type.

Bad:

    void *handle = buffer;
    urQueueFlush(handle);

Good:

    urQueueFlush(queue);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import BY_HANDLE, Rule
from urtrace.state.facts import Cause, Dangling
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import created

rule = Rule("wrong-handle-type", Severity.ERROR, __doc__, refusal=BY_HANDLE)


@rule.on(Dangling)
def check(fact: Dangling, state: State, call: Call) -> Iterator[Problem]:
    if fact.cause is Cause.WRONG_TYPE and fact.object:
        yield Problem(
            f"{fact.object} is passed as {fact.use.parameter}, which takes "
            f"{fact.use.handle[0]} handles",
            "Look for a cast, or a void * that carries handles of several types.",
            [created(fact.object)],
            subject=fact.use.handle[0],
        )
