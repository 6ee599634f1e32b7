"""Conflicts: the memory that pending commands use, and which of them a new use collides with.

Commands are indexed only on demand, which an in-order queue may never cause.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from operator import methodcaller

from urtrace.geometry.footprints import Footprint
from urtrace.geometry.index import FootprintIndex
from urtrace.geometry.regions import GAVE_UP
from urtrace.state.facts import Side
from urtrace.state.model import Command, MemoryUse, Space
from urtrace.state.order.timeline import Timeline
from urtrace.state.unchecked import Counts, Unchecked

_View = Callable[[MemoryUse], Sequence[Footprint]]
_footprints, _undecided = methodcaller("footprints"), methodcaller("undecided")


class Conflicts:
    def __init__(self, timeline: Timeline, unchecked: Counts) -> None:
        self._timeline, self._unchecked = timeline, unchecked
        timeline.on_reuse = self._clear
        self._clear()

    def _clear(self) -> None:
        self._listed = self._timed = 0
        self._users: dict[Space, int] = {}
        self._writers: dict[Space, int] = {}
        self._indexes: dict[tuple[Space, _View], FootprintIndex] = defaultdict(FootprintIndex)
        self._by_entry: dict[tuple[int, int], dict[Command, list[MemoryUse]]] = defaultdict(dict)

    def users(self) -> dict[Space, int]:
        """The set of commands that use each space. It may include some that are complete."""
        users, writers, timeline = self._users, self._writers, self._timeline
        if fresh := timeline.pending & ~self._listed:
            self._listed |= fresh
            for command in timeline.members(fresh):
                for use in command.uses:
                    users[use.space] = users.get(use.space, 0) | command.bit
                    if use.writes:
                        writers[use.space] = writers.get(use.space, 0) | command.bit
        return users

    def list_again(self, command: Command) -> None:
        """Index the command again, since its uses have changed."""
        self._listed &= ~command.bit
        for key in product((use.space for use in command.uses), (_footprints, _undecided)):
            if key in self._indexes:
                self._indexes[key].indexed &= ~command.bit

    def in_space_of(self, use: MemoryUse) -> int:
        """The commands that the use would conflict with, if they touched the same bytes."""
        users = self.users()
        return (users if use.writes else self._writers).get(use.space, 0)

    def of(self, use: MemoryUse, among: int) -> Iterator[tuple[Footprint, Side]]:
        """For each conflict with one of these commands: the use's footprint, and the other side."""
        if among := among & self.in_space_of(use):
            yield from self._meetings(use.space, use.footprints(), _footprints, among)

    def is_undecided(self, use: MemoryUse, among: int) -> bool:
        """Whether the use may conflict with one of them, in bytes that a kernel may not touch."""
        among &= self.in_space_of(use)
        space, undecided = use.space, use.undecided()
        return any(self._meetings(space, undecided, _footprints, among)) or any(
            self._meetings(space, [*undecided, *use.footprints()], _undecided, among)
        )

    def submitted_at(self, thread: int, time: int) -> list[tuple[Command, list[MemoryUse]]]:
        """The pending commands of one call. A graph's belong to the call that launched it."""
        for holder in self._timeline.members(~self._timed):
            for use in holder.uses:
                command = use.command or holder
                call = command.launch or command.call
                self._by_entry[call.thread, call.time].setdefault(command, []).append(use)
        self._timed = self._timeline.pending
        found = self._by_entry.get((thread, time), {}).items()
        return [(each, uses) for each, uses in found if each.holder().bit and each.holder().uses]

    def _meetings(
        self, space: Space, footprints: Sequence[Footprint], theirs: _View, among: int
    ) -> Iterator[tuple[Footprint, Side]]:
        index = self._index(space, theirs, among)
        for footprint in footprints:
            for holder in self._timeline.members(index.near(footprint) & among):
                for other in holder.uses:
                    for met in theirs(other) if other.space is space else ():
                        if common := footprint.conflict(met):
                            yield footprint, Side(other.command or holder, other, met)
                        elif common is GAVE_UP:
                            self._unchecked[Unchecked.COMPARISONS_GIVEN_UP] += 1

    def _index(self, space: Space, view: _View, wanted: int) -> FootprintIndex:
        index = self._indexes[space, view]
        for command in self._timeline.members(wanted & ~index.indexed):
            for use in command.uses:
                for footprint in view(use) if use.space is space else ():
                    index.add(footprint, command.bit)
        index.indexed |= wanted
        return index
