"""Aliases: buffers made of the same host memory. A device may keep a separate copy of each."""

from itertools import islice, product
from typing import Any

from msgspec import field, structs

from urtrace.geometry.footprints import Footprint
from urtrace.geometry.index import Cells
from urtrace.state.facts import Aliased, Side
from urtrace.state.memory.part import MemoryPart
from urtrace.state.model import Command, MemoryUse, Object
from urtrace.state.unchecked import Unchecked

_MAX_PEERS = 16  # aliases that are tracked for a new buffer


class Aliases(MemoryPart):
    _lent: Cells[frozenset[Any]] = field(default_factory=lambda: Cells(frozenset()))
    _ends: dict[Object, int] = {}
    peers: dict[Object, set[Object]] = {}
    _written: dict[Object, tuple[Command, MemoryUse]] = {}  # the last write of each

    def add(self, buffer: Object) -> None:
        start, end = buffer.host_pointer, buffer.host_pointer + (buffer.size or 0)
        if start == end or buffer in self._ends:
            return
        near = (each for each in self._lent.near(start, end) if each.context is buffer.context)
        over = (each for each in near if each.host_pointer < end and start < self._ends[each])
        for peer in islice(over, _MAX_PEERS):
            self.peers.setdefault(buffer, set()).add(peer)
            self.peers.setdefault(peer, set()).add(buffer)
        if next(over, None):
            self._unchecked[Unchecked.BUFFERS_WITH_MANY_ALIASES] += 1
        self._lent.add(start, end, frozenset([buffer]))
        self._ends[buffer] = end

    def remove(self, buffer: Object) -> None:
        if end := self._ends.pop(buffer, 0):
            self._lent.remove(buffer.host_pointer, end, frozenset([buffer]))
            self._written.pop(buffer, None)
            for peer in self.peers.pop(buffer, ()):
                self.peers[peer].discard(buffer)
                if not self.peers[peer]:
                    del self.peers[peer]

    def check(self, command: Command) -> None:
        """Check each use against the command's others, and against earlier writes of an alias."""
        buffers = ((use.space, use) for use in command.uses if isinstance(use.space, Object))
        uses = [(buffer, use) for buffer, use in buffers if buffer in self.peers]
        for buffer, use in uses:
            own = self._written.get(buffer)
            known = own[0].call.number if own else buffer.created.number
            written = filter(None, map(self._written.get, self.peers[buffer]))
            others = [each for each in written if each[0].call.number > known]
            sides = _sides(command, use)
            stale = [e for e in sides if command.role == "kernel" and not e.footprint.writes]
            together = [(command, its) for peer, its in uses if peer in self.peers[buffer]]
            if self._meet(sides, together) or self._meet(stale, others):
                break
        self._written |= {buffer: (command, use) for buffer, use in uses if use.writes}

    def _meet(self, sides: list[Side], others: list[tuple[Command, MemoryUse]]) -> bool:
        for other in others if sides else ():
            for own, met in product(sides, _sides(*other)):
                if _on_host(own).conflict(_on_host(met)):
                    return self._announce(Aliased(own, met))
        return False


def _sides(command: Command, use: MemoryUse) -> list[Side]:
    return [Side(command, use, each) for each in use.footprints() if not each.is_guess]


def _on_host(side: Side) -> Footprint:
    base = side.use.space.host_pointer if isinstance(side.use.space, Object) else 0
    return structs.replace(side.footprint, region=side.footprint.region.moved(base))
