"""Extents: which bytes one launch touches, and which it may.

The launch's work-items and passes are cut into boxes in which an access goes in even steps, and
those give exact bytes. Of any other box, a few points are worked out, and the rest is a doubt.
So kernels on separate slices stay apart, however they come by their offsets.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from urtrace.kernels.analysis.memory import KernelAccess
from urtrace.kernels.analysis.terms import Loop
from urtrace.kernels.bytes import spans
from urtrace.kernels.bytes.boxes import (
    ITEM_AXES,
    Axes,
    ExhaustedError,
    ItemBox,
    ItemBoxes,
    LaunchInputs,
)
from urtrace.kernels.bytes.spans import Cut, Result, Span

_MAX_COST = 63  # of the cuts for one access
_MAX_TERMS, _MIN_TERMS = 8000, 400  # that are worked out: for a pointer, and for each access


class Claim(Enum):
    EXACT = auto()
    LIKELY = auto()  # these bytes, unless data or the driver has it otherwise
    SOMEWHERE = auto()  # the address depends on data
    GUESS = auto()  # that it happens here, or at all
    DOUBT = auto()  # any of these bytes may be touched, or none


_PLACED = (Claim.EXACT, Claim.LIKELY)


class Extent(NamedTuple):
    claim: Claim
    writes: bool
    is_atomic: bool
    offset: int = 0  # from the pointer
    size: int = 0  # 0 for the whole allocation
    repeats: tuple[tuple[int, int], ...] = ()  # the pitch and the count of rows, then of slices

    @property
    def end(self) -> int:
        return self.offset + self.size + sum(pitch * (count - 1) for pitch, count in self.repeats)


@lru_cache(maxsize=256)
def extents(launch: LaunchInputs, accesses: tuple[KernelAccess, ...]) -> Sequence[Extent]:
    boxes, estimates = ItemBoxes(launch), ItemBoxes(launch, estimates=True)
    found = {
        extent
        for access in accesses
        for extent in Search(access, boxes, estimates, len(accesses)).run()
    }
    return _joined({*found, *_interleaved(found)})


class Search:
    """For the extents of one access. `sharers` is how many share the fuel for a pointer."""

    def __init__(
        self, access: KernelAccess, boxes: ItemBoxes, estimates: ItemBoxes, sharers: int
    ) -> None:
        self._access, self._boxes, self._estimates = access, boxes, estimates
        self._fuel = max(_MAX_TERMS // sharers, _MIN_TERMS)
        self.cost = 0  # in terms that were worked out
        self._found: list[Extent] = []
        self._unplaced: list[Axes] = []  # where it may happen, at an address that is not known

    def run(self) -> list[Extent]:
        for attempt in (self._cover, self._sample_first_passes):
            self._boxes.fuel = self._estimates.fuel = self._fuel
            try:
                attempt()
                break
            except (ExhaustedError, RecursionError):
                self._add(Claim.DOUBT)
            finally:
                self.cost += 2 * self._fuel - self._boxes.fuel - self._estimates.fuel
        if self._found and self._access.is_partial:
            self._add(Claim.DOUBT)
        if self._access.is_partial or self._boxes.has_assumed:
            return [
                e._replace(claim=Claim.LIKELY) if e.claim is Claim.EXACT else e for e in self._found
            ]
        return self._found

    def _cover(self) -> None:
        access, budget = self._access, _MAX_COST
        # Each box, and whether its passes are sure to be made.
        waiting = deque((ranges, True) for ranges in self._boxes.whole())
        while waiting:
            ranges, is_sure = waiting.popleft()
            box, level = self._boxes.at(ranges, access.loops), len(ranges) - ITEM_AXES
            if (met := box.meets(access.guards)) is False:
                continue
            cut = met if isinstance(met, Cut) else None
            if not cut and level < len(access.loops):
                if not isinstance(passes := box.passes(access.loops[level]), Cut):
                    parts = (range(passes.least), is_sure), (range(*passes), False)
                    waiting += [((*ranges, part), sure) for part, sure in parts if part]
                    continue
                cut = passes
            offset, size = box.value(access.offset), box.value(access.size)
            if not cut and met and is_sure:
                if self._place(Claim.EXACT, offset, size):
                    continue
                cut = next((spans.cut_of(n) for n in (size, offset) if isinstance(n, Span)), None)
                if cut and cut.axis < ITEM_AXES and cut.cost > 1:
                    cut = None  # bisection finds the edge of a guard, but evens out no address
            if cut and cut.axis >= ITEM_AXES and cut.cost == spans.BLIND:
                cut = spans.first_apart(cut.axis)  # early passes tend to show what later ones do
            if cut and cut.cost <= budget and (is_sure or not self._unplaced):
                budget -= cut.cost
                before, after = ranges[: cut.axis], ranges[cut.axis + 1 :]
                waiting += [((*before, n, *after), is_sure) for n in cut.parts(ranges[cut.axis])]
                continue
            self._add_doubt(offset, size)
            if is_sure:
                self._sample(ranges)
            elif not cut:
                self._unplaced.append(ranges)
        self._guess()

    def _sample_first_passes(self) -> None:
        for ranges in self._boxes.whole():
            self._sample((*ranges, *[range(1)] * len(self._access.loops)))
        self._guess()

    def _sample(self, ranges: Axes) -> None:
        access = self._access
        for point in dict.fromkeys(self._points(ranges)):
            box = self._boxes.at(point, access.loops)
            if (met := box.meets(access.guards)) is False:
                continue
            # A test of data in a loop is often what bounds it.
            is_likely = met or _is_first_pass(point)
            claim = Claim.EXACT if met is True else Claim.LIKELY
            if not is_likely or not self._place(
                claim, box.value(access.offset), box.value(access.size)
            ):
                self._unplaced.append(point)

    def _points(self, ranges: Axes) -> Iterator[Axes]:
        """Along the box's diagonal: in its first passes, and in those that are as far along."""
        for fraction in (0, 0.5, 1):
            for of_passes in (0, fraction) if self._access.loops else (0,):
                point = tuple(_one_of(values, fraction) for values in ranges[:ITEM_AXES])
                for axis, loop in enumerate(self._access.loops, ITEM_AXES):
                    box = self._boxes.at(point, self._access.loops)
                    passes = ranges[axis] if axis < len(ranges) else self._sure_passes(box, loop)
                    point = (*point, _one_of(passes, of_passes))
                yield point

    def _sure_passes(self, box: ItemBox, loop: Loop) -> range:
        if not box.meets(self._access.guards) or isinstance(passes := box.passes(loop), Cut):
            return range(1)
        return range(passes.least)

    def _guess(self) -> None:
        """For an access that may happen, and of which no address is known."""
        access = self._access
        if not self._unplaced or any(each.claim in _PLACED for each in self._found):
            return
        self._add(Claim.SOMEWHERE)
        self._add(Claim.GUESS, 0, 1)
        for number, point in enumerate(filter(_is_first_pass, self._unplaced)):
            if not number or self._boxes.at(point, access.loops).meets(access.guards):
                offset = self._estimates.at(point, access.loops).value(access.offset)
                self._place(Claim.LIKELY, offset, 1)

    def _place(self, claim: Claim, offset: Result, size: Result) -> bool:
        if offset is None or type(size) is not int or (span := spans.spread(offset)).slack:
            return False
        if size <= 0:
            return True
        repeats: list[tuple[int, int]] = []
        for pitch, count in sorted((abs(step), axis.length) for axis, step in span.steps.items()):
            if not repeats and pitch <= size:
                size += pitch * (count - 1)
            elif not repeats or pitch > repeats[-1][0] * repeats[-1][1]:
                repeats.append((pitch, count))
            elif pitch % (inner := repeats[-1][0]):
                return False
            else:
                repeats[-1] = inner, repeats[-1][1] + pitch // inner * (count - 1)
        if len(repeats) <= 2:
            self._add(claim, span.low, size, tuple(repeats))
        return len(repeats) <= 2

    def _add_doubt(self, offset: Result, size: Result) -> None:
        if offset is None or size is None:
            return self._add(Claim.DOUBT)
        span = spans.spread(offset)
        return self._add(Claim.DOUBT, span.low, span.high - span.low + spans.spread(size).high)

    def _add(
        self,
        claim: Claim,
        offset: int = 0,
        size: int = 0,
        repeats: tuple[tuple[int, int], ...] = (),
    ) -> None:
        access = self._access
        self._found.append(
            Extent(claim, access.writes, access.is_atomic, offset, max(size, 0), repeats)
        )


def _one_of(values: range, fraction: float) -> range:
    chosen = values[min(int(len(values) * fraction), len(values) - 1)]
    return range(chosen, chosen + 1)


def _is_first_pass(ranges: Axes) -> bool:
    return not any(passes.start for passes in ranges[ITEM_AXES:])


def _interleaved(found: set[Extent]) -> Iterator[Extent]:
    """Columns that fill each other's gaps, as a grid-stride loop leaves them, without the gaps."""
    matrices: dict[tuple[Claim, bool, bool, int], list[Extent]] = defaultdict(list)
    for each in found:
        if len(each.repeats) == 1:
            matrices[each.claim, each.writes, each.is_atomic, each.repeats[0][0]].append(each)
    for (*_, pitch), columns in matrices.items():
        row, *others = _joined({each._replace(repeats=()) for each in columns})
        if not others and row.size >= pitch:
            heights = [each.repeats[0][1] for each in columns]
            yield row._replace(size=row.size + pitch * (min(heights) - 1))
            for each, height in zip(columns, heights, strict=True):
                yield each._replace(offset=each.offset + pitch * (height - 1), repeats=())


def _joined(found: set[Extent]) -> list[Extent]:
    """Neighbours become one, so that a kernel is seen to cover a whole allocation."""
    joined: list[Extent] = []
    for each in sorted(found, key=lambda each: (each.claim.value, each.repeats, *each[1:])):
        last = joined[-1] if joined else None
        is_alike = last and last[:3] == each[:3] and not last.repeats and not each.repeats
        if last and is_alike and last.size and each.size and each.offset <= last.offset + last.size:
            joined[-1] = last._replace(size=max(last.size, each.offset + each.size - last.offset))
        else:
            joined.append(each)
    return joined
