"""A handle is used after its adapter is gone.

Objects end with their adapter, whatever references they have. The usual cause is the
destructor of a global, which runs after the runtime has shut down.

Bad:

    urAdapterRelease(adapter);
    urQueueRelease(queue);

Good:

    urQueueRelease(queue);
    urAdapterRelease(adapter);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import BY_HANDLE, Rule
from urtrace.state.facts import Cause, Dangling
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import created

rule = Rule("use-after-teardown", Severity.ERROR, __doc__, refusal=BY_HANDLE)


@rule.on(Dangling)
def check(fact: Dangling, state: State, call: Call) -> Iterator[Problem]:
    if fact.cause is Cause.TORN_DOWN and fact.object and fact.origin:
        yield Problem(
            f"{fact.object} is passed as {fact.use.parameter} after its adapter is gone",
            "Release the adapter last. Look for a global whose destructor runs too late.",
            [Related("the adapter was released here", fact.origin), created(fact.object)],
            subject=fact.use.handle[0],
        )
