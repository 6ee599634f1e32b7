"""Mapped parts of buffers, and of virtual ranges."""

from collections.abc import Iterator
from dataclasses import replace

from urtrace.effects.kinds import Map, MapVirtual, ProtectVirtual, Unmap, UnmapVirtual
from urtrace.state.objects import Objects
from urtrace.state.ranges import Ranges
from urtrace.state.things import Mapping, Object
from urtrace.trace.call import Call


class Mappings:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        # One part of a buffer may be mapped several times, at one address.
        self.by_buffer: dict[Object, dict[int, list[Mapping]]] = {}
        self._virtual: Ranges[Mapping] = Ranges()
        self._last_unmapped: dict[int, tuple[Call, Mapping]] = {}  # by thread

    def of(self, buffer: Object) -> dict[int, list[Mapping]]:
        return self.by_buffer.get(buffer, {})

    def virtual_within(self, start: int, end: int) -> list[Mapping]:
        return list(self._virtual.overlapping(start, end))

    def first_unmapped(self, start: int, end: int) -> int | None:
        for mapping in self._virtual.overlapping(start, end):
            start = mapping.end if mapping.start <= start else start
        return start if start < end else None

    def made_by(self, thread: int, time: int) -> Mapping | None:
        """The mapping from this call, if it stands or is being unmapped."""
        ending = (mapping for call, mapping in self._last_unmapped.values() if call.is_open)
        for mapping in (*self.of_all_buffers(), *ending):
            if (mapping.created.thread, mapping.created.time) == (thread, time):
                return mapping
        return None

    def of_all_buffers(self) -> Iterator[Mapping]:
        for by_start in self.by_buffer.values():
            for mappings in by_start.values():
                yield from mappings

    def remaining(self) -> Iterator[Mapping]:
        yield from self.of_all_buffers()
        yield from self._virtual.by_start.values()

    def map(self, map: Map, call: Call) -> None:
        if buffer := self._objects.live.get(map.buffer):
            self._add(buffer, Mapping(map.pointer, map.size, call, buffer, map.offset, map.flags))

    def unmap(self, unmap: Unmap, call: Call) -> None:
        buffer = self._objects.find(unmap.buffer)
        if not buffer or unmap.pointer not in (by_start := self.of(buffer)):
            return
        self._last_unmapped[call.thread] = call, by_start[unmap.pointer].pop()
        if not by_start[unmap.pointer]:
            del by_start[unmap.pointer]
        if not by_start:
            del self.by_buffer[buffer]

    def undo_unmap(self, unmap: Unmap, call: Call) -> None:
        unmapping, mapping = self._last_unmapped.pop(call.thread, (None, None))
        if unmapping is call and mapping and mapping.buffer:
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
        self.by_buffer.setdefault(buffer, {}).setdefault(mapping.start, []).append(mapping)
