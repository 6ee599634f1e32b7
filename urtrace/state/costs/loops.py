"""Loops: finds the lines that make memory, queues or contexts again after releasing the last."""

from collections.abc import Hashable

from msgspec import Struct

from urtrace.effects.kinds import Allocate, Handle, NewBuffer, NewContext, NewQueue
from urtrace.state.costs.kinds import CostPart, Remade
from urtrace.trace.call import Call


class _Spares(Struct):
    """Released objects or memory, which the program could have kept for reuse."""

    last: Call
    count: int = 0
    nanoseconds: int = 0  # that their releases took


class Loops(CostPart):
    _made: dict[int | Handle, Hashable] = {}  # the line, noun and device of each
    _spares: dict[Hashable, _Spares] = {}

    def allocate(self, new: Allocate, call: Call) -> None:
        if new.is_plain:
            self._make(new.pointer, f"{new.kind} memory", new.device, call, new.size)

    def make_buffer(self, new: NewBuffer, begun: None, call: Call) -> None:
        """A buffer that is made of host memory may be for other bytes each time, so is left out."""
        if new.handle and not (new.host_pointer or new.part_of):
            self._make(new.handle, "buffer", None, call, new.size or 0)

    def make_queue(self, new: NewQueue, call: Call) -> None:
        if (queue := self._objects.find(new.queue)) and queue.created is call:
            self._make(new.queue, "queue", new.device, call, 0)

    def make_context(self, new: NewContext, call: Call) -> None:
        self._make(new.context, "context", (*new.devices, new.device_type), call, 0)

    def _make(self, name: int | Handle, noun: str, device: Hashable, call: Call, size: int) -> None:
        self._made[name] = likeness = self._totals.place_of(call), noun, device
        if (spares := self._spares.get(likeness)) and spares.count:
            share = spares.nanoseconds // spares.count
            spares.count, spares.nanoseconds = spares.count - 1, spares.nanoseconds - share
            new = Remade(first=call, noun=noun, ended=spares.last)
            self._totals.add(new, (call.duration or 0) + share, size, noun)

    def end(self, name: int | Handle, call: Call) -> None:
        if likeness := self._made.pop(name, None):
            spares = self._spares.setdefault(likeness, _Spares(call))
            spares.last, spares.count = call, spares.count + 1
            if not self._timeline.pending:  # or else it may have waited for a command
                spares.nanoseconds += call.duration or 0
