"""Traps: judges the host's own accesses, which the shim has caught."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from urtrace.state import facts
from urtrace.state.facts import Announce, Side
from urtrace.state.memory.regions import Region
from urtrace.state.memory.spaces import Allocation, Mapping, Space
from urtrace.state.memory.uses import Footprint, MemoryUse
from urtrace.state.objects.object import Object
from urtrace.state.order.leases import is_leased
from urtrace.state.order.orders import PAGE
from urtrace.trace.call import Call
from urtrace.trace.location import HostLine
from urtrace.trace.records import Actor, HostUse, Outgrown, Trapped

if TYPE_CHECKING:
    from urtrace.state.state import State

_MAX_CONFLICTS = 64  # that are looked through for the latest
_ACTIONS = {HostUse.READS: "host read", HostUse.WRITES: "host write", HostUse.FREES: "host free"}


class Traps:
    def __init__(self, state: "State", announce: Announce) -> None:
        self._state, self._announce = state, announce

    def judge(self, seen: Trapped, call: Call) -> None:
        at = HostLine(call.number, seen.thread, seen.stack, _ACTIONS[seen.use])
        allocations = self._state.allocations
        allocation = allocations.meant_by(seen.address)
        # The rest of an allocation's last page is its own too.
        if (owner := allocation or allocations.meant_by(seen.address - seen.address % PAGE)) and (
            (allocation and seen.use is HostUse.FREES)
            or (owner.freed and not owner.start % PAGE)
            or (self._is_closed(owner) and seen.actor is Actor.PROGRAM and not owner.start % PAGE)
        ):
            self._announce(facts.ForbiddenMemory(at, seen, owner))
            return
        region, writes = Region(seen.address, seen.address + seen.size), seen.use != HostUse.READS
        sides = islice(self._conflicts(allocation, region, writes), _MAX_CONFLICTS)
        if stale := next(self._stale_views(at, seen), None):
            self._announce(stale)
        elif side := max(sides, key=lambda each: each.command.number, default=None):
            side.command.is_reported |= writes
            self._announce(facts.HostRace(at, seen, side, is_pending=bool(side.command.bit)))

    def outgrow(self, outgrown: Outgrown, call: Call) -> None:
        conflicts = self._state.hazards.conflicts
        for command, uses in conflicts.submitted_at(outgrown.thread, outgrown.entered):
            for use in (each for each in uses if not each.space):
                region = use.footprints()[0].region
                if region.start == outgrown.address:
                    command.is_reported = True
                    self._announce(facts.HostOverrun(command, use, region, outgrown.room))

    def _is_closed(self, allocation: Allocation) -> bool:
        is_unmapped = allocation.needs_map and not self._state.mappings.of(allocation)
        return is_unmapped or allocation.kind == "device"

    def _stale_views(self, at: HostLine, seen: Trapped) -> Iterator[facts.StaleView]:
        for leases in self._state.leases.of_buffers.values():
            unmap = leases[None].unmap if None in leases else None
            if (
                unmap
                and isinstance(view := unmap.takes, Mapping)
                and view.start <= seen.address < view.end
            ):
                yield facts.StaleView(at, seen, unmap, view)

    def _conflicts(self, space: Space, region: Region, writes: bool) -> Iterator[Side]:
        yield from self._pending(space, region, writes)
        state = self._state
        buffers = state.hazards.conflicts.users().keys() | state.leases.of_buffers.keys()
        for buffer in (each for each in buffers if isinstance(each, Object) and each.host_pointer):
            inside = Region(region.start - buffer.host_pointer, region.end - buffer.host_pointer)
            if inside.end > 0 and inside.start < (buffer.size or 0):
                yield from self._pending(buffer, inside, writes)
                for lease in state.leases.of_buffers.get(buffer, {}).values():
                    yield from (s for s in lease.written if s.footprint.region.meets(inside))

    def _pending(self, space: Space, region: Region, writes: bool) -> Iterator[Side]:
        use = MemoryUse(space, "", writes, [Footprint(region, writes)], None)
        met = self._state.hazards.conflicts.of(use, self._state.leases.leased)
        return (side for _, side in met if is_leased(side))
