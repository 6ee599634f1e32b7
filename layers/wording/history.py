"""Wording for objects and allocations: their earlier calls, and who is to blame for a fault."""

from dataclasses import replace

from urtrace.effects.kinds import Box
from urtrace.finding import Problem, Related, Severity
from urtrace.state.model import Allocation, Object
from urtrace.state.ownership import Fate
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

STILL_HELD = (
    "Look for what still refers to the object that this line made. "
    "If nothing does, the package has leaked it."
)


def created(obj: Object) -> Related:
    return Related(f"{obj} was created here", obj.created)


def history_of(obj: Object) -> list[Related]:
    return [
        Related("retained here" if tally.change > 0 else "released here", tally.first, tally.times)
        for tally in (obj.history or {}).values()
        if tally.times
    ]


def end_of(obj: Object | None) -> list[Related]:
    """Its last release, if that has come."""
    return [Related(f"{obj} was released here", obj.released)] if obj and obj.released else []


def life_of(obj: Object) -> list[Related]:
    earlier = [entry._replace(times=None) for entry in history_of(obj)]
    return [created(obj), *earlier, *end_of(obj)]


def allocated(allocation: Allocation) -> Related:
    return Related(
        f"{allocation}, {allocation.description}, was allocated here", allocation.created
    )


def life_of_memory(allocation: Allocation) -> list[Related]:
    freed = [Related("freed here", allocation.freed)] if allocation.freed else []
    return [allocated(allocation), *freed]


def blamed(problem: Problem, obj: Object, state: State, call: Call) -> Problem:
    """Lower the problem to a note if SYCL made every call, on a handle the program never had."""
    calls = [call, *(entry.call for entry in life_of(obj))]
    if obj.is_native or not all(state.stacks.is_sycl(each.stack) for each in calls):
        return problem
    help = (
        "The runtime made each of these calls by itself. Unless the program has corrupted "
        "a SYCL object, report this to the runtime's maintainers."
    )
    return _lowered(problem, Severity.NOTE, help, ", by a fault inside the SYCL runtime")


def graded(
    leak: Problem, state: State, is_shared_natively: bool = False, fate: Fate = Fate.LOST
) -> Problem:
    """Lower a leak to a warning or a note, if the resource may not really be lost."""
    if fate is Fate.OWNED:
        help = "It was reachable from a variable at exit, as in a cache. It is not lost."
        return _lowered(leak, Severity.NOTE, help, ", but the program still owned it")
    if leak.location and state.may_be_in_scope(leak.location):
        help = "exit() skips the destructors of local objects. Return from main for a full check."
        return _lowered(leak, Severity.NOTE, help)
    if fate is Fate.UNDECIDED:
        help = "It is lost, unless the program keeps it on purpose, as in a cache."
        return _lowered(leak, Severity.WARNING, help, ", and the search for its owner gave up")
    return replace(leak, severity=Severity.WARNING) if is_shared_natively else leak


def _lowered(problem: Problem, severity: Severity, help: str, ending: str = "") -> Problem:
    message = problem.message + ending
    return replace(problem, message=message, help=help, python_help="", severity=severity)


def is_forbidden(call: Call, state: State) -> bool:
    """Whether the program's call breaks a condition of the header, as invalid-argument reports."""
    return call.is_invalid and not state.stacks.is_sycl(call.stack)


def extent_of(box: Box) -> str:
    kind = "a write" if box.writes else "a read" if box.reads else "a range"
    width = counted(box.width, "byte")
    if box.height == box.depth == 1:
        return f"{kind} of {width}"
    slices = f"{box.depth} slices of " if box.depth > 1 else ""
    return f"{kind} of {slices}{counted(box.height, 'row')} of {width} (pitch {box.pitches()[0]})"
