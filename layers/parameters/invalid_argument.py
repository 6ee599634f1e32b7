"""An argument meets one of the conditions under which the specification says a call fails.

The conditions come from the runtime's own header, so they are those of the release in use.
Adapters check few of them, and may crash instead. Only the first condition that a call breaks is
reported. docs/conditions.md counts what is covered.

For OpenCL they come from its specification. A call is also reported if the driver refuses it with
an error that only an invalid call can get, such as `CL_MISALIGNED_SUB_BUFFER_OFFSET`.

SYCL allows more than UR does, and its runtime passes such arguments on. In a call made by SYCL, a
size or a range of 0 is not reported, and any other invalid argument is a note.

Bad:

    urEnqueueEventsWait(queue, 1, NULL, NULL);

Good:

    urEnqueueEventsWait(queue, 0, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.api.overlay import overlay
from urtrace.effects.conditions import Violation
from urtrace.effects.kinds import NewBuffer
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import UnexpectedFailure
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase

rule = Rule("invalid-argument", Severity.ERROR, __doc__, shows_arguments=True)


@rule.on(Violation)
def check(violation: Violation, state: State, call: Call) -> Iterator[Problem]:
    is_sycl = state.stacks.is_sycl(call.stack)
    if is_sycl and "0" in violation.operands.values():
        return
    result = state.api.types[call.function.result].name_of(violation.result)
    values = " and ".join(f"{name} is {value}" for name, value in violation.operands.items())
    yield Problem(
        f"{values}, and the specification forbids `{violation.condition}`",
        f"Fix the argument. The call should fail with {result}, "
        f"but {phrase(call, 'implementation', 'an adapter')} need not check.",
        severity=Severity.NOTE if is_sycl else None,
        subject=violation.condition,
        refusal=result,
    )


@rule.on(NewBuffer)
def check_origin(new: NewBuffer, state: State, call: Call) -> Iterator[Problem]:
    """NVIDIA's driver takes any origin. OpenCL needs it aligned for some device of the context."""
    context = state.objects.context_of(new.part_of)
    devices = context.devices if context and not state.played.gpu else ()  # see memory-over-limit
    answers = (each.answer("part alignment") if each else () for each in devices)
    bits = [int(each[0]) if each else 0 for each in answers]
    if bits and all(each and new.offset * 8 % each for each in bits):
        yield Problem(
            f"the origin, {new.offset:,}, is not a multiple of {min(bits) // 8:,} bytes",
            phrase(call, "align_origin", "Align the origin as the device requires."),
            refusal="ERROR_MISALIGNED_SUB_BUFFER_OFFSET",
        )


@rule.on(UnexpectedFailure)
def check_refusal(failed: UnexpectedFailure, state: State, call: Call) -> Iterator[Problem]:
    if failed.is_breach:
        cures = overlay(call.api).results.cures
        yield Problem(
            f"{call.name} breaks the specification, and the driver refused it with {failed.result}",
            cures.get(failed.result, "Fix the arguments. The call has done nothing."),
            severity=Severity.NOTE if state.stacks.is_sycl(call.stack) else None,
            subject=failed.result,
        )
