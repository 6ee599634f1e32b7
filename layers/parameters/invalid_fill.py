"""A fill's size, or its offset in a buffer, is not a multiple of its pattern.

Adapters round, fail or write past the end. For some fills the API's header forbids this, and the
finding is `invalid-argument`. This rule covers the rest, such as those in command buffers.

Bad:

    urCommandBufferAppendUSMFillExp(commands, data, &value, 8, 100, ...);

Good:

    urCommandBufferAppendUSMFillExp(commands, data, &value, 8, 96, ...);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import Pattern
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import is_forbidden

rule = Rule(
    "invalid-fill", Severity.ERROR, __doc__, refusal="ERROR_INVALID_SIZE", shows_arguments=True
)


@rule.on(Pattern)
def check(pattern: Pattern, state: State, call: Call) -> Iterator[Problem]:
    for name, value in (("size", pattern.length), ("offset", pattern.offset)):
        if (value % pattern.size if pattern.size else value) and not is_forbidden(call, state):
            yield Problem(
                f"a fill's {name}, {value:,}, is not a multiple of its {pattern.size}-byte pattern",
                "Give the size and the offset in bytes, and in whole patterns.",
            )
