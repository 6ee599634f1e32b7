"""A handle is released more often than it was created and retained.

The extra release destroys the object a second time, or takes a reference that the runtime
holds for itself.

It is a note if the SYCL runtime made every call on the handle, since the bug is then SYCL's.

Bad:

    urEventRelease(event);
    urEventRelease(event);

Good:

    urEventRetain(event);
    urEventRelease(event);
    urEventRelease(event);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import BY_HANDLE, Rule
from urtrace.state.facts import Action, Cause, Dangling
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import blamed, life_of

rule = Rule("double-release", Severity.ERROR, __doc__, refusal=BY_HANDLE)


@rule.on(Dangling)
def check(fact: Dangling, state: State, call: Call) -> Iterator[Problem]:
    if fact.cause is Cause.RELEASED and fact.action is Action.RELEASE and fact.object:
        problem = Problem(
            f"{fact.object} is released again after its last release",
            f"Remove one release, or have each owner retain {fact.object}.",
            life_of(fact.object),
        )
        yield blamed(problem, fact.object, state, call)
