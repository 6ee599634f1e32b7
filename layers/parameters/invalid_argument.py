"""An argument meets one of the conditions under which the specification says a call fails.

The conditions come from the runtime's own header, so they are those of the release in use.
Adapters check few of them, and may crash instead. Only the first condition that a call breaks is
reported. docs/conditions.md counts what is covered.

SYCL allows more than UR does, and its runtime passes such arguments on. In a call that it makes, a
size or a range of 0 is no finding, and any other breach is a note.

Bad:

    urEnqueueEventsWait(queue, 1, NULL, NULL);

Good:

    urEnqueueEventsWait(queue, 0, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.effects.conditions import Violation
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.state import State
from urtrace.trace.call import Call

rule = Rule("invalid-argument", Severity.ERROR, __doc__)


@rule.on(Violation)
def check(violation: Violation, state: State, call: Call) -> Iterator[Problem]:
    is_sycl = state.stacks.is_sycl(call.stack)
    if is_sycl and "0" in violation.operands.values():
        return
    result = state.api.types[call.function.result].name_of(violation.result)
    values = " and ".join(f"{name} is {value}" for name, value in violation.operands.items())
    yield Problem(
        f"{values}, and the specification forbids `{violation.condition}`",
        f"Fix the argument. The call is to fail with {result}, but an adapter need not check.",
        severity=Severity.NOTE if is_sycl else None,
        subject=violation.condition,
        refusal=result,
    )
