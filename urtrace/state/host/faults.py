"""Protection faults: checks the host's accesses that hit a protected page or a watchpoint."""

from collections.abc import Iterator
from itertools import islice

from urtrace.geometry.footprints import Footprint
from urtrace.geometry.regions import Region
from urtrace.state.facts import Side
from urtrace.state.host import facts
from urtrace.state.host.protected_ranges import ProtectedRanges, is_protected
from urtrace.state.host.requests import PAGE
from urtrace.state.model import Allocation, Mapping, MemoryUse, Object, Space
from urtrace.state.order.part import Part
from urtrace.trace.call import Call
from urtrace.trace.location import HostLine
from urtrace.trace.records import Actor, HostUse, Trapped

_MAX_CONFLICTS = 64  # among which the latest command is reported
_ACTIONS = {HostUse.READS: "host read", HostUse.WRITES: "host write", HostUse.FREES: "host free"}


class ProtectionFaults(Part):
    _ranges: ProtectedRanges

    def check(self, seen: Trapped, call: Call) -> None:
        at = HostLine(call.number, seen.thread, seen.stack, _ACTIONS[seen.use])
        allocations = self._allocations
        allocation = allocations.meant_by(seen.address)
        # The rest of an allocation's last page belongs to it too.
        if (owner := allocation or allocations.meant_by(seen.address - seen.address % PAGE)) and (
            (allocation and seen.use is HostUse.FREES)
            or (owner.freed and not owner.start % PAGE)
            or (self._is_closed(owner) and seen.actor is Actor.PROGRAM and not owner.start % PAGE)
        ):
            self._announce(facts.ForbiddenMemory(at, seen, owner))
            return
        region, writes = Region(seen.address, seen.address + seen.size), seen.use != HostUse.READS
        sides = islice(self._racing(allocation, region, writes), _MAX_CONFLICTS)
        if stale := next(self._stale_views(at, seen), None):
            self._announce(stale)
        elif side := max(sides, key=lambda each: each.command.number, default=None):
            is_pending, buffer = bool(side.command.bit), side.use.space
            if not is_pending and isinstance(buffer, Object) and self._is_sycls_free(seen):
                self._ranges.unprotect_buffer(buffer)
                return
            side.command.is_reported |= writes
            self._announce(facts.HostRace(at, seen, side, is_pending))
        elif allocation and (kernel := self._ranges.kernel_with(allocation)):
            self._announce(facts.SharedWithKernel(at, seen, allocation, kernel))

    def _is_sycls_free(self, seen: Trapped) -> bool:
        """SYCL frees a buffer's own host memory just before it releases the buffer, with an
        allocator that is compiled into the program. A watchpoint sees that free as a write. On a
        worker a write is a host task's."""
        may_free = seen.use is HostUse.WRITES and not self._stacks.is_on_worker(seen.stack)
        return (seen.use is HostUse.FREES or may_free) and self._stacks.is_inside_sycl(seen.stack)

    def _is_closed(self, allocation: Allocation) -> bool:
        is_unmapped = allocation.needs_map and not self._mappings.of(allocation)
        return is_unmapped or allocation.kind == "device"

    def _stale_views(self, at: HostLine, seen: Trapped) -> Iterator[facts.StaleView]:
        for ranges in self._ranges.of_buffers.values():
            unmap = ranges[None].unmap if None in ranges else None
            view = unmap and unmap.takes
            if unmap and isinstance(view, Mapping) and view.start <= seen.address < view.end:
                yield facts.StaleView(at, seen, unmap, view)

    def _racing(self, space: Space, region: Region, writes: bool) -> Iterator[Side]:
        yield from self._pending(space, region, writes)
        buffers = self._conflicts.users().keys() | self._ranges.of_buffers.keys()
        for buffer in (each for each in buffers if isinstance(each, Object) and each.host_pointer):
            inside = region.moved(-buffer.host_pointer)
            if inside.end > 0 and inside.start < (buffer.size or 0):
                yield from self._pending(buffer, inside, writes)
                for protected in self._ranges.of_buffers.get(buffer, {}).values():
                    yield from (s for s in protected.written if s.footprint.region.meets(inside))

    def _pending(self, space: Space, region: Region, writes: bool) -> Iterator[Side]:
        use = MemoryUse(space, "", writes, found=[Footprint(region, writes)])
        met = self._conflicts.of(use, self._ranges.commands)
        return (side for _, side in met if is_protected(side))
