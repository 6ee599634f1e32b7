"""The process died inside a call.

A crash inside the runtime most often comes from an argument that it could not check. If several
threads were in calls, each is listed, though only one may be the cause. If the call was waiting,
the commands that it waited for are listed.

Bad:

    urEnqueueUSMMemcpy(queue, true, device, unmapped, size, 0, NULL, NULL);

Good:

    urEnqueueUSMMemcpy(queue, true, device, host, size, 0, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Unfinished
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.races import how_many, pending_sites

rule = Rule("died-in-call", Severity.NOTE, __doc__, shows_arguments=True)


@rule.on(Unfinished)
def check(fact: Unfinished, state: State, call: Call) -> Iterator[Problem]:
    awaited = fact.awaited
    waiting = f", waiting for {how_many(awaited)}" if awaited else ""
    yield Problem(
        f"the process died while thread {call.thread} was in {call.name}{waiting}",
        "Fix any error above first. Then check this call's arguments, and the work it waits for.",
        pending_sites(awaited),
    )
