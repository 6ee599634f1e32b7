"""Hazards: races between commands, and memory that goes or changes under a pending one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from urtrace.effects.kinds import ChangeVirtual
from urtrace.state import facts
from urtrace.state.facts import Announce, HostChange, Loss, Race, Side
from urtrace.state.memory.mappings import Mappings
from urtrace.state.memory.regions import Region
from urtrace.state.memory.spaces import Allocation, Space
from urtrace.state.memory.uses import Footprint, MemoryUse, meetings, write_of
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command
from urtrace.state.order.conflicts import Conflicts
from urtrace.state.order.timeline import Timeline
from urtrace.state.stacks import Stacks
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.trace.records import Changed

_MAX_CONFLICTS = 16  # looked at for one use, so that a racy program is not quadratic


class Other(NamedTuple):
    """An earlier command, with what it loses once it is complete."""

    command: Command
    uses: Sequence[MemoryUse]
    is_native: bool


class Hazards:
    def __init__(
        self,
        announce: Announce,
        timeline: Timeline,
        mappings: Mappings,
        stacks: Stacks,
        unchecked: Counts,
    ) -> None:
        self._announce, self._stacks, self._unchecked = announce, stacks, unchecked
        self._timeline, self._mappings = timeline, mappings
        self.conflicts = Conflicts(timeline, unchecked)

    def find_races(self, command: Command, unordered: int) -> None:
        is_undecided = False
        for use in command.uses:
            if self.conflicts.in_space_of(use) & unordered:
                is_found = self._find_race(command, use, unordered)
                is_undecided |= not is_found and self.conflicts.is_in_doubt(use, unordered)
        if is_undecided:
            self._unchecked[Unchecked.RACES_UNDECIDED] += 1

    def find_races_with(
        self, command: Command, uses: Sequence[MemoryUse], others: Sequence[Other]
    ) -> None:
        """For commands that were unordered when this one came, and may be complete by now."""
        is_undecided = False
        for use in uses:
            near = [(each, its) for each in others for its in each.uses if its.space is use.space]
            races = (
                Race(Side(command, use, own), Side(each.command, its, met), each.is_native)
                for each, its in near
                if use.writes or its.writes
                for own, met in islice(meetings(use.footprints(), its.footprints()), _MAX_CONFLICTS)
            )
            is_undecided |= not self._report(races) and any(
                any(meetings(_all_of(use), _all_of(its)))
                for _, its in near
                if use.writes or its.writes
            )
        if is_undecided:
            self._unchecked[Unchecked.RACES_UNDECIDED] += 1

    def is_written_by_another(self, command: Command, use: MemoryUse) -> bool:
        return any(self.conflicts.of(use, self._timeline.pending & ~command.bit))

    def free(self, allocation: Allocation) -> None:
        if users := self.conflicts.users().get(allocation, 0) & self._timeline.pending:
            self._lose(Loss.FREE, allocation, users)

    def complete_users(self, space: Space) -> None:
        users = self._timeline.members(self.conflicts.users().get(space, 0))
        self._timeline.complete(self._timeline.ancestors_of(users))

    def end_pool(self, pool: Object) -> None:
        for space, users in list(self.conflicts.users().items()):
            if isinstance(space, Allocation) and space.pool is pool:
                self._lose(Loss.POOL, space, users)

    def unmap_virtual(self, unmap: ChangeVirtual, space: Allocation) -> None:
        everything = write_of(space, Region(unmap.pointer, unmap.pointer + unmap.size))
        met = self.conflicts.of(everything, self._timeline.pending)
        self._lose(Loss.UNMAP, space, sum({side.command.holder().bit for _, side in met}))

    def host_changed(self, changed: Changed) -> Iterator[Command]:
        """Yields the commands that it has reported."""
        entry, how = (changed.thread, changed.entered), HostChange(changed.how)
        mapping, submitted = self._mappings.made_by(*entry), self.conflicts.submitted_at(*entry)
        if how is HostChange.UNWATCHED:
            if mapping or submitted:
                self._unchecked[Unchecked.COPIES_NOT_WATCHED] += 1
            return
        is_rewritten = how is HostChange.REWRITTEN
        if mapping and is_rewritten:
            self._announce(facts.MappingChanged(mapping))
        for command, uses in submitted:
            watched = [use for use in uses if not use.writes and not isinstance(use.space, Object)]
            if how is HostChange.RETURNED:
                watched = [use for use in uses if not use.space]
            for use in watched[:1]:
                if command.is_reported or (
                    is_rewritten
                    and (command.source_may_change or self.is_written_by_another(command, use))
                ):
                    continue
                unseen = is_rewritten and self._timeline.with_unseen_writers & command.holder().bit
                self._announce(
                    facts.HostChanged(command, use, how, self._is_native(command), bool(unseen))
                )
                yield command

    def _is_native(self, command: Command) -> bool:
        return bool(self._timeline.native & command.holder().bit)

    def _find_race(self, command: Command, use: MemoryUse, unordered: int) -> bool:
        races = (
            Race(Side(command, use, own), other, self._is_native(other.command))
            for own, other in islice(self.conflicts.of(use, unordered), _MAX_CONFLICTS)
        )
        return self._report(races)

    def _report(self, races: Iterable[Race]) -> bool:
        """Whether there is one that is more than a guess."""
        race = max(races, key=_weight, default=None)
        if race and not self._is_upload_of_the_same(race):
            self._announce(race)
        return bool(race and not race.is_guess)

    def _is_upload_of_the_same(self, race: Race) -> bool:
        """Once the host has read a buffer, SYCL sends it to a GPU again beside its readers."""
        later, earlier, buffer = race.later, race.earlier, race.later.use.space
        return (
            isinstance(buffer, Object)
            and not buffer.is_native
            and later.command.role == "copy"
            and not earlier.footprint.writes
            and all(self._stacks.is_sycl(each.command.call.stack) for each in (later, earlier))
        )

    def _lose(self, loss: Loss, allocation: Allocation, users: int) -> None:
        using = (
            (use.command or holder, not use.is_sure())
            for holder in self._timeline.members(users)
            for use in holder.uses
            if use.space is allocation and use.is_real()
        )
        found = [
            facts.InUse(loss, allocation, command, self._is_native(command), is_guess)
            for command, is_guess in using
            if command.role not in ("allocation", "free")
        ]
        if found:
            self._announce(
                max(found, key=lambda e: (not (e.is_doubtful or e.is_guess), e.command.number))
            )


def _all_of(use: MemoryUse) -> list[Footprint]:
    return [*use.footprints(), *use.doubts()]


def _weight(race: Race) -> tuple[int, ...]:
    """The surest, and of those the latest, since waiting for it is the likeliest cure."""
    earlier = race.earlier.command
    return (
        not (race.is_doubtful or race.is_guess),
        race.is_certain,
        not race.has_kernel,
        earlier.number,
    )
