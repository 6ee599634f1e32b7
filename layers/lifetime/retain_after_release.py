"""A handle is retained after its last release.

A retain cannot bring an object back. It writes to memory that the runtime has freed.

It is a note if the SYCL runtime made every call on the handle, since the bug is then SYCL's.

Bad:

    urMemRelease(buffer);
    urMemRetain(buffer);

Good:

    urMemRetain(buffer);
    urMemRelease(buffer);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import BY_HANDLE, Rule
from urtrace.state.facts import Action, Cause, Dangling
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import blamed, life_of

rule = Rule("retain-after-release", Severity.ERROR, __doc__, refusal=BY_HANDLE)


@rule.on(Dangling)
def check(fact: Dangling, state: State, call: Call) -> Iterator[Problem]:
    if fact.cause is Cause.RELEASED and fact.action is Action.RETAIN and fact.object:
        problem = Problem(
            f"{fact.object} is retained after its last release",
            f"Retain {fact.object} while another reference still keeps it alive.",
            life_of(fact.object),
        )
        yield blamed(problem, fact.object, state, call)
