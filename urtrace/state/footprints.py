"""The memory that pending commands use, and which of them a new one collides with."""

from collections.abc import Iterator

from urtrace.state.commands import Command, Reach, Space, Touch
from urtrace.state.grid import Grid
from urtrace.state.regions import Region
from urtrace.state.timeline import Timeline


class Footprints:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.users: dict[Space, int] = timeline.new_table()
        self.writers: dict[Space, int] = timeline.new_table()
        self._grids: dict[Space, Grid] = {}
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

    def _grid(self, space: Space, wanted: int) -> Grid:
        grid = self._grids.get(space) or self._grids.setdefault(space, Grid())
        for command in self._timeline.members(wanted & ~grid.indexed):
            for reach in command.reaches:
                for touch in reach.touches() if reach.space is space else ():
                    grid.add(touch, command.bit)
        grid.indexed |= wanted
        return grid
