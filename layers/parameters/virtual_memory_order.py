"""A virtual range is not handled in the order reserve, map, give access, use, unmap, free.

A device faults on an address with no memory behind it or without access, and most drivers then lose
the whole context. It is a note in a context that the program has shared with its native API. On a
CPU device, a kernel's accesses are checked as they are made.

Bad:

    urVirtualMemReserve(context, NULL, size, &start);
    urEnqueueUSMFill(queue, start, 1, &zero, size, ...);

Good:

    urVirtualMemReserve(context, NULL, size, &start);
    urVirtualMemMap(context, start, size, physical, 0, UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE);
    urEnqueueUSMFill(queue, start, 1, &zero, size, ...);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import ChangeVirtual
from urtrace.finding import Problem, Related, Severity
from urtrace.geometry.footprints import Footprint
from urtrace.geometry.regions import Region
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.facts import VirtualUse
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.model import Allocation, Object
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import allocated
from ..wording.kernels import item_uses, kernel_problem
from ..wording.races import in_doubt

rule = Rule("virtual-memory-order", Severity.ERROR, __doc__, refusal="ERROR_INVALID_OPERATION")

_HELP = "Reserve a range, map it and give it access before its use. Unmap it before its free."


@rule.on(ChangeVirtual)
def check_change(change: ChangeVirtual, state: State, call: Call) -> Iterator[Problem]:
    # A range that is null, freed or out of bounds is reported by another rule.
    meant, end = state.allocations.meant_by(change.pointer), change.pointer + change.size
    if change.pointer and not (meant and (meant.freed or end > state.allocations.end_of(meant))):
        context = state.objects.context_of(change.owner)
        yield from (_graded(problem, context, state) for problem in _misuses(change, state))


def _misuses(change: ChangeVirtual, state: State) -> Iterator[Problem]:
    start, end = change.pointer, change.pointer + change.size
    reserved, mapped = state.allocations.live_at(start), state.mappings.virtual_within(start, end)
    if not reserved or reserved.kind != "virtual":
        if change.change != "free":
            yield Problem(f"{start:#x} is not in a reserved range", _HELP)
    elif change.change in ("map", "free") and mapped:
        fault = "is mapped already" if change.change == "map" else "is freed while it is mapped"
        related = [Related("mapped here", mapped[0].created)]
        yield Problem(f"{reserved.name_of(max(start, mapped[0].start))} {fault}", _HELP, related)
    elif change.change in ("protect", "unmap") and (
        gap := state.mappings.first_unmapped(start, end)
    ):
        yield Problem(f"{reserved.name_of(gap)} is not mapped", _HELP, [allocated(reserved)])


@rule.on(VirtualUse)
def check_use(fact: VirtualUse, state: State, call: Call) -> Iterator[Problem]:
    kernel, footprints = fact.command.kernel, fact.use.footprints()
    ends = (each.region.end for each in footprints)
    is_inside = kernel or all(end <= state.allocations.end_of(fact.allocation) for end in ends)
    if fact.allocation.freed or not is_inside:
        return
    # A kernel's accesses are inferred from its code, and so are less certain.
    severity = Severity.WARNING if kernel else None
    for footprint in footprints:
        if not (footprint.is_guess or footprint.is_somewhere) and (
            fault := _fault(footprint, state)
        ):
            problem = Problem(
                f"{fact.use.parameter} {'writes' if footprint.writes else 'reads'} "
                f"{fact.allocation.name_of(fault[0])}, which {fault[1]}",
                _HELP,
                [allocated(fact.allocation)],
                severity=severity,
                subject=fact.use.parameter,
            )
            yield _graded(problem, fact.allocation.context, state)
            return


@rule.on(KernelFault)
def check_inside(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    access = fault.seen.access
    if fault.seen.kind is FaultKind.NO_ACCESS and isinstance(fault.memory, Allocation):
        region = Region(access.address, access.address + access.size)
        _, what = _fault(Footprint(region, access.writes), state) or (0, "has no access")
        problem = kernel_problem(fault, f"{item_uses(fault)}, which {what}", _HELP)
        yield _graded(problem, fault.memory.context, state)


def _graded(problem: Problem, context: Object | None, state: State) -> Problem:
    why = " Native code, or a parent process, may have done that untraced."
    return in_doubt(problem, state.may_hold_unseen_memory(context), why)


def _fault(footprint: Footprint, state: State) -> tuple[int, str] | None:
    region, at = footprint.region, footprint.region.start
    for mapping in [*state.mappings.virtual_within(region.start, region.end), None]:
        if gap := region.meets(Region(at, mapping.start if mapping else region.end)):
            return gap.start, "is not mapped"
        if mapping and "read-write" not in mapping.flags:
            is_readable = "read-only" in mapping.flags
            if (footprint.writes or not is_readable) and (
                met := region.meets(Region(mapping.start, mapping.end))
            ):
                return met.start, "is read-only" if is_readable else "has no access"
        at = mapping.end if mapping else at
    return None
