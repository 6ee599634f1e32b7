"""The search: finds the bytes that one launch touches, and those that it may.

The launch's work-items and loop passes are cut into boxes in which an address has a constant
stride, and those give exact bytes. In any other box a few points are sampled, and the rest is
undecided. So kernels on separate slices are told apart, however they compute their offsets.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial

from msgspec import Struct, structs

from urtrace.geometry.footprints import Certainty, Footprint
from urtrace.geometry.regions import Region, Repeats, strided
from urtrace.kernels.analysis.memory import KernelAccess
from urtrace.kernels.analysis.terms import Loop
from urtrace.kernels.bytes import spans
from urtrace.kernels.bytes.boxes import ITEM_AXES, Axes, ExhaustedError, ItemBoxes, LaunchInputs
from urtrace.kernels.bytes.spans import Cut, Result, Span

_MAX_COST = 63  # of the cuts for one access
_MAX_TERMS, _MIN_TERMS = 8000, 400  # evaluated for a pointer, and for each access
_PLACED = (Certainty.EXACT, Certainty.LIKELY)


@lru_cache(maxsize=256)
def footprints_of(launch: LaunchInputs, accesses: tuple[KernelAccess, ...]) -> Sequence[Footprint]:
    """Counted from the accesses' pointer. An empty region stands for all of its allocation."""
    found = {footprint for search in searches(launch, accesses) for footprint in search.run()}
    return _joined({*found, *_interleaved(found)})


def searches(launch: LaunchInputs, accesses: Sequence[KernelAccess]) -> Iterator["Search"]:
    """One for each access through a pointer. They share their boxes, and the pointer's budget."""
    with closing(ItemBoxes(launch)) as boxes, closing(ItemBoxes(launch, True)) as estimates:
        for access in accesses:
            yield Search(access, boxes, estimates, max(_MAX_TERMS // len(accesses), _MIN_TERMS))


class Search(Struct):
    """Finds the footprints of one access."""

    access: KernelAccess
    _boxes: ItemBoxes
    _estimates: ItemBoxes
    _budget: int
    cost: int = 0  # in terms that were worked out
    _found: list[Footprint] = []
    _unplaced: list[Axes] = []  # boxes where it may happen at an unknown address

    def run(self) -> list[Footprint]:
        for attempt in (self._cover, self._sample_first_passes):
            self._boxes.budget = self._estimates.budget = self._budget
            try:
                attempt()
                break
            except (ExhaustedError, RecursionError):
                self._add(Certainty.UNDECIDED)
            finally:
                self.cost += 2 * self._budget - self._boxes.budget - self._estimates.budget
        if self._found and self.access.is_partial:
            self._add(Certainty.UNDECIDED)
        if self.access.is_partial or self._boxes.has_assumed:
            likely = partial(structs.replace, certainty=Certainty.LIKELY)
            return [likely(each) if each.is_certain else each for each in self._found]
        return self._found

    def _cover(self) -> None:
        access, cuts_left = self.access, _MAX_COST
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
                if self._place(Certainty.EXACT, offset, size):
                    continue
                cut = next((spans.cut_of(n) for n in (size, offset) if isinstance(n, Span)), None)
                if cut and cut.axis < ITEM_AXES and cut.cost > 1:
                    cut = None  # bisection finds a guard's edge, but makes no stride constant
            if cut and cut.axis >= ITEM_AXES and cut.cost == spans.BLIND:
                cut = spans.first_apart(cut.axis)  # early passes tend to show what later ones do
            if cut and cut.cost <= cuts_left and (is_sure or not self._unplaced):
                cuts_left -= cut.cost
                before, after = ranges[: cut.axis], ranges[cut.axis + 1 :]
                waiting += [((*before, n, *after), is_sure) for n in cut.parts(ranges[cut.axis])]
                continue
            self._add_undecided(offset, size)
            if is_sure:
                self._sample(ranges)
            elif not cut:
                self._unplaced.append(ranges)
        self._guess()

    def _sample_first_passes(self) -> None:
        for ranges in self._boxes.whole():
            self._sample((*ranges, *[range(1)] * len(self.access.loops)))
        self._guess()

    def _sample(self, ranges: Axes) -> None:
        access = self.access
        for point in dict.fromkeys(self._points(ranges)):
            box = self._boxes.at(point, access.loops)
            if (met := box.meets(access.guards)) is False:
                continue
            # A test of data in a loop is often what bounds it.
            is_likely = met or _is_first_pass(point)
            certainty = Certainty.EXACT if met is True else Certainty.LIKELY
            if not is_likely or not self._place(
                certainty, box.value(access.offset), box.value(access.size)
            ):
                self._unplaced.append(point)

    def _points(self, ranges: Axes) -> Iterator[Axes]:
        """Points on the box's diagonal, each in the first pass and in a pass as far along."""
        for fraction in (0, 0.5, 1):
            for of_passes in (0, fraction) if self.access.loops else (0,):
                point = tuple(_one_of(values, fraction) for values in ranges[:ITEM_AXES])
                for axis, loop in enumerate(self.access.loops, ITEM_AXES):
                    passes = ranges[axis] if axis < len(ranges) else self._sure_passes(point, loop)
                    point = (*point, _one_of(passes, of_passes))
                yield point

    def _sure_passes(self, point: Axes, loop: Loop) -> range:
        box = self._boxes.at(point, self.access.loops)
        if not box.meets(self.access.guards) or isinstance(passes := box.passes(loop), Cut):
            return range(1)
        return range(passes.least)

    def _guess(self) -> None:
        """Guess the bytes of an access that may happen, and of which no address is known."""
        access = self.access
        if not self._unplaced or any(each.certainty in _PLACED for each in self._found):
            return
        self._add(Certainty.SOMEWHERE)
        self._add(Certainty.GUESS, 0, 1)
        for number, point in enumerate(filter(_is_first_pass, self._unplaced)):
            if not number or self._boxes.at(point, access.loops).meets(access.guards):
                offset = self._estimates.at(point, access.loops).value(access.offset)
                self._place(Certainty.LIKELY, offset, 1)

    def _place(self, certainty: Certainty, offset: Result, size: Result) -> bool:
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
            self._add(certainty, span.low, size, repeats)
        return len(repeats) <= 2

    def _add_undecided(self, offset: Result, size: Result) -> None:
        if offset is None or size is None:
            offset = size = 0
        span = spans.spread(offset)
        self._add(Certainty.UNDECIDED, span.low, span.high - span.low + spans.spread(size).high)

    def _add(self, certainty: Certainty, at: int = 0, size: int = 0, repeats: Repeats = ()) -> None:
        region, access = strided(at, max(size, 0), repeats), self.access
        self._found.append(Footprint(region, access.writes, access.is_atomic, certainty))


def _one_of(values: range, fraction: float) -> range:
    chosen = values[min(int(len(values) * fraction), len(values) - 1)]
    return range(chosen, chosen + 1)


def _is_first_pass(ranges: Axes) -> bool:
    return not any(passes.start for passes in ranges[ITEM_AXES:])


def _interleaved(found: set[Footprint]) -> Iterator[Footprint]:
    """Where strided footprints fill each other's gaps, as in a grid-stride loop, solid ones."""
    matrices: dict[tuple[Certainty, bool, bool, int], list[Footprint]] = defaultdict(list)
    for each in found:
        if len(each.region.repeats) == 1:
            kind = each.certainty, each.writes, each.is_atomic, each.region.row_pitch
            matrices[kind].append(each)
    for (*_, pitch), columns in matrices.items():
        row, *others = _joined({_row(each, 0) for each in columns})
        if not others and row.region.row_size >= pitch:
            rows = min(each.region.height for each in columns)
            yield _solid(row, row.region.start, row.region.end + pitch * (rows - 1))
            yield from (_row(each, each.region.height - 1) for each in columns)


def _joined(found: set[Footprint]) -> list[Footprint]:
    """Neighbours become one, so that a kernel is seen to cover a whole allocation."""
    joined: list[Footprint] = []
    for each in sorted(found, key=lambda e: (_kind(e), e.region.start, e.region.row_size)):
        new, last = each.region, (joined[-1] if joined else each).region
        is_alike = joined and not new.width and _kind(joined[-1]) == _kind(each)
        if is_alike and last.row_size and new.row_size and new.start <= last.end:
            joined[-1] = _solid(each, last.start, max(last.end, new.end))
        else:
            joined.append(each)
    return joined


def _kind(footprint: Footprint) -> tuple[Certainty, Repeats, bool, bool]:
    return footprint.certainty, footprint.region.repeats, footprint.writes, footprint.is_atomic


def _row(footprint: Footprint, number: int) -> Footprint:
    start = footprint.region.start + number * footprint.region.row_pitch
    return _solid(footprint, start, start + footprint.region.width)


def _solid(like: Footprint, start: int, end: int) -> Footprint:
    return structs.replace(like, region=Region(start, end))
