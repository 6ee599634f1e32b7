"""The output of a failed call is used.

A call that fails leaves its output null or untouched. The program ignored that error, so the
symptom appears at a later call.

Bad:

    urQueueCreate(context, device, &properties, &queue);
    urQueueFinish(queue);

Good:

    if (urQueueCreate(context, device, &properties, &queue) == UR_RESULT_SUCCESS)
      urQueueFinish(queue);
"""

from collections.abc import Iterator

from urtrace.effects.handles import POINTER
from urtrace.finding import Problem, Related, Severity
from urtrace.rule import BY_HANDLE, Rule
from urtrace.state.facts import Cause, Dangling, StrayAccess
from urtrace.state.state import State
from urtrace.trace.call import Call

rule = Rule("failed-output-used", Severity.ERROR, __doc__, refusal=BY_HANDLE)


@rule.on(Dangling)
def check_handle(fact: Dangling, state: State, call: Call) -> Iterator[Problem]:
    if fact.cause is Cause.FAILED_OUTPUT and fact.origin:
        yield _problem(fact.use.parameter, fact.origin, state)


@rule.on(StrayAccess)
def check_pointer(stray: StrayAccess, state: State, call: Call) -> Iterator[Problem]:
    access = stray.access
    if access.pointer or not access.span() or not (access.reads or access.writes):
        return
    if failure := state.objects.failure_behind((POINTER, 0), call.thread):
        yield _problem(access.parameter, failure, state)


def _problem(parameter: str, failure: Call, state: State) -> Problem:
    name = failure.name
    result = failure.result_name(state.api) or "an exception"
    return Problem(
        f"{parameter} comes from a call to {name} that failed with {result}",
        f"Check the result of {name} before using its output.",
        [Related("failed here", failure)],
    )
