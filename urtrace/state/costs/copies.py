"""Copies: finds the tiny, the pageable and the redundant ones, and the time that each took."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from urtrace.state.costs.kinds import Cost, CostTotals, PageableCopies, Reuploaded, TinyCopies
from urtrace.state.costs.unseen import has_unseen_work, is_closed
from urtrace.state.costs.uploads import Uploads
from urtrace.state.memory.transfers import Transfer, side_of, transfer_of
from urtrace.state.order.command import Command
from urtrace.trace.call import Call
from urtrace.trace.records import DeviceTimes, Digested

if TYPE_CHECKING:
    from urtrace.state.state import State

TINY, LARGE = 4 << 10, 1 << 20
_QUICK_NANOSECONDS = 100_000  # a slower call may have waited for other commands
_MAX_KEPT = 1 << 16


@dataclass(slots=True)
class _Copy:
    wastes: list[Cost]
    size: int
    bit: int
    on_host: int = 0
    on_device: int = 0

    def spend(self, on_host: int = 0, on_device: int = 0) -> None:
        """The host's time and the device's overlap, so the longer counts."""
        before = max(self.on_host, self.on_device)
        self.on_host, self.on_device = self.on_host + on_host, self.on_device + on_device
        for waste in self.wastes:
            waste.spend(max(self.on_host, self.on_device) - before, before)


class Copies:
    def __init__(self, state: "State", wastes: CostTotals) -> None:
        self.uploads = Uploads()
        self._state, self._wastes = state, wastes
        self._digests: dict[int, int] = {}  # by thread
        self._pending: dict[Command, _Copy] = {}
        self._bits = 0  # of those
        self._calm: dict[int, Call] = {}  # by thread, a call during which only those were pending
        self._untimed: OrderedDict[tuple[int, int], _Copy] = OrderedDict()
        self._pageable: set[Hashable] = set()
        state.timeline.on_retire.append(self._retire)

    def receive(self, given: Digested, call: Call) -> None:
        self._digests[given.thread] = given.digest

    def begin(self, effect: object, call: Call) -> None:
        self._digests.pop(call.thread, None)  # that of a call which failed, or was only recorded
        if not self._state.timeline.pending & ~self._bits:
            self._calm[call.thread] = call

    def submit(self, command: Command, call: Call) -> None:
        digest, transfer = self._digests.pop(call.thread, None), transfer_of(command)
        earlier = None
        if transfer and transfer.target and digest is not None and self._is_followed(command):
            earlier = self.uploads.add(transfer.target, digest, call)
        else:
            self.uploads.overwrite(command)
        if not transfer:
            self._calm.clear()
        if not transfer or not command.bit:
            return
        found = self._wastes_of(command, transfer, earlier)
        wastes = [self._wastes.add(each, 0, transfer.size) for each in found]
        copy = self._pending[command] = _Copy(wastes, transfer.size, command.bit)
        self._bits |= command.bit
        if wastes:
            self._untimed[call.thread, call.time] = copy
        if len(self._untimed) > _MAX_KEPT:
            self._untimed.popitem(last=False)
        if command.is_blocking and self._has_been_calm(call):
            self.wait(command.ancestors, call)
        elif self._has_been_calm(call) or (call.duration or 0) < _QUICK_NANOSECONDS:
            copy.spend(call.duration or 0)

    def wait(self, commands: int, call: Call) -> None:
        """A wait with nothing but copies pending is their time. Each has a share by its size."""
        if self._has_been_calm(call):
            awaited = self._state.timeline.members(commands & self._bits)
            copies = [self._pending[each] for each in awaited]
            whole = sum(each.size + TINY for each in copies)
            for each in copies:
                each.spend((call.duration or 0) * (each.size + TINY) // whole)

    def time(self, times: DeviceTimes, call: Call) -> None:
        if copy := self._untimed.pop((times.thread, times.entered), None):
            copy.spend(on_device=max(times.end - times.start, 0))

    def _has_been_calm(self, call: Call) -> bool:
        return self._calm.get(call.thread) is call

    def _retire(self, command: Command, is_complete: bool) -> None:
        if copy := self._pending.pop(command, None):
            self._bits &= ~copy.bit

    def _is_followed(self, upload: Command) -> bool:
        """Whether it reads the bytes of its digest, and nothing unseen can change them later."""
        state, timeline = self._state, self._state.timeline
        spaces = [use.space for use in upload.uses if use.writes]
        return not (
            upload.source_may_change
            or timeline.unseen_writers & timeline.pending
            or has_unseen_work(state, upload.queue)
            or not all(is_closed(each) and each not in state.mappings.by_space for each in spaces)
        )

    def _wastes_of(self, copy: Command, transfer: Transfer, same: Call | None) -> Iterator[Cost]:
        if same:
            yield Reuploaded(first=copy.call, earlier=same)
        elif transfer.size <= TINY:
            yield TinyCopies(first=copy.call)
        elif transfer.size >= LARGE and (address := self._pageable_side(copy, transfer)):
            if len(self._pageable) > _MAX_KEPT:
                self._pageable.clear()
            if (key := (self._wastes.place_of(copy.call), address)) in self._pageable:
                yield PageableCopies(first=copy.call, device=copy.queue and copy.queue.device)
            self._pageable.add(key)

    def _pageable_side(self, copy: Command, transfer: Transfer) -> int | None:
        """Its address. A buffer's mapping is pinned, and so may be what native code has made."""
        state, sides = self._state, (transfer.source, transfer.target)
        plain = [use.footprints()[0].region for use in sides if use and not use.space]
        if len(plain) != 1 or "device" not in map(side_of, sides):
            return None
        start = plain[0].start
        is_pinned = state.allocations.registered.at(start) or state.mappings.within(None, plain[0])
        may_be_native = state.may_hold_unseen_memory(copy.queue and copy.queue.context)
        return None if is_pinned or may_be_native else start
