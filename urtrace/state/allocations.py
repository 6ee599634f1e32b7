"""USM and virtual ranges: the live ones, and those freed lately."""

from collections import deque
from collections.abc import Iterator

from urtrace.effects.kinds import POINTER, Allocate, Free, Register, Reveal, Unregister
from urtrace.state.objects import Objects
from urtrace.state.ranges import Ranges
from urtrace.state.regions import Region
from urtrace.state.things import Allocation
from urtrace.trace.call import Call
from urtrace.trace.records import Evicted, Held, Unmapped
from urtrace.unchecked import Counts, Unchecked

_MAX_FREED = 1 << 14
_MAX_FREEING = 64  # frees that may be under way, with their red zones yet to be checked


class Allocations:
    def __init__(self, objects: Objects, unchecked: Counts, has_red_zones: bool) -> None:
        self._objects, self._unchecked, self._has_red_zones = objects, unchecked, has_red_zones
        self.registered: Ranges[Region] = Ranges()  # plain host memory that devices can reach
        self._live: Ranges[Allocation] = Ranges()
        self._freed: Ranges[Allocation] = Ranges()
        self._freed_in_order: deque[Allocation] = deque()
        self._unfreed: dict[int, Allocation] = {}  # by number; some are no longer in `_live`
        self._count = 0
        self.has_revealed = False  # memory of unknown size
        self.not_host_memory: set[int] = set()  # of the addresses that the current call names

    # ---- Questions ----

    def live_at(self, pointer: int) -> Allocation | None:
        found = self._live.by_start.get(pointer) or self._live.at_or_before(pointer)
        while found and pointer >= found.end:
            found = found.outer
        return found

    def live_within(self, start: int, end: int) -> Allocation | None:
        return next(self._live.overlapping(start, end), None)

    def freed_at(self, pointer: int) -> Allocation | None:
        """What was last freed here. Host memory may have taken its place since."""
        return self._freed.at(pointer)

    def meant_by(self, pointer: int) -> Allocation | None:
        """The live allocation here, or else the freed one if there is evidence for it."""
        if live := self.live_at(pointer):
            return live
        freed = self._freed.at(pointer)
        return freed if freed and (freed.is_reserved or pointer in self.not_host_memory) else None

    def freed_before(self, free: Free) -> Allocation | None:
        """The freed allocation that started at its pointer, unless another may do so now."""
        pointer, context = free.pointer, self._objects.context_of(free.owner)
        freed = self._freed.by_start.get(pointer)
        if not freed or pointer in self._live.by_start:
            return None
        if (live := self.live_at(pointer)) and live is not freed.outer:
            return None
        return freed if freed.is_reserved or not (context and context.has_native_work) else None

    def ending_at(self, pointer: int) -> Allocation | None:
        before = self.live_at(pointer - 1)
        return before if before and before.end == pointer else None

    def unfreed(self) -> Iterator[Allocation]:
        return iter(self._unfreed.values())

    # ---- Changes ----

    def allocate(self, allocate: Allocate, call: Call) -> None:
        self._objects.forget_failure(POINTER, call.thread)
        if not allocate.pointer:
            return
        self._count += 1
        context = self._objects.context_of(allocate.owner)
        end, find = allocate.pointer + allocate.size * allocate.rows, self._objects.find
        new = Allocation(self._count, allocate.pointer, end, allocate.kind, context, call)
        new.pool, new.device = find(allocate.pool), find(allocate.device)
        around = self.live_at(new.start) if allocate.enqueued else None
        if around and new.end <= around.end:
            new.outer = around
        else:
            self._live.remove_overlapping(new)  # which went with their context, or natively
        self._freed.remove_overlapping(new)
        self._live.add(new)
        self._unfreed[new.number] = new
        if self._has_red_zones and (allocate.enqueued or allocate.rows > 1):
            self._unchecked[Unchecked.ALLOCATIONS_WITHOUT_RED_ZONE] += 1

    def free(self, free: Free, call: Call) -> None:
        allocation = self._live.by_start.get(free.pointer)
        if not allocation:
            return
        self._live.remove(allocation)
        del self._unfreed[allocation.number]
        outer = allocation.outer
        if outer and outer.start == allocation.start and not outer.freed:
            self._live.add(outer)
        allocation.freed = call
        # Device memory goes back to its pool, where no host allocation can take it.
        allocation.is_reserved = free.enqueued and allocation.kind == "device"
        self._count_free(allocation, +1)
        self._freed.remove_overlapping(allocation)
        self._freed.add(allocation)
        self._freed_in_order.append(allocation)
        if len(self._freed_in_order) > _MAX_FREEING:
            self._freed_in_order[-_MAX_FREEING].writers = None  # which hold their own inputs
        if len(self._freed_in_order) > _MAX_FREED:
            self._freed.remove(self._freed_in_order.popleft())

    def undo_free(self, free: Free, call: Call) -> None:
        allocation = self._freed.by_start.get(free.pointer)
        if allocation and allocation.freed is call:
            self._freed.remove(allocation)
            self._count_free(allocation, -1)
            allocation.freed, allocation.is_reserved = None, False
            self._live.add(allocation)
            self._unfreed[allocation.number] = allocation

    def reveal(self, reveal: Reveal, call: Call) -> None:
        self.has_revealed = True
        self._unchecked[Unchecked.MEMORY_OF_UNKNOWN_SIZE] += 1
        if freed := self._freed.at(reveal.pointer):
            self._freed.remove(freed)

    def register(self, register: Register, call: Call) -> None:
        region = Region(register.pointer, register.pointer + register.size)
        self.registered.remove_overlapping(region)
        self.registered.add(region)
        self._freed.remove_overlapping(region)

    def unregister(self, unregister: Unregister, call: Call) -> None:
        if region := self.registered.by_start.get(unregister.pointer):
            self.registered.remove(region)

    def hold(self, held: Held, call: Call) -> None:
        if freed := self._freed.by_start.get(held.address):
            self._count_free(freed, -1)
            freed.is_reserved = True

    def evict(self, evicted: Evicted, call: Call) -> None:
        if freed := self._freed.by_start.get(evicted.address):
            freed.is_reserved = False

    def note_unknown(self, pointer: int) -> None:
        """A command has taken this pointer for plain host memory."""
        if self._freed.at(pointer):
            self._unchecked[Unchecked.FREED_ADDRESSES_USED] += 1

    def note_unmapped(self, record: Unmapped, call: Call) -> None:
        self.not_host_memory.add(record.address)

    def _count_free(self, freed: Allocation, change: int) -> None:
        if not freed.is_reserved:
            self._unchecked[Unchecked.FREES_NOT_PUT_OFF] += change
