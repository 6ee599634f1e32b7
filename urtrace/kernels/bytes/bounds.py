"""Certain bounds: how far from each pointer a launch is certain to read or write."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from urtrace.kernels.analysis import terms
from urtrace.kernels.analysis.memory import KernelAccess
from urtrace.kernels.analysis.terms import Loop, Node, Term
from urtrace.kernels.bytes.boxes import LaunchInputs
from urtrace.kernels.bytes.search import searches

_SEARCH_COST = 20  # of starting a search, in terms


class CertainBounds(NamedTuple):
    """The first byte that an access touches, and the end of the last."""

    low: int
    high: int
    access: KernelAccess


def certain_bounds(
    launch: LaunchInputs, accesses: Sequence[KernelAccess]
) -> tuple[list[CertainBounds], int]:
    """The bounds of the accesses that have any, and how many terms it took to find them."""
    found, cost = [], 0
    for search in searches(launch, accesses):
        if exact := [each.region for each in search.run() if each.is_certain]:
            low, high = min(each.start for each in exact), max(each.end for each in exact)
            found.append(CertainBounds(low, high, search.access))
        cost += search.cost + _SEARCH_COST
    return found, cost


def outer_bounds(
    launch: LaunchInputs, accesses: Sequence[KernelAccess]
) -> tuple[range | None, int]:
    """The offsets from 0 to all that the accesses may touch, if that is known; and the cost."""
    low = high = cost = 0
    for search in searches(launch, accesses):
        regions = [each.region for each in search.run() if not (each.is_guess or each.is_somewhere)]
        cost += search.cost + _SEARCH_COST
        if not all(each.row_size for each in regions):
            return None, cost
        for each in regions:
            low, high = min(low, each.start), max(high, each.end)
    return range(low, high), cost


def provable(accesses: Iterable[KernelAccess], subgroup_size: int) -> list[KernelAccess]:
    """The accesses that, in some launch, may be certain to happen at a known address."""

    @cache
    def is_knowable(term: Term) -> bool:
        if not isinstance(term, Node):
            return term is not None
        match term.operation, term.operands:
            case terms.BUILT_IN, (which, _):
                return bool(subgroup_size) or "Subgroup" not in which
            case terms.ARGUMENT | terms.UNKNOWN, _:
                return term.operation == terms.ARGUMENT
            case terms.CHOICE, (condition, *choices):
                return is_knowable(condition) and any(map(is_knowable, choices))
            case terms.AFTER, (_, last):
                return is_knowable(last)
            case "and" | "or", operands:
                return any(map(is_knowable, operands))
        return all(map(is_knowable, term.operands))

    return [
        each
        for each in accesses
        if not each.is_partial
        and all(map(is_knowable, (each.offset, each.size, *(guard[0] for guard in each.guards))))
    ]


def deciding_bytes(accesses: Iterable[KernelAccess]) -> dict[int, list[slice]]:
    """The bytes of each argument on which the accesses' addresses and guards depend."""
    waiting: list[object] = []
    for each in accesses:
        waiting += each.offset, each.size, *each.loops, *(guard[0] for guard in each.guards)
    seen: set[object] = set()
    parts: dict[int, list[slice]] = {}
    while waiting:
        if (part := waiting.pop()) in seen:
            continue
        seen.add(part)
        if type(part) is Loop:
            waiting += part.repeats, *part.following.values()
        elif type(part) is Node and part.operation == terms.ARGUMENT:
            index, offset = part.operands
            if (used := slice(offset, offset + part.bits // 8)) not in parts.setdefault(index, []):
                parts[index].append(used)
        elif type(part) is Node:
            waiting += part.operands
    return parts
