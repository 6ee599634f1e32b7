"""Which bytes one launch touches, found by working out a few work-items' addresses.

Each extent is bytes that a work-item names, and never a bound on what the kernel may touch.
So kernels on separate slices stay apart, however they come by their offsets.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from urtrace.spirv import terms
from urtrace.spirv.memory import Use
from urtrace.spirv.terms import Evaluator, Node


class Extent(NamedTuple):
    offset: int  # from the pointer
    size: int
    writes: bool
    is_atomic: bool = False
    is_somewhere: bool = False  # the address depends on data
    is_guess: bool = False  # that it happens here, or at all


class Launch:
    def __init__(
        self,
        values: Mapping[int, bytes],
        sizes: Sequence[int],
        group: Sequence[int],
        origin: Sequence[int],
        subgroup_size: int,
    ) -> None:
        self._values = values
        self._dimensions = len(sizes)
        self._sizes = (*sizes, 1, 1, 1)[:3]
        # Where the runtime picks the group's size, the kernel has to be right for any.
        self._group = (*(size or 1 for size in group), 1, 1, 1)[:3]
        self._origin = (*origin, 0, 0, 0)[:3]
        self._subgroup_size = min(subgroup_size, prod(self._group))
        self._count = prod(self._sizes)
        self._items: dict[int, Evaluator] = {}

    def extents(self, uses: Sequence[Use]) -> list[Extent]:
        return list(dict.fromkeys(extent for use in uses for extent in self._extents(use)))

    def rules_out(self, use: Use) -> bool:
        """Whether the launch's arguments alone keep every work-item from it."""
        fixed = tuple(guard for guard in use.guards if not guard.condition.varies)
        return not self._count or self._item(0).passes(fixed) is False

    def _extents(self, use: Use) -> Iterator[Extent]:
        samples = sorted({0, self._count // 2, self._count - 1}) if self._count else []
        passing = [n for n in samples if self._may_do(use, n)]
        if not passing:
            settled = tuple(g for g in use.guards if g.condition.operation != terms.FIRST_PASS)
            if any(self._item(n).passes(settled) is not False for n in samples):
                yield Extent(0, 1, use.writes, use.is_atomic, is_guess=True)
            return
        first = self._farthest(use, passing[0], -1)
        last = self._farthest(use, passing[-1], self._count)
        found = {n: self._extent(use, n) for n in (first, min(first + 1, last), *passing, last)}
        if (one := found[first]) and self._is_dense(use, first, one, found):
            yield one._replace(size=one.size * (last - first + 1))
            return
        known = [each for n, each in found.items() if each and self._may_do(use, n)]
        yield from known
        if known:
            return
        yield Extent(0, 0, use.writes, use.is_atomic, is_somewhere=True)
        yield Extent(0, 1, use.writes, use.is_atomic, is_guess=True)
        for n in found if self._has_sure_guards(use) else [first]:
            near = Evaluator(partial(self._leaf, n), estimates=True).value(use.offset)
            if near is not None and self._may_do(use, n):
                yield Extent(near, 1, use.writes, use.is_atomic)

    def _has_sure_guards(self, use: Use) -> bool:
        return all(self._item(0).value(guard.condition) is not None for guard in use.guards)

    def _may_do(self, use: Use, item: int) -> bool:
        return self._item(item).passes(use.guards) is not False

    def _does(self, use: Use, item: int) -> bool:
        return bool(self._item(item).passes(use.guards))

    def _farthest(self, use: Use, passing: int, beyond: int) -> int:
        """Bisects for the end of a run of work-items that pass the guards."""
        end = beyond + (1 if beyond < passing else -1)
        if self._may_do(use, end):
            return end
        while abs(end - passing) > 1:
            middle = (passing + end) // 2
            passing, end = (middle, end) if self._does(use, middle) else (passing, middle)
        return passing

    def _is_dense(self, use: Use, first: int, one: Extent, found: dict[int, Extent | None]) -> bool:
        varying = [guard.condition for guard in use.guards if guard.condition.varies]
        if varying and (self._count != self._sizes[0] or not all(c.is_linear for c in varying)):
            return False
        if type(use.offset) is not Node or not use.offset.is_linear:
            return False
        return all(
            self._does(use, n) and each and each.offset == one.offset + (n - first) * one.size
            for n, each in found.items()
        )

    def _extent(self, use: Use, item: int) -> Extent | None:
        offset, size = self._item(item).value(use.offset), self._item(item).value(use.size)
        return (
            None
            if offset is None or size is None
            else Extent(offset, size, use.writes, use.is_atomic)
        )

    def _item(self, number: int) -> Evaluator:
        if number not in self._items:
            self._items[number] = Evaluator(partial(self._leaf, number))
        return self._items[number]

    def _leaf(self, item: int, leaf: Node) -> int | None:
        if leaf.operation == terms.BUILT_IN:
            return self._built_in(item, *leaf.operands)
        index, offset = leaf.operands
        data = self._values.get(index, b"")[offset : offset + leaf.bits // 8]
        return int.from_bytes(data, "little", signed=True) if data else None

    def _built_in(self, item: int, which: int, axis: int) -> int | None:
        sizes, group, subgroup = self._sizes, self._group, self._subgroup_size
        ids = item % sizes[0], item // sizes[0] % sizes[1], item // (sizes[0] * sizes[1])
        x, y, z = (id % size for id, size in zip(ids, group, strict=True))
        in_group = x + group[0] * (y + group[1] * z)
        return {
            24: -(-sizes[axis] // group[axis]),  # NumWorkgroups
            25: group[axis],  # WorkgroupSize
            26: ids[axis] // group[axis],  # WorkgroupId
            27: ids[axis] % group[axis],  # LocalInvocationId
            28: ids[axis] + self._origin[axis],  # GlobalInvocationId
            29: in_group,  # LocalInvocationIndex
            30: self._dimensions,  # WorkDim
            31: sizes[axis],  # GlobalSize
            32: group[axis],  # EnqueuedWorkgroupSize
            33: self._origin[axis],  # GlobalOffset
            34: item,  # GlobalLinearId
            36: subgroup,  # SubgroupSize
            37: subgroup,  # SubgroupMaxSize
            38: -(-prod(group) // subgroup),  # NumSubgroups
            40: in_group // subgroup,  # SubgroupId
            41: in_group % subgroup,  # SubgroupLocalInvocationId
        }.get(which)
