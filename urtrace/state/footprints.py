"""The memory that pending commands use, and which of them a new one collides with."""

from collections.abc import Callable, Iterator, Sequence
from operator import methodcaller

from urtrace.state.commands import Command, Reach, Space, Touch
from urtrace.state.grid import Grid
from urtrace.state.regions import UNDECIDED, Region
from urtrace.state.timeline import Timeline
from urtrace.unchecked import Counts, Unchecked

_View = Callable[[Reach], Sequence[Touch]]
_touches, _doubts = methodcaller("touches"), methodcaller("doubts")


class Footprints:
    def __init__(self, timeline: Timeline, unchecked: Counts) -> None:
        self._unchecked = unchecked
        self._timeline = timeline
        self.users: dict[Space, int] = timeline.new_table()
        self.writers: dict[Space, int] = timeline.new_table()
        self._grids: dict[tuple[Space, _View], Grid] = {}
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
        if among := among & self.rivals(reach):
            yield from self._meetings(reach.space, reach.touches(), _touches, among)

    def is_in_doubt(self, reach: Reach, among: int) -> bool:
        """Whether it may collide with one of them, in bytes that a kernel may or may not touch."""
        among &= self.rivals(reach)
        space, doubts = reach.space, reach.doubts()
        return any(self._meetings(space, doubts, _touches, among)) or any(
            self._meetings(space, [*doubts, *reach.touches()], _doubts, among)
        )

    def users_of(self, space: Space, region: Region, among: int) -> int:
        everything = Reach(space, "", True, [Touch(region, writes=True)])
        return sum({command.bit for _, command, _, _ in self.conflicts(everything, among)})

    def _meetings(
        self, space: Space, touches: Sequence[Touch], theirs: _View, among: int
    ) -> Iterator[tuple[Touch, Command, Reach, Touch]]:
        grid = self._grid(space, theirs, among)
        for touch in touches:
            for command in self._timeline.members(grid.near(touch) & among):
                for other in command.reaches:
                    for met in theirs(other) if other.space is space else ():
                        if common := touch.conflict(met):
                            yield touch, command, other, met
                        elif common is UNDECIDED:
                            self._unchecked[Unchecked.COMPARISONS_GIVEN_UP] += 1

    def _grid(self, space: Space, view: _View, wanted: int) -> Grid:
        grid = self._grids.get((space, view)) or self._grids.setdefault((space, view), Grid())
        for command in self._timeline.members(wanted & ~grid.indexed):
            for reach in command.reaches:
                for touch in view(reach) if reach.space is space else ():
                    grid.add(touch, command.bit)
        grid.indexed |= wanted
        return grid
