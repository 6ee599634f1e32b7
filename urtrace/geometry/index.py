"""The index of address ranges that may overlap: a search looks only at those nearby."""

from collections import defaultdict
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from urtrace.geometry.footprints import Footprint

S = TypeVar("S", int, frozenset[Any])  # a set of commands, or of anything else


class Cells(Generic[S]):
    """A grid for each power of two. A range is in at most two cells, of the grid that fits it."""

    def __init__(self, empty: S) -> None:
        self._empty: S = empty
        self._levels: dict[int, dict[int, S]] = {}

    def __bool__(self) -> bool:
        return bool(self._levels)

    def add(self, start: int, end: int, items: S) -> None:
        cells = self._levels.setdefault(level := _level_of(start, end), {})
        for cell in {start >> level, end - 1 >> level}:
            cells[cell] = cells.get(cell, self._empty) | items

    def remove(self, start: int, end: int, items: S) -> None:
        cells = self._levels[level := _level_of(start, end)]
        for cell in {start >> level, end - 1 >> level}:
            if left := cells.pop(cell) ^ items:
                cells[cell] = left
        if not cells:
            del self._levels[level]

    def near(self, start: int, end: int) -> S:
        """All the items whose ranges overlap this one, and few others."""
        found = self._empty
        for level, cells in self._levels.items():
            first, last = start >> level, end - 1 >> level
            for cell in range(first, last + 1) if last - first < len(cells) else cells:
                if first <= cell <= last and cell in cells:
                    found |= cells[cell]
        return found


class _Kind(NamedTuple):
    """Thousands of unordered atomics, scattered writes or matrix columns may span the same
    addresses. Grouping them by kind shows that they do not conflict, without comparing each."""

    writes: bool
    is_atomic: bool
    is_somewhere: bool
    level: int
    pitch: int  # 0 unless each row begins at the same column

    def may_conflict(self, other: "_Kind") -> bool:
        """False only if `Footprint.conflict` finds nothing for any two of these kinds."""
        if not (self.writes or other.writes) or (self.is_atomic and other.is_atomic):
            return False
        vague, exact = (self, other) if self.is_somewhere else (other, self)
        return not vague.is_somewhere or (not exact.is_somewhere and exact.level >= vague.level)


class FootprintIndex:
    """The footprints of commands in one space."""

    def __init__(self) -> None:
        self.indexed = 0
        self._addresses: defaultdict[_Kind, Cells[int]] = defaultdict(partial(Cells, 0))
        self._columns: defaultdict[_Kind, Cells[int]] = defaultdict(partial(Cells, 0))

    def add(self, footprint: Footprint, command: int) -> None:
        kind, region = _kind_of(footprint), footprint.region
        self._addresses[kind].add(region.start, region.end, command)
        if kind.pitch:
            column = region.start % kind.pitch
            self._columns[kind].add(column, column + region.width, command)

    def near(self, footprint: Footprint) -> int:
        """Every command that the footprint conflicts with, and few others."""
        own, region, found = _kind_of(footprint), footprint.region, 0
        for kind, cells in self._addresses.items():
            if own.may_conflict(kind):
                commands = cells.near(region.start, region.end)
                if kind.pitch == own.pitch != 0:
                    commands &= self._in_columns(kind, region.start % kind.pitch, region.width)
                found |= commands
        return found

    def _in_columns(self, kind: _Kind, column: int, width: int) -> int:
        found = 0
        for start in (column - kind.pitch, column, column + kind.pitch):  # a row may wrap around
            found |= self._columns[kind].near(start, start + width)
        return found


def _level_of(start: int, end: int) -> int:
    return (end - start - 1).bit_length()


def _kind_of(footprint: Footprint) -> _Kind:
    region = footprint.region
    pitch = region.row_pitch if region.width and not region.slice_pitch % region.row_pitch else 0
    level = _level_of(region.start, region.end)
    return _Kind(footprint.writes, footprint.is_atomic, footprint.is_somewhere, level, pitch)
