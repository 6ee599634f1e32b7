"""Conflicts: the memory that pending commands use, and which of them a new use collides with.

Commands are indexed only once somebody asks, which on an in-order queue may be never.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from operator import methodcaller

from urtrace.state.facts import Side
from urtrace.state.memory.index import FootprintIndex
from urtrace.state.memory.regions import UNDECIDED
from urtrace.state.memory.spaces import Space
from urtrace.state.memory.uses import Footprint, MemoryUse
from urtrace.state.order.command import Command
from urtrace.state.order.timeline import Timeline
from urtrace.state.unchecked import Counts, Unchecked

_View = Callable[[MemoryUse], Sequence[Footprint]]
_footprints, _doubts = methodcaller("footprints"), methodcaller("doubts")


class Conflicts:
    _listed: int
    _timed: int

    def __init__(self, timeline: Timeline, unchecked: Counts) -> None:
        self._timeline, self._unchecked = timeline, unchecked
        timeline.on_reuse = self._clear
        self._clear()

    def users(self) -> dict[Space, int]:
        """The commands that use each space, and some that are complete."""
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
        """Its uses have changed."""
        self._listed &= ~command.bit
        for key in product((use.space for use in command.uses), (_footprints, _doubts)):
            if key in self._indexes:
                self._indexes[key].indexed &= ~command.bit

    def in_space_of(self, use: MemoryUse) -> int:
        """The commands that it would collide with, if they touched the same bytes."""
        users = self.users()
        return (users if use.writes else self._writers).get(use.space, 0)

    def of(self, use: MemoryUse, among: int) -> Iterator[tuple[Footprint, Side]]:
        """Its own footprint and the other side, for each two that meet with a write."""
        if among := among & self.in_space_of(use):
            yield from self._meetings(use.space, use.footprints(), _footprints, among)

    def is_in_doubt(self, use: MemoryUse, among: int) -> bool:
        """Whether it may collide with one of them, in bytes that a kernel may or may not touch."""
        among &= self.in_space_of(use)
        space, doubts = use.space, use.doubts()
        return any(self._meetings(space, doubts, _footprints, among)) or any(
            self._meetings(space, [*doubts, *use.footprints()], _doubts, among)
        )

    def submitted_at(self, thread: int, time: int) -> list[tuple[Command, list[MemoryUse]]]:
        """What one call has submitted. A recorded copy takes its source as it is at each launch."""
        for holder in self._timeline.members(~self._timed):
            for use in holder.uses:
                command = use.command or holder
                call = command.launch or command.call
                self._by_entry[call.thread, call.time].setdefault(command, []).append(use)
        self._timed = self._timeline.pending
        found = self._by_entry.get((thread, time), {}).items()
        return [(each, uses) for each, uses in found if (held := each.holder()).bit and held.uses]

    def _clear(self) -> None:
        self._listed = self._timed = 0
        self._users: dict[Space, int] = {}
        self._writers: dict[Space, int] = {}
        self._indexes: dict[tuple[Space, _View], FootprintIndex] = defaultdict(FootprintIndex)
        self._by_entry: dict[tuple[int, int], dict[Command, list[MemoryUse]]] = defaultdict(dict)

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
                        elif common is UNDECIDED:
                            self._unchecked[Unchecked.COMPARISONS_GIVEN_UP] += 1

    def _index(self, space: Space, view: _View, wanted: int) -> FootprintIndex:
        index = self._indexes[space, view]
        for command in self._timeline.members(wanted & ~index.indexed):
            for use in command.uses:
                for footprint in view(use) if use.space is space else ():
                    index.add(footprint, command.bit)
        index.indexed |= wanted
        return index
