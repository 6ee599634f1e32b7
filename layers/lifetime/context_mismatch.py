"""One call mixes objects of different contexts.

Queues, events, buffers, programs and kernels work only with others of their own context. Some
adapters refuse the call, and others lose the dependency or read the wrong memory.

Bad:

    urEnqueueEventsWait(queue_of_a, 1, &event_of_b, NULL);

Good:

    urEventWait(1, &event_of_b);
    urEnqueueEventsWait(queue_of_a, 0, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import ManyContexts
from urtrace.state.model import are_different
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import created, end_of

rule = Rule("context-mismatch", Severity.ERROR, __doc__, refusal="ERROR_INVALID_CONTEXT")


@rule.on(ManyContexts)
def check(given: ManyContexts, state: State, call: Call) -> Iterator[Problem]:
    for use, obj in given.each:
        first = given.each[0][1]
        if obj.context is not first.context and are_different(obj.context, first.context):
            is_given = first is first.context
            yield Problem(
                f"{obj} ({use.parameter}) belongs to {obj.context}, but "
                + (f"the call is for {first}" if is_given else f"{first} to {first.context}"),
                "Create both in one context. Across contexts, wait and copy through the host.",
                [created(obj), created(first), *end_of(obj.context), *end_of(first.context)],
            )
            return
