"""Reach: how far from each pointer a launch is certain to read or write."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from urtrace.kernels.analysis import terms
from urtrace.kernels.analysis.memory import KernelAccess
from urtrace.kernels.analysis.terms import Loop, Node
from urtrace.kernels.bytes.boxes import ItemBoxes, LaunchInputs
from urtrace.kernels.bytes.extents import Claim, Search

_SEARCH_COST = 20  # of beginning one, in terms


class Reach(NamedTuple):
    """The first byte that an access touches, and the end of the last."""

    low: int
    high: int
    access: KernelAccess


def reaches(launch: LaunchInputs, accesses: Sequence[KernelAccess]) -> tuple[list[Reach], int]:
    """With what it cost to work them out."""
    boxes, estimates = ItemBoxes(launch), ItemBoxes(launch, estimates=True)
    found, cost = [], 0
    placed = [each for each in accesses if each.offset is not None and each.size is not None]
    for access in placed:
        search = Search(access, boxes, estimates, len(placed))
        if exact := [each for each in search.run() if each.claim is Claim.EXACT]:
            found.append(Reach(min(e.offset for e in exact), max(e.end for e in exact), access))
        cost += search.cost + _SEARCH_COST
    return found, cost


def deciding_bytes(accesses: Iterable[KernelAccess]) -> dict[int, list[slice]]:
    """The parts of each argument on which their places and guards depend."""
    waiting: list[object] = []
    for each in accesses:
        if each.offset is not None:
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
            parts.setdefault(index, []).append(slice(offset, offset + part.bits // 8))
        elif type(part) is Node:
            waiting += part.operands
    return parts
