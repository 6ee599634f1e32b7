"""The touches of commands in one space, indexed so that a new one meets only those it may hit."""

from collections import defaultdict
from typing import NamedTuple

from urtrace.state.commands import Touch


class _Cells:
    """A range lies in at most two cells of the level whose cells are just as large as it."""

    def __init__(self) -> None:
        self._levels: dict[int, dict[int, int]] = {}

    def add(self, start: int, end: int, command: int) -> None:
        level = _level_of(start, end)
        cells = self._levels.setdefault(level, {})
        for cell in {start >> level, end - 1 >> level}:
            cells[cell] = cells.get(cell, 0) | command

    def near(self, start: int, end: int) -> int:
        found = 0
        for level, cells in self._levels.items():
            first, last = start >> level, end - 1 >> level
            for cell in range(first, last + 1) if last - first < len(cells) else cells:
                if first <= cell <= last and cell in cells:
                    found |= cells[cell]
        return found


class _Kind(NamedTuple):
    """Atomics, scattered writes and a matrix's columns may be unordered in their thousands, all
    over the same addresses. Their kinds say that they do not collide, with no look at each."""

    writes: bool
    is_atomic: bool
    is_somewhere: bool
    level: int
    pitch: int  # 0 unless each row begins at the same column

    def may_conflict(self, other: "_Kind") -> bool:
        """As `Touch.conflict` would have it."""
        if not (self.writes or other.writes) or (self.is_atomic and other.is_atomic):
            return False
        vague, exact = (self, other) if self.is_somewhere else (other, self)
        return not vague.is_somewhere or (not exact.is_somewhere and exact.level >= vague.level)


class Grid:
    def __init__(self) -> None:
        self.indexed = 0
        self._addresses: defaultdict[_Kind, _Cells] = defaultdict(_Cells)
        self._columns: defaultdict[_Kind, _Cells] = defaultdict(_Cells)

    def add(self, touch: Touch, command: int) -> None:
        kind, region = _kind_of(touch), touch.region
        self._addresses[kind].add(region.start, region.end, command)
        if kind.pitch:
            column = region.start % kind.pitch
            self._columns[kind].add(column, column + region.width, command)

    def near(self, touch: Touch) -> int:
        """Every command that it conflicts with, and few others."""
        own, region, found = _kind_of(touch), touch.region, 0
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


def _kind_of(touch: Touch) -> _Kind:
    region = touch.region
    pitch = region.row_pitch if region.width and not region.slice_pitch % region.row_pitch else 0
    level = _level_of(region.start, region.end)
    return _Kind(touch.writes, touch.is_atomic, touch.is_somewhere, level, pitch)
