"""A handle still has references when the process ends.

Each leaked object keeps its memory, and often its context, for the life of the process. Leaks are
grouped by where the object was created, and the history shows its retains and releases. Nothing is
reported after a crash or `_exit`. A SYCL program that calls `exit` skips the destructors of its
local objects, so its leaks are only notes. A handle that is still reachable from the program's
variables at exit, as in a cache, is a note too. Where SYCL is seen only through OpenCL, so is a
handle that the runtime may keep for itself.

Bad:

    urEnqueueUSMFill(queue, data, 1, &zero, size, 0, NULL, &event);
    urEventWait(1, &event);

Good:

    urEnqueueUSMFill(queue, data, 1, &zero, size, 0, NULL, &event);
    urEventWait(1, &event);
    urEventRelease(event);
"""

from collections.abc import Iterator
from dataclasses import replace

from urtrace.api.registry import BACKENDS
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Exited
from urtrace.state.model import Command, Object
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

from ..wording.history import STILL_HELD, blamed, graded, history_of

rule = Rule("handle-leak", Severity.ERROR, __doc__)

_KEPT = "Through OpenCL alone, the runtime's references cannot be told from the program's."
_HELD_BY_OTHERS = ("context", "device", "program", "kernel")


@rule.on(Exited)
def check(fact: Exited, state: State, call: Call) -> Iterator[Problem]:
    if state.is_forked:
        return
    kept = _kept_by_the_runtime(state)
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
        if obj in kept:
            message = f"{leak.message}, which may be the SYCL runtime's own"
            yield replace(leak, message=message, help=_KEPT, python_help="", severity=Severity.NOTE)
            continue
        leak = graded(leak, state, fate=state.owners.of_object(obj))
        # A runtime that releases the wrong handle also leaks the right one.
        misuse = state.objects.misuses.get(obj.handle[0])
        yield blamed(leak, obj, state, misuse) if misuse else leak


def _kept_by_the_runtime(state: State) -> set[Object]:
    """Where SYCL is seen only through a backend: the handles that it may never release.

    An in-order queue and its last event keep each other, and their context. Wrapping a native
    handle adds a reference that stays.
    """
    is_sycl, used = state.stacks.is_sycl, state.objects.apis_used()
    alone = {backend for api, backend in BACKENDS.items() if api not in used}
    left = (each for each in state.objects.still_referenced() if each.created.api in alone)
    kept, last_events = set(), {}
    for obj in sorted(left, key=lambda each: each.created.number):
        changes = (obj.history or {}).values()
        if any(each.change > 0 and is_sycl(each.first.stack) for each in changes):
            kept.add(obj)
        if is_sycl(obj.created.stack):
            queue = obj.signal.queue if isinstance(obj.signal, Command) else obj
            if obj.noun in _HELD_BY_OTHERS:
                kept.add(obj)
            elif queue and queue.order and queue.order.is_in_order:
                last_events[queue] = obj
    return {*kept, *last_events, *last_events.values()}
