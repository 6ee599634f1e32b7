"""The memory of pending commands, indexed so that a new one meets only its neighbours."""

from collections.abc import Iterator

from urtrace.state.commands import Command, Reach, Space, Touch
from urtrace.state.regions import Region
from urtrace.state.timeline import Timeline


class _Grid:
    """A region lies in at most two cells of the level whose cells are just as large as it."""

    def __init__(self) -> None:
        self.indexed = 0
        self._levels: dict[tuple[int, bool], dict[int, int]] = {}  # apart for writes

    def add(self, touch: Touch, command: int) -> None:
        start, end = touch.region.start, touch.region.end
        level = (end - start - 1).bit_length()
        cells = self._levels.setdefault((level, touch.writes), {})
        for cell in {start >> level, end - 1 >> level}:
            cells[cell] = cells.get(cell, 0) | command

    def near(self, touch: Touch) -> int:
        found = 0
        for (level, writes), cells in self._levels.items():
            if writes or touch.writes:
                first, last = touch.region.start >> level, touch.region.end - 1 >> level
                for cell in range(first, last + 1) if last - first < len(cells) else cells:
                    if first <= cell <= last and cell in cells:
                        found |= cells[cell]
        return found


class Footprints:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.users: dict[Space, int] = timeline.new_table()
        self.writers: dict[Space, int] = timeline.new_table()
        self._grids: dict[Space, _Grid] = {}
        timeline.on_reuse = self._grids.clear

    def add(self, reach: Reach, command: Command) -> None:
        space = reach.space
        self.users[space] = self.users.get(space, 0) | command.bit
        if reach.writes:
            self.writers[space] = self.writers.get(space, 0) | command.bit

    def rivals(self, reach: Reach) -> int:
        """The commands that it would collide with, if they touched the same bytes."""
        return (self.users if reach.writes else self.writers).get(reach.space, 0)

    def conflicts(self, reach: Reach, among: int) -> Iterator[tuple[Touch, Command, Reach, Touch]]:
        """This reach's touch, and the other command's, for each that meet with a write."""
        space = reach.space
        among &= self.rivals(reach)
        if not among:
            return
        grid = self._grid(space, among)
        for touch in reach.touches():
            for command in self._timeline.members(grid.near(touch) & among):
                for other in command.reaches:
                    for met in other.touches() if other.space is space else ():
                        if touch.conflict(met):
                            yield touch, command, other, met

    def users_of(self, space: Space, region: Region, among: int) -> int:
        everything = Reach(space, "", True, [Touch(region, writes=True)])
        return sum({command.bit for _, command, _, _ in self.conflicts(everything, among)})

    def _grid(self, space: Space, wanted: int) -> _Grid:
        grid = self._grids.get(space) or self._grids.setdefault(space, _Grid())
        for command in self._timeline.members(wanted & ~grid.indexed):
            for reach in command.reaches:
                for touch in reach.touches() if reach.space is space else ():
                    grid.add(touch, command.bit)
        grid.indexed |= wanted
        return grid
