"""Boxes: evaluates terms over many work-items and loop passes at once.

A box here is a range of ids and passes, not of bytes.
"""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from urtrace.kernels.analysis import terms
from urtrace.kernels.analysis.terms import Guard, Loop, Loops, Node, Term
from urtrace.kernels.bytes import spans
from urtrace.kernels.bytes.spans import Cut, Result, Span, compute
from urtrace.kernels.ir import BuiltIn

# A box has an axis for each local id, then for each group id, and then for each loop.
Axes = tuple[range, ...]
Sizes = tuple[int, ...]  # one for each dimension
Scalar = tuple[int, int, int]  # a number in an argument: the index, its offset there, and its bits
ITEM_AXES = 6
_ENDLESS = 1 << 40
_USUAL_SUBGROUP = 16
_NOT_BINARY = {
    *(terms.ARGUMENT, terms.BUILT_IN, terms.CHOICE),
    *(terms.CARRIED, terms.AFTER, terms.UNKNOWN),
}
_NO_CUT = Cut(0, 1, cost=_ENDLESS)  # no cut of a box narrows the range of an argument


class ExhaustedError(Exception):
    """The budget of terms for one access is used up."""


class LaunchInputs(NamedTuple):
    values: tuple[tuple[int, bytes], ...]  # of the arguments, with their indexes
    sizes: Sizes
    group: Sizes
    origin: Sizes
    subgroup_size: int  # 0 if the driver picks it. Likewise, `group` is then empty.
    # If it stands for many launches: the values that these numbers may have in any of them.
    ranges: tuple[tuple[Scalar, range], ...] = ()


class Passes(NamedTuple):
    """How many passes a loop makes. The two differ if that depends on data."""

    least: int
    most: int


class ItemBoxes:
    """Each box is made once, so that accesses share what has been worked out for it."""

    def __init__(self, launch: LaunchInputs, estimates: bool = False) -> None:
        self.launch, self.estimates = launch, estimates
        self.values, self.ranges = dict(launch.values), dict(launch.ranges)
        self.sizes = (*(min(size, _ENDLESS) for size in launch.sizes), 1, 1, 1)[:3]
        # Where the runtime picks the group's size, the kernel has to be right for any.
        self.group = (*(min(size or 1, _ENDLESS) for size in launch.group), 1, 1, 1)[:3]
        self.budget = 0
        self.has_assumed = False  # a result depends on a size that the driver picks
        self._boxes: dict[tuple[Axes, Loops], ItemBox] = {}

    def whole(self) -> list[Axes]:
        """Every work-item. The last group along an axis may be short."""
        halves = []
        for size, group in zip(self.sizes, self.group, strict=True):
            full, rest = divmod(size, group)
            halves.append([(range(group), range(full)), (range(rest), range(full, full + 1))])
        boxes = ((x, y, z, i, j, k) for (x, i), (y, j), (z, k) in product(*halves))
        return [box for box in boxes if all(box)]

    def close(self) -> None:
        """The boxes refer back to this, and would be left for the garbage collector."""
        self._boxes.clear()

    def at(self, ranges: Axes, loops: Loops) -> "ItemBox":
        key = ranges, loops[: len(ranges) - ITEM_AXES]
        return self._boxes.get(key) or self._boxes.setdefault(key, ItemBox(self, *key))


class ItemBox:
    def __init__(self, boxes: ItemBoxes, ranges: Axes, loops: Loops) -> None:
        self._boxes, self._ranges, self._loops = boxes, ranges, loops
        if loops:
            self._outer = boxes.at(ranges[:-1], loops)
        self._level = len(loops)
        self._known: dict[Node, Result] = {}
        self._passes: dict[Loop, Passes | Cut] = {}

    def value(self, term: Term) -> Result:
        if not isinstance(term, Node):
            return term
        if term in self._known:
            return self._known[term]
        if term.level != self._level:
            return self._outer.value(term) if term.level < self._level else None
        self._boxes.budget -= 1
        if self._boxes.budget < 0:
            raise ExhaustedError
        if term.operation in _NOT_BINARY:
            found = self._evaluate(term)
        else:
            a, b = term.operands
            found = compute(term.operation, self.value(a), self.value(b), term.bits)
        self._known[term] = found
        return found

    def meets(self, guards: Sequence[Guard]) -> bool | Cut | None:
        """Whether the guards hold in the box, or how to cut it. Inner loops' are left out."""
        result: bool | Cut | None = True
        for condition, holds in guards:
            value = self.value(condition) if condition.level <= self._level else holds
            if isinstance(value, Span):
                cut = spans.cut_of(value)
                result = result if isinstance(result, Cut) and result.cost <= cut.cost else cut
            elif value is None:
                result = None if result is True else result
            elif bool(value) != holds:
                return False
        return result

    def passes(self, loop: Loop) -> Passes | Cut:
        """A loop's passes, or how to cut the box if they are not the same all over it."""
        if loop not in self._passes:
            self._passes[loop] = self._count(loop)
        return self._passes[loop]

    def _count(self, loop: Loop) -> Passes | Cut:
        ahead, least = range(_ENDLESS), 0
        while ahead:
            repeats = self._inside(loop, ahead).value(loop.repeats)
            if isinstance(repeats, Span):
                cut = spans.cut_of(repeats)
                if cut.axis < len(self._ranges):
                    return Passes(least, _ENDLESS) if least else cut
                ahead = ahead[: 1 if cut.is_period else cut.at]
            elif repeats == 0:
                return Passes(least or ahead.start + 1, ahead.start + 1)
            elif repeats is None and least and len(ahead) == 1:
                break  # one pass at a time, this might never end
            else:
                least = least or (ahead.start + 1 if repeats is None else 0)
                ahead = range(ahead.stop, _ENDLESS)
        return Passes(least or 1, _ENDLESS)

    def _inside(self, loop: Loop, passes: range) -> "ItemBox":
        return self._boxes.at((*self._ranges, passes), (*self._loops, loop))

    def _evaluate(self, node: Node) -> Result:
        operands = node.operands
        match node.operation:
            case terms.ARGUMENT:
                index, offset = operands
                if among := self._boxes.ranges.get((index, offset, node.bits)):
                    return spans.between(among[0], among[-1], _NO_CUT)
                data = self._boxes.values.get(index, b"")[offset : offset + node.bits // 8]
                return int.from_bytes(data, "little", signed=True) if data else None
            case terms.BUILT_IN:
                return self._built_in(*operands)
            case terms.CHOICE:
                return self._choice(*operands)
            case terms.CARRIED:
                return self._carried(node)
            case terms.AFTER:
                return self._after(*operands)
        return None

    def _choice(self, condition: Term, chosen: Term, otherwise: Term) -> Result:
        decider = self.value(condition)
        if isinstance(decider, Span):
            return spans.anything(spans.cut_of(decider))
        if decider is not None:
            return self.value(chosen if decider else otherwise)
        first = self.value(chosen)
        return first if self._boxes.estimates or first == self.value(otherwise) else None

    def _carried(self, node: Node) -> Result:
        outer, loop, passes = self._outer, self._loops[-1], self._ranges[-1]
        first, axis = node.operands[0], len(self._ranges) - 1
        if passes == range(1):
            return outer.value(first)
        if (step := outer.value(loop.steps.get(node))) is not None:
            distance = compute("*", spans.along(axis, passes), step)
            return compute("+", outer.value(first), distance, node.bits)
        if len(passes) > 1:
            is_known = outer._inside(loop, passes[:1]).value(node) is not None
            return spans.anything(spans.first_apart(axis), node.bits) if is_known else None
        if (following := loop.following.get(node)) is None:
            return None
        before = outer._inside(loop, range(passes.start - 1, passes.start))
        if node not in before._known:  # from the start, so that the recursion stays shallow
            for number in range(passes.start):
                outer._inside(loop, range(number, number + 1)).value(node)
        return before.value(following)

    def _after(self, loop: Loop, term: Term) -> Result:
        passes = self.passes(loop)
        if isinstance(passes, Cut):
            return spans.anything(passes)
        if passes.least < passes.most and not self._boxes.estimates:
            return None
        return self._inside(loop, range(passes.least - 1, passes.least)).value(term)

    def _built_in(self, which: BuiltIn, axis: int) -> Result:
        boxes = self._boxes
        launch, sizes, group = boxes.launch, boxes.sizes, boxes.group
        origin = (*launch.origin, 0, 0, 0)[axis]
        subgroup = min(launch.subgroup_size or _USUAL_SUBGROUP, prod(group))
        if "Subgroup" in which:  # the driver also picks their layout in a 2D or 3D group
            boxes.has_assumed |= not launch.subgroup_size or group[0] % launch.subgroup_size > 0
        elif "Workgroup" in which or "Local" in which:
            boxes.has_assumed |= not (launch.group and all(launch.group))
        match which:
            case "WorkgroupId":
                return spans.along(3 + axis, self._ranges[3 + axis])
            case "LocalInvocationId":
                return spans.along(axis, self._ranges[axis])
            case "GlobalInvocationId":
                return self._weighted({axis: 1, 3 + axis: group[axis]}, origin)
            case "LocalInvocationIndex":
                return self._weighted({n: prod(group[:n]) for n in range(3)})
            case "GlobalLinearId":
                weights = {n: prod(sizes[:n]) for n in range(3)}
                return self._weighted(weights | {3 + n: weights[n] * group[n] for n in range(3)})
            case "SubgroupId" | "SubgroupLocalInvocationId":
                index = self._built_in("LocalInvocationIndex", 0)
                return compute("/" if which == "SubgroupId" else "%", index, subgroup)
        return {
            "NumWorkgroups": -(-sizes[axis] // group[axis]),
            "WorkgroupSize": group[axis],
            "WorkDim": len(launch.sizes),
            "GlobalSize": sizes[axis],
            "GlobalOffset": origin,
            "SubgroupSize": subgroup,
            "NumSubgroups": -(-prod(group) // subgroup),
        }[which]

    def _weighted(self, weights: dict[int, int], start: int = 0) -> Result:
        total: Result = start
        for axis, weight in weights.items():
            total = compute("+", total, compute("*", spans.along(axis, self._ranges[axis]), weight))
        return total
