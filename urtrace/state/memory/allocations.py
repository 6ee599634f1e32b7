"""Allocations: USM and virtual ranges, both the live ones and those freed lately."""

from collections import deque
from collections.abc import Iterable

from urtrace.effects.handles import POINTER
from urtrace.effects.kinds import Allocate, Free, Register, Reveal, Unregister
from urtrace.geometry.ranges import Range, Ranges
from urtrace.geometry.regions import Region
from urtrace.state.model import Allocation, Piece
from urtrace.state.objects.handles import Objects
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.trace.call import Call
from urtrace.trace.records import Evicted, Quarantined, Unmapped

_MAX_FREED = 1 << 14
_MAX_FREEING = 64  # frees that may be under way, with their red zones yet to be checked
_UNDERRUN_ODDS = 4
_NOT_QUARANTINED = Unchecked.FREES_NOT_QUARANTINED


class Allocations:
    def __init__(self, objects: Objects, unchecked: Counts, has_red_zones: bool) -> None:
        self._objects, self._unchecked, self.has_red_zones = objects, unchecked, has_red_zones
        self.registered: Ranges[Region] = Ranges()  # plain host memory that devices can use
        # Only a pool overlaps others. A freed allocation stays until its address is reused.
        self._known: Ranges[Allocation] = Ranges()
        self.by_start = self._known.by_start
        self._freed: deque[Allocation] = deque()
        self._unfreed: dict[int, Allocation] = {}  # by number; some are no longer in `_known`
        self._count = 0
        self.has_revealed = False  # whether there is memory of unknown size
        self.has_virtual = False
        self.not_host_memory: set[int] = set()  # addresses in the current call that are unmapped

    # ---- Queries ----

    def live_at(self, pointer: int) -> Allocation | None:
        found = self.by_start.get(pointer) or self._known.at_or_before(pointer)
        while found and (pointer >= found.end or found.freed):
            found = found.outer
        return found

    def live_within(self, start: int, end: int) -> Allocation | None:
        starts = (max(each.start, start) for each in self._known.overlapping(start, end))
        return next(filter(None, map(self.live_at, starts)), None)

    def freed_at(self, pointer: int) -> Allocation | None:
        """The allocation that was last freed here. Host memory may have its address by now."""
        found = self._known.at(pointer)
        return found if found and found.freed else None

    def meant_by(self, pointer: int) -> Allocation | None:
        """The live allocation here, or else the freed one if no other memory can be here."""
        if live := self.live_at(pointer):
            return live
        freed = self.freed_at(pointer)
        return freed if freed and (freed.is_reserved or pointer in self.not_host_memory) else None

    def starting_at(self, pointer: int) -> Allocation | None:
        """The live allocation that a free of this pointer would end."""
        found = self.by_start.get(pointer)
        while found and found.freed:
            found = found.outer
        return found if found and found.start == pointer else None

    def freed_before(self, free: Free) -> Allocation | None:
        """The freed allocation that started at this pointer, unless another may start there."""
        freed, context = self.by_start.get(free.pointer), self._objects.context_of(free.owner)
        if not freed or self.starting_at(free.pointer):
            return None
        return freed if freed.is_reserved or not (context and context.has_native_work) else None

    def ending_at(self, pointer: int) -> Allocation | None:
        before = self.live_at(pointer - 1)
        return before if before and before.end == pointer else None

    def nearest(self, address: int, within: int) -> Allocation | None:
        """The nearest allocation, live or freed. One below is preferred: overruns are commoner."""

        def distance(each: Allocation) -> int:
            return max(address - each.end + 1, _UNDERRUN_ODDS * (each.start - address), 0)

        near = self._known.overlapping(max(address - within, 0), address + within)
        return self.live_at(address) or min(near, key=distance, default=None)

    def end_of(self, allocation: Allocation) -> int:
        """Where it ends, with any virtual ranges that follow it without a gap."""
        may_be_joined = allocation.kind == "virtual" and not isinstance(allocation, Piece)
        while may_be_joined and (after := self.live_at(allocation.end)) and after.kind == "virtual":
            allocation = after
        return allocation.end

    def spanned(self, allocation: Allocation, region: Region) -> list[Allocation]:
        """The allocation, or for a virtual range all those that hold a part of the region."""
        if allocation.kind != "virtual":
            return [allocation]
        return list(self._known.overlapping(region.start, region.end))

    def unfreed(self) -> Iterable[Allocation]:
        return self._unfreed.values()

    # ---- Changes ----

    def allocate(self, allocate: Allocate, call: Call, is_enqueued: bool = False) -> None:
        objects, start, kind = self._objects, allocate.pointer, allocate.kind
        objects.forget_failure(POINTER, call.thread)
        if not start:
            return
        self._count += 1
        end, context = start + allocate.size * allocate.rows, objects.context_of(allocate.owner)
        pool, device = allocate.pool and objects.find(allocate.pool), objects.find(allocate.device)
        new = Allocation(self._count, start, end, kind, context, call, pool, device)
        new.needs_map, new.needs_declaring = allocate.needs_map, allocate.needs_declaring
        old, around = self.by_start.get(start), self.live_at(start) if is_enqueued else None
        if around and end <= around.end:
            new.outer, around.is_pool = around, True
            self._forget_freed(new)
        elif not old or old.end != end or old.is_pool or old.outer:
            self._known.remove_overlapping(new)  # a live one went with its context, or natively
        self._known.add(new)
        self._unfreed[new.number] = new
        if kind == "virtual":
            self.has_virtual = True
        elif self.has_red_zones and not allocate.is_plain:
            self._unchecked[Unchecked.ALLOCATIONS_WITHOUT_RED_ZONE] += 1

    def free(self, allocation: Allocation, call: Call, is_enqueued: bool) -> None:
        if allocation.is_pool:
            self._forget_freed(allocation)
        del self._unfreed[allocation.number]
        allocation.freed = call
        # Device memory goes back to its pool, where no host allocation can take it.
        if is_enqueued and allocation.kind == "device":
            allocation.is_reserved = True
        else:
            self._unchecked[_NOT_QUARANTINED] += 1
        freed = self._freed
        freed.append(allocation)
        if self.has_red_zones and len(freed) > _MAX_FREEING:
            freed[-_MAX_FREEING].writers = None  # they keep their launches' arguments alive
        if len(freed) > _MAX_FREED and (oldest := freed.popleft()).freed:
            self._forget(oldest)

    def abort_free(self, effect: object, allocation: Allocation | None, call: Call) -> None:
        if allocation and self.by_start.get(allocation.start) is allocation:
            self._unchecked[_NOT_QUARANTINED] -= not allocation.is_reserved
            allocation.freed, allocation.is_reserved = None, False
            self._unfreed[allocation.number] = allocation

    def reveal(self, reveal: Reveal, call: Call) -> None:
        self.has_revealed = True
        self._unchecked[Unchecked.MEMORY_OF_UNKNOWN_SIZE] += 1
        self._forget_freed(Region(reveal.pointer, reveal.pointer + 1))

    def register(self, register: Register, call: Call) -> None:
        region = Region(register.pointer, register.pointer + register.size)
        self.registered.remove_overlapping(region)
        self.registered.add(region)
        self._forget_freed(region)

    def unregister(self, unregister: Unregister, call: Call) -> None:
        if region := self.registered.by_start.get(unregister.pointer):
            self.registered.remove(region)

    def quarantine(self, record: Quarantined, call: Call) -> None:
        if (freed := self.by_start.get(record.address)) and freed.freed and not freed.is_reserved:
            self._unchecked[_NOT_QUARANTINED] -= 1
            freed.is_reserved = True

    def evict(self, evicted: Evicted, call: Call) -> None:
        if freed := self.by_start.get(evicted.address):
            freed.is_reserved = False

    def note_unknown(self, pointer: int) -> None:
        """A command's pointer is assumed to be plain host memory. Count it if USM was there."""
        if self.freed_at(pointer):
            self._unchecked[Unchecked.FREED_ADDRESSES_USED] += 1

    def note_unmapped(self, record: Unmapped, call: Call) -> None:
        self.not_host_memory.add(record.address)

    def _forget_freed(self, place: Range) -> None:
        for each in list(self._known.overlapping(place.start, place.end)):
            if each.freed:
                self._forget(each)

    def _forget(self, freed: Allocation) -> None:
        if self.by_start.get(freed.start) is freed:
            hidden = self.starting_at(freed.start)  # a pool that starts at the same address
            (self._known.add if hidden else self._known.remove)(hidden or freed)
