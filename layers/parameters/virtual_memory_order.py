"""A virtual range is used out of order: reserve, map, give access, use, unmap, free.

A device faults on an address with no memory behind it or without access, and most drivers then
lose the whole context. It is a note in a context that the program has shared with its native API.

Bad:

    urVirtualMemReserve(context, NULL, size, &start);
    urEnqueueUSMFill(queue, start, 1, &zero, size, ...);

Good:

    urVirtualMemReserve(context, NULL, size, &start);
    urVirtualMemMap(context, start, size, physical, 0, UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE);
    urEnqueueUSMFill(queue, start, 1, &zero, size, ...);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import (
    ChangeVirtual,
)
from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.sites import allocated
from urtrace.state.commands import Touch
from urtrace.state.facts import (
    VirtualReach,
)
from urtrace.state.regions import Region
from urtrace.state.state import State
from urtrace.state.things import Object
from urtrace.trace.call import Call

rule = Rule("virtual-memory-order", Severity.ERROR, __doc__, refusal="ERROR_INVALID_OPERATION")

_HELP = "Reserve a range, map it and give it access before its use. Unmap it before its free."


@rule.on(ChangeVirtual)
def check_change(change: ChangeVirtual, state: State, call: Call) -> Iterator[Problem]:
    if state.faulted is not call:
        context = state.objects.context_of(change.owner)
        yield from (_weighed(problem, context, state) for problem in _misorder(change, state))


def _misorder(change: ChangeVirtual, state: State) -> Iterator[Problem]:
    start, end = change.pointer, change.pointer + change.size
    reserved, mapped = state.allocations.live_at(start), state.mappings.virtual_within(start, end)
    if not reserved or reserved.kind != "virtual":
        if change.action != "free":
            yield Problem(f"{start:#x} is not in a reserved range", _HELP)
    elif change.action in ("map", "free") and mapped:
        fault = "is mapped already" if change.action == "map" else "is freed while it is mapped"
        related = [Related("mapped here", mapped[0].created)]
        yield Problem(f"{reserved.name_of(max(start, mapped[0].start))} {fault}", _HELP, related)
    elif change.action in ("protect", "unmap") and (
        gap := state.mappings.first_unmapped(start, end)
    ):
        yield Problem(f"{reserved.name_of(gap)} is not mapped", _HELP, [allocated(reserved)])


@rule.on(VirtualReach)
def check_use(fact: VirtualReach, state: State, call: Call) -> Iterator[Problem]:
    if fact.allocation.freed or state.faulted is call:
        return
    # Only a kernel's are inferred.
    severity = Severity.WARNING if state.submissions.kernel else None
    for touch in fact.reach.touches():
        if not (touch.is_guess or touch.is_somewhere) and (fault := _fault(touch, state)):
            problem = Problem(
                f"{fact.reach.parameter} {'writes' if touch.writes else 'reads'} "
                f"{fact.allocation.name_of(fault[0])}, which {fault[1]}",
                _HELP,
                [allocated(fact.allocation)],
                severity=severity,
                subject=fact.reach.parameter,
            )
            yield _weighed(problem, fact.allocation.context, state)
            return


def _weighed(problem: Problem, context: Object | None, state: State) -> Problem:
    if state.may_hold_unseen_memory(context):
        problem.severity = Severity.NOTE
        problem.help += " Native code, or a parent process, may have done that unseen."
    return problem


def _fault(touch: Touch, state: State) -> tuple[int, str] | None:
    region, at = touch.region, touch.region.start
    for mapping in [*state.mappings.virtual_within(region.start, region.end), None]:
        if gap := region.meets(Region(at, mapping.start if mapping else region.end)):
            return gap.start, "is not mapped"
        if mapping and "READ_WRITE" not in mapping.flags:
            is_readable = "READ_ONLY" in mapping.flags
            if (touch.writes or not is_readable) and (
                met := region.meets(Region(mapping.start, mapping.end))
            ):
                return met.start, "is read-only" if is_readable else "has no access"
        at = mapping.end if mapping else at
    return None
