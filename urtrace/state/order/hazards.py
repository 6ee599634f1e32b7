"""Hazards: races between commands, and memory that is freed or changed under one."""

from collections.abc import Iterable
from itertools import islice

from urtrace.effects.kinds import ChangeVirtual, Free
from urtrace.geometry.regions import Region
from urtrace.state import facts
from urtrace.state.facts import Loss, Race, Side
from urtrace.state.memory.uses import write_of
from urtrace.state.model import Allocation, Command, MemoryUse, Object, Space
from urtrace.state.order.part import Part
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call
from urtrace.trace.records import Changed, HostChange, Outgrown

MAX_CONFLICTS = 16  # compared for one use, so that a racy program does not take quadratic time


class Hazards(Part):
    def find_races(self, command: Command, unordered: int) -> None:
        is_undecided = False
        for use in command.uses:
            if self._conflicts.in_space_of(use) & unordered:
                is_found = self.report(
                    Race(Side(command, use, own), other, self._is_native(other.command))
                    for own, other in islice(self._conflicts.of(use, unordered), MAX_CONFLICTS)
                )
                command.has_race = command.has_race or is_found
                is_undecided |= not is_found and self._conflicts.is_undecided(use, unordered)
        if is_undecided:
            command.has_race = command.has_race or None
            self._unchecked[Unchecked.RACES_UNDECIDED] += 1

    def is_written_by_another(self, command: Command, use: MemoryUse) -> bool:
        return any(self._conflicts.of(use, self._timeline.pending & ~command.bit))

    def free(self, free: Free, call: Call, is_enqueued: bool = False) -> Allocation | None:
        """End an allocation, and announce a pending command that still uses it."""
        allocation = self._allocations.starting_at(free.pointer)
        if not allocation or allocation.context is not self._objects.context_of(free.owner):
            self._announce(facts.StrayFree(free))
        if allocation:
            pending = 0 if is_enqueued or self._waits(free, call) else self._timeline.pending
            if users := pending and pending & self._conflicts.users().get(allocation, 0):
                self._lose(Loss.FREE, allocation, users)
            for subscriber in self._subscribers.allocation_freed:
                subscriber(allocation)
            if allocation.needs_map:
                self._mappings.drop(allocation)
            self._allocations.free(allocation, call, is_enqueued)
        return allocation

    def end_free(self, free: Free, freed: Allocation | None, call: Call) -> None:
        if self._waits(free, call) and freed:
            self.complete_users(freed)

    def _waits(self, free: Free, call: Call) -> bool:
        """SYCL's free promises no wait, even where the function that it calls does."""
        return free.waits and not (call.stack and self._stacks.is_sycl(call.stack))

    def complete_users(self, space: Space) -> None:
        users = self._timeline.members(self._conflicts.users().get(space, 0))
        self._timeline.complete(self._timeline.ancestors_of(users))

    def end_pool(self, pool: Object) -> None:
        for space, users in list(self._conflicts.users().items()):
            if isinstance(space, Allocation) and space.pool is pool:
                self._lose(Loss.POOL, space, users)

    def unmap_virtual(self, unmap: ChangeVirtual, space: Allocation) -> None:
        everything = write_of(space, Region(unmap.pointer, unmap.pointer + unmap.size))
        met = self._conflicts.of(everything, self._timeline.pending)
        self._lose(Loss.UNMAP, space, sum({side.command.holder().bit for _, side in met}))

    def host_changed(self, changed: Changed, call: Call) -> None:
        entry, how = (changed.thread, changed.entered), changed.how
        mapping, submitted = self._mappings.made_by(*entry), self._conflicts.submitted_at(*entry)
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
                is_native = self._is_native(command)
                self._announce(facts.HostChanged(command, use, how, is_native, bool(unseen)))
                for subscriber in self._subscribers.host_memory_changed:
                    subscriber(command)

    def host_overrun(self, outgrown: Outgrown, call: Call) -> None:
        for command, uses in self._conflicts.submitted_at(outgrown.thread, outgrown.entered):
            for use in (each for each in uses if not each.space):
                region = use.footprints()[0].region
                if region.start == outgrown.address:
                    command.is_reported = True
                    self._announce(facts.HostOverrun(command, use, region, outgrown.room))

    def _is_native(self, command: Command) -> bool:
        return bool(self._timeline.native & command.holder().bit)

    def report(self, races: Iterable[Race]) -> bool:
        """Announce the surest of these races. True if it is more than a guess."""
        race = max(races, key=_weight, default=None)
        if race and not self._is_upload_of_the_same(race):
            self._announce(race)
        return bool(race and not race.is_guess)

    def _is_upload_of_the_same(self, race: Race) -> bool:
        """After the host has read a buffer, SYCL uploads the same bytes while kernels read them."""
        later, earlier, buffer = race.later, race.earlier, race.later.use.space
        return (
            isinstance(buffer, Object)
            and not buffer.is_native
            and later.command.role == "copy"
            and not earlier.footprint.writes
            and all(self._stacks.is_sycl(each.command.call.stack) for each in (later, earlier))
        )

    def _lose(self, loss: Loss, allocation: Allocation, users: int) -> None:
        found = (
            facts.InUse(loss, allocation, command, self._is_native(command), use.is_guessed)
            for holder in self._timeline.members(users)
            for use in holder.uses
            if use.space is allocation and use.is_real()
            if (command := use.command or holder).role not in ("allocation", "free")
        )
        if surest := max(found, key=_weight_of_loss, default=None):
            self._announce(surest)


def _weight_of_loss(fact: facts.InUse) -> tuple[int, ...]:
    return not (fact.is_doubtful or fact.is_guess), fact.command.number


def _weight(race: Race) -> tuple[int, ...]:
    """Prefer the surest race, and then the latest command, which is the likeliest to wait for."""
    is_sure = not (race.is_doubtful or race.is_guess)
    return is_sure, race.is_certain, not race.has_kernel, race.earlier.command.number
