"""A handle still has references when the process ends.

Each leaked object keeps its memory, and often its context, for the life of the process. Leaks
are grouped by where the object was created, and the history shows its retains and releases.
Nothing is reported after a crash or `_exit`. A SYCL program that calls `exit` skips the
destructors of its local objects, so its leaks are only notes. So is a handle that the program's
variables still lead to when it exits, as they do to a cache.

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
from urtrace.sites import blamed, history_of, tempered
from urtrace.state.facts import Exited
from urtrace.state.state import State
from urtrace.state.things import Object
from urtrace.text import counted
from urtrace.trace.call import Call

rule = Rule("handle-leak", Severity.ERROR, __doc__)


@rule.on(Exited)
def check(fact: Exited, state: State, call: Call) -> Iterator[Problem]:
    if state.is_forked:
        return
    for thing in state.objects.still_referenced():
        history = history_of(thing)
        leak = Problem(
            f"{thing} still has {counted(thing.references, 'reference')} at exit",
            "Match the creation, and each retain, with a release."
            if history
            else f"Release the {thing.noun} when it is no longer needed.",
            history,
            call=thing.created,
            subject=thing.noun,
            bytes=0 if thing.part_of else thing.size or 0,
            references=thing.references,
        )
        leak = tempered(leak, state, is_owned=_is_owned(thing, state))
        # A runtime that releases the wrong handle also leaks the right one.
        misuse = state.objects.misuses.get(thing.noun)
        yield blamed(leak, thing, state, misuse) if misuse else leak


def _is_owned(thing: Object, state: State) -> bool:
    """A variable keeps a handle's value after it is released. SYCL's objects hold a reference."""
    has_one_owner = not thing.history or state.stacks.is_sycl(thing.created.stack)
    return has_one_owner and thing.handle[1] in state.owned
