"""Mapped parts of buffers, and of virtual ranges."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from urtrace.effects.kinds import Map, MapVirtual, ProtectVirtual, Unmap, UnmapVirtual
from urtrace.state.objects import Objects
from urtrace.state.overlaps import Overlaps
from urtrace.state.ranges import Ranges
from urtrace.state.regions import Region
from urtrace.state.things import Mapping, Object
from urtrace.trace.call import Call


class Mappings:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        # One part of a buffer may be mapped several times, at one address.
        self._by_buffer: dict[Object, dict[int, list[Mapping]]] = {}
        # Each covers bytes of a whole buffer, and of host memory, which is None.
        self.by_space: dict[Object | None, Overlaps[Mapping]] = {}
        self._by_entry: dict[tuple[int, int], Mapping] = {}  # its call's thread and time
        self._virtual: Ranges[Mapping] = Ranges()
        self._unmapping: dict[Call, Mapping] = {}

    def of(self, buffer: Object) -> dict[int, list[Mapping]]:
        return self._by_buffer.get(buffer, {})

    def within(self, space: Object | None, region: Region) -> Iterable[Mapping]:
        return self.by_space[space].within(region) if space in self.by_space else ()

    def virtual_within(self, start: int, end: int) -> list[Mapping]:
        return list(self._virtual.overlapping(start, end))

    def first_unmapped(self, start: int, end: int) -> int | None:
        for mapping in self._virtual.overlapping(start, end):
            start = mapping.end if mapping.start <= start else start
        return start if start < end else None

    def made_by(self, thread: int, time: int) -> Mapping | None:
        """The mapping from this call, if it stands or is being unmapped."""
        for call, mapping in self._unmapping.items():
            if call.is_open and _entry_of(mapping) == (thread, time):
                return mapping
        return self._by_entry.get((thread, time))

    def remaining(self) -> Iterator[Mapping]:
        for by_start in self._by_buffer.values():
            for mappings in by_start.values():
                yield from mappings
        yield from self._virtual.by_start.values()

    def map(self, map: Map, call: Call) -> None:
        if buffer := self._objects.live.get(map.buffer):
            root, base = buffer.place
            offset = base + map.offset
            self._add(buffer, Mapping(map.pointer, map.size, call, buffer, root, offset, map.flags))

    def unmap(self, unmap: Unmap, call: Call) -> None:
        buffer = self._objects.find(unmap.buffer)
        if not buffer or unmap.pointer not in (by_start := self.of(buffer)):
            return
        mapping = by_start[unmap.pointer].pop()
        self._unmapping = {c: m for c, m in self._unmapping.items() if c.is_open} | {call: mapping}
        self._by_entry.pop(_entry_of(mapping), None)
        if not by_start[unmap.pointer]:
            del by_start[unmap.pointer]
        if not by_start:
            del self._by_buffer[buffer]
        for space, region in _places(mapping):
            self.by_space[space].remove(mapping, region)
            if not self.by_space[space]:
                del self.by_space[space]

    def undo_unmap(self, unmap: Unmap, call: Call) -> None:
        if (mapping := self._unmapping.pop(call, None)) and mapping.buffer:
            self._add(mapping.buffer, mapping)

    def map_virtual(self, map: MapVirtual, call: Call) -> None:
        self.unmap_virtual(UnmapVirtual(map.pointer, map.size), call)
        self._virtual.add(Mapping(map.pointer, map.size, call, flags=map.flags))

    def protect_virtual(self, protect: ProtectVirtual, call: Call) -> None:
        start, end = protect.pointer, protect.pointer + protect.size
        for old in self.virtual_within(start, end):
            low, high = max(start, old.start), min(end, old.end)
            self.map_virtual(MapVirtual(low, high - low, protect.flags), old.created)

    def unmap_virtual(self, unmap: UnmapVirtual, call: Call) -> None:
        start, end = unmap.pointer, unmap.pointer + unmap.size
        for mapping in list(self._virtual.overlapping(start, end)):
            self._virtual.remove(mapping)
            if mapping.start < start:
                self._virtual.add(replace(mapping, size=start - mapping.start))
            if end < mapping.end:
                self._virtual.add(replace(mapping, start=end, size=mapping.end - end))

    def _add(self, buffer: Object, mapping: Mapping) -> None:
        self._by_buffer.setdefault(buffer, {}).setdefault(mapping.start, []).append(mapping)
        self._by_entry[_entry_of(mapping)] = mapping
        for space, region in _places(mapping):
            self.by_space.setdefault(space, Overlaps()).add(mapping, region)


def _entry_of(mapping: Mapping) -> tuple[int, int]:
    return mapping.created.thread, mapping.created.time


def _places(mapping: Mapping) -> Iterator[tuple[Object | None, Region]]:
    yield mapping.root, mapping.region_in_root
    yield None, Region(mapping.start, mapping.end)
