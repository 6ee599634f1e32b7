"""A handle is used after its last release.

The runtime may have destroyed the object, or given its address to another. The call then
crashes, fails, or works on the wrong object.

It is a note if the SYCL runtime made every call on the handle, since the bug is then SYCL's.

Bad:

    urEventRelease(event);
    urEventWait(1, &event);

Good:

    urEventWait(1, &event);
    urEventRelease(event);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import BY_HANDLE, Rule
from urtrace.state.facts import Action, Cause, Dangling
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import blamed, life_of

rule = Rule("use-after-release", Severity.ERROR, __doc__, refusal=BY_HANDLE)


@rule.on(Dangling)
def check(fact: Dangling, state: State, call: Call) -> Iterator[Problem]:
    if fact.cause is Cause.RELEASED and fact.action is Action.USE and fact.object:
        problem = Problem(
            f"{fact.object} is used as {fact.use.parameter} after its last release",
            f"Release {fact.object} after this call, or retain it for as long as it is used.",
            life_of(fact.object),
            subject=fact.use.handle[0],
        )
        yield blamed(problem, fact.object, state, call)
