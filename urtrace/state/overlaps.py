"""Address ranges that may overlap, indexed so that a search meets only its neighbours."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from urtrace.state.regions import Region

T = TypeVar("T")


class Overlaps(Generic[T]):
    """A range is kept in the cell of its start, on the level whose cells are as large as it."""

    def __init__(self) -> None:
        self._levels: dict[int, dict[int, dict[T, Region]]] = {}

    def __bool__(self) -> bool:
        return bool(self._levels)

    def add(self, item: T, region: Region) -> None:
        level = _level_of(region)
        cells = self._levels.setdefault(level, {})
        cells.setdefault(region.start >> level, {})[item] = region

    def remove(self, item: T, region: Region) -> None:
        level = _level_of(region)
        cells, cell = self._levels[level], region.start >> level
        del cells[cell][item]
        if not cells[cell]:
            del cells[cell]
        if not cells:
            del self._levels[level]

    def within(self, sought: Region) -> Iterator[T]:
        """Those that reach between its start and its end."""
        for level, cells in self._levels.items():
            near = range((sought.start >> level) - 1, (sought.end >> level) + 1)
            for cell in near if near.stop - near.start < len(cells) else cells:
                for item, region in cells.get(cell, {}).items():
                    if region.start < sought.end and sought.start < region.end:
                        yield item


def _level_of(region: Region) -> int:
    return (region.end - region.start).bit_length()
