"""A handle still has references when the process ends.

Each leaked object keeps its memory, and often its context, for the life of the process. Leaks are
grouped by where the object was created, and the history shows its retains and releases. Nothing is
reported after a crash or `_exit`. A SYCL program that calls `exit` skips the destructors of its
local objects, so its leaks are only notes. A handle that is still reachable from the program's
variables at exit, as in a cache, is a note too.

Bad:

    urEnqueueUSMFill(queue, data, 1, &zero, size, 0, NULL, &event);
    urEventWait(1, &event);

Good:

    urEnqueueUSMFill(queue, data, 1, &zero, size, 0, NULL, &event);
    urEventWait(1, &event);
    urEventRelease(event);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Exited
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

from ..wording.history import STILL_HELD, blamed, graded, history_of

rule = Rule("handle-leak", Severity.ERROR, __doc__)


@rule.on(Exited)
def check(fact: Exited, state: State, call: Call) -> Iterator[Problem]:
    if state.is_forked:
        return
    for obj in state.objects.still_referenced():
        history = history_of(obj)
        leak = Problem(
            f"{obj} still has {counted(obj.references, 'reference')} at exit",
            "Match the creation, and each retain, with a release."
            if history
            else f"Release the {obj.noun} when it is no longer needed.",
            history,
            location=obj.created,
            subject=obj.noun,
            bytes=0 if obj.part_of else obj.size or 0,
            references=obj.references,
            python_help=STILL_HELD,
            is_inner=obj.noun == "event" and state.stacks.is_sycl(obj.created.stack),
        )
        leak = graded(leak, state, fate=state.owners.of_object(obj))
        # A runtime that releases the wrong handle also leaks the right one.
        misuse = state.objects.misuses.get(obj.handle[0])
        yield blamed(leak, obj, state, misuse) if misuse else leak
