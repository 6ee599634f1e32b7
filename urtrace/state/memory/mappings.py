"""Mappings: the mapped parts of buffers, of SVM, and of virtual ranges."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from msgspec import field

from urtrace.effects.kinds import ChangeVirtual, Map, Unmap
from urtrace.geometry.index import Cells
from urtrace.geometry.ranges import Ranges
from urtrace.geometry.regions import Region
from urtrace.state.memory.part import MemoryPart
from urtrace.state.memory.uses import write_of
from urtrace.state.model import Allocation, Mapping, MemoryUse, Object, Space
from urtrace.trace.call import Call


class Mappings(MemoryPart):
    # One part of a buffer may be mapped several times, at one address.
    _by_buffer: dict[Space, dict[int, list[Mapping]]] = {}
    # Each mapping is listed under its whole buffer, and under None for its host memory.
    by_space: dict[Space, Cells[frozenset[Any]]] = {}
    _by_entry: dict[tuple[int, int], Mapping] = {}  # by its call's thread and time
    _virtual: Ranges[Mapping] = field(default_factory=Ranges)

    def of(self, buffer: Space) -> dict[int, list[Mapping]]:
        return self._by_buffer.get(buffer, {})

    def within(self, space: Space, region: Region) -> list[Mapping]:
        near = self.by_space[space].near(region.start, region.end) if space in self.by_space else ()
        span = Region(region.start, region.end)
        found = (each for each in near if _places(each)[space].meets(span))
        return sorted(found, key=lambda mapping: mapping.created.number)

    def virtual_within(self, start: int, end: int) -> list[Mapping]:
        return list(self._virtual.overlapping(start, end))

    def first_unmapped(self, start: int, end: int) -> int | None:
        for mapping in self._virtual.overlapping(start, end):
            start = mapping.end if mapping.start <= start else start
        return start if start < end else None

    def made_by(self, thread: int, time: int) -> Mapping | None:
        """The mapping that this call made, until its unmap has returned."""
        return self._by_entry.get((thread, time))

    def remaining(self) -> Iterator[Mapping]:
        for by_start in self._by_buffer.values():
            yield from chain(*by_start.values())
        yield from self._virtual.by_start.values()

    def map(self, map: Map, call: Call) -> None:
        if buffer := self._live.get(map.buffer):
            root, base = buffer.place
            offset = base + map.offset
            self.add(Mapping(map.pointer, map.size, call, buffer, root, offset, map.flags))
        elif not map.buffer and (svm := self._allocations.live_at(map.pointer)) and svm.needs_map:
            self.add(Mapping(map.pointer, map.size, call, svm, svm, map.pointer, map.flags))

    def subject_of(self, unmap: Unmap) -> Space:
        if unmap.buffer:
            return self._objects.find(unmap.buffer)
        return self._allocations.meant_by(unmap.pointer)

    def drop(self, svm: Allocation) -> None:
        """SVM may be freed while it is mapped."""
        for mapping in list(chain(*self.of(svm).values())):
            self._remove(mapping)
            self.forget(mapping)

    def add(self, mapping: Mapping) -> None:
        self._by_buffer.setdefault(mapping.buffer, {}).setdefault(mapping.start, []).append(mapping)
        self._by_entry[mapping.created.thread, mapping.created.time] = mapping
        for space, region in _places(mapping).items():
            cells = self.by_space.setdefault(space, Cells(frozenset()))
            cells.add(region.start, region.end, frozenset([mapping]))

    def unmap(self, unmap: Unmap, uses: list[MemoryUse]) -> Mapping | None:
        """An unmap writes back what the host may have changed, and ends the mapping's memory."""
        subject = self.subject_of(unmap)
        if not (mappings := self.of(subject).get(unmap.pointer)):
            if isinstance(subject, Allocation):  # fine-grained, and so with nothing to write back
                uses.append(MemoryUse(subject, "the mapping", False))
            return None
        is_written = all(each.is_written for each in mappings)
        self._remove(mapping := mappings[-1])
        root, view = mapping.root, Region(mapping.start, mapping.end)
        if mapping.size and is_written:
            uses.append(write_of(root, mapping.region_in_root, "the mapping"))
        elif isinstance(root, Allocation):
            uses.append(MemoryUse(root, "the mapping", False))
        # Host memory that the buffer was made of remains the program's.
        if mapping.size and not mappings and isinstance(root, Object) and not root.host_pointer:
            uses.append(write_of(None, view, "the mapping"))
            mapping.is_closed = unmap.closes_view
        return mapping

    def _remove(self, mapping: Mapping) -> None:
        by_start = self._by_buffer[mapping.buffer]
        by_start[mapping.start].remove(mapping)
        if not by_start[mapping.start]:
            del by_start[mapping.start]
        if not by_start:
            del self._by_buffer[mapping.buffer]
        for space, region in _places(mapping).items():
            self.by_space[space].remove(region.start, region.end, frozenset([mapping]))
            if not self.by_space[space]:
                del self.by_space[space]

    def forget(self, mapping: Mapping) -> None:
        """Call it when the mapping's unmap has returned."""
        self._by_entry.pop((mapping.created.thread, mapping.created.time), None)

    def change(self, change: ChangeVirtual, freed: object, call: Call) -> None:
        start, end = change.pointer, change.pointer + change.size
        for old in self.virtual_within(start, end) if change.change != "free" else ():
            self._virtual.remove(old)
            low, high = max(start, old.start), min(end, old.end)
            parts = [(old.start, low, old.flags), (high, old.end, old.flags)]
            parts += [(low, high, change.flags)] * (change.change == "protect")
            for first, last, flags in parts:
                if first < last:
                    self._virtual.add(Mapping(first, last - first, old.created, flags=flags))
        if change.change == "map":
            self._virtual.add(Mapping(start, change.size, call, flags=change.flags))


def _places(mapping: Mapping) -> dict[Space, Region]:
    """The bytes that it covers in each space. An image's size is unknown, and SVM has one space."""
    if not mapping.size:
        return {}
    places: dict[Space, Region] = {mapping.root: mapping.region_in_root}
    if not isinstance(mapping.root, Allocation):
        places[None] = Region(mapping.start, mapping.end)
    return places
