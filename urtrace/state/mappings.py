"""Mapped parts of buffers, and of virtual ranges."""

from collections.abc import Iterator
from dataclasses import replace

from urtrace.effects.kinds import Map, MapVirtual, Unmap, UnmapVirtual
from urtrace.state.objects import Objects
from urtrace.state.ranges import Ranges
from urtrace.state.things import Mapping, Object
from urtrace.trace.call import Call


class Mappings:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        # One part of a buffer may be mapped several times, at one address.
        self._of_buffers: dict[Object, dict[int, list[Mapping]]] = {}
        self._virtual: Ranges[Mapping] = Ranges()
        self._last_unmapped: dict[int, tuple[Call, Mapping]] = {}  # by thread

    def of(self, buffer: Object) -> dict[int, list[Mapping]]:
        return self._of_buffers.get(buffer, {})

    def remaining(self) -> Iterator[Mapping]:
        for by_start in self._of_buffers.values():
            for mappings in by_start.values():
                yield from mappings
        yield from self._virtual.by_start.values()

    def map(self, map: Map, call: Call) -> None:
        if buffer := self._objects.live.get(map.buffer):
            is_written = bool(map.flags - {"READ"})
            self._add(buffer, Mapping(map.pointer, map.size, call, buffer, map.offset, is_written))

    def unmap(self, unmap: Unmap, call: Call) -> None:
        buffer = self._objects.find(unmap.buffer)
        if not buffer or unmap.pointer not in (by_start := self.of(buffer)):
            return
        self._last_unmapped[call.thread] = call, by_start[unmap.pointer].pop()
        if not by_start[unmap.pointer]:
            del by_start[unmap.pointer]
        if not by_start:
            del self._of_buffers[buffer]

    def undo_unmap(self, unmap: Unmap, call: Call) -> None:
        unmapping, mapping = self._last_unmapped.pop(call.thread, (None, None))
        if unmapping is call and mapping and mapping.buffer:
            self._add(mapping.buffer, mapping)

    def map_virtual(self, map: MapVirtual, call: Call) -> None:
        self.unmap_virtual(UnmapVirtual(map.pointer, map.size), call)
        self._virtual.add(Mapping(map.pointer, map.size, call))

    def unmap_virtual(self, unmap: UnmapVirtual, call: Call) -> None:
        start, end = unmap.pointer, unmap.pointer + unmap.size
        for mapping in list(self._virtual.overlapping(start, end)):
            self._virtual.remove(mapping)
            if mapping.start < start:
                self._virtual.add(replace(mapping, size=start - mapping.start))
            if end < mapping.end:
                self._virtual.add(replace(mapping, start=end, size=mapping.end - end))

    def _add(self, buffer: Object, mapping: Mapping) -> None:
        self._of_buffers.setdefault(buffer, {}).setdefault(mapping.start, []).append(mapping)
