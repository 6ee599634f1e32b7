"""Copies: finds the tiny, the pageable and the redundant ones, and the time that each took."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator

from msgspec import Struct, field

from urtrace.state.costs.kinds import (
    Cost,
    CostPart,
    PageableCopies,
    Reuploaded,
    TinyCopies,
)
from urtrace.state.costs.uploads import Uploads, is_device_only
from urtrace.state.memory.transfers import Transfer, side_of, transfer_of
from urtrace.state.model import Command
from urtrace.trace.call import Call
from urtrace.trace.records import DeviceTimes, Digested

TINY, LARGE = 4 << 10, 1 << 20
_QUICK_NANOSECONDS = 100_000  # a slower call may have waited for other commands
_MAX_KEPT = 1 << 16


class _Copy(Struct):
    costs: list[Cost]
    size: int
    bit: int
    on_host: int = 0
    on_device: int = 0

    def spend(self, on_host: int = 0, on_device: int = 0) -> None:
        """The host's time and the device's overlap, so the longer counts."""
        before = max(self.on_host, self.on_device)
        self.on_host, self.on_device = self.on_host + on_host, self.on_device + on_device
        for cost in self.costs:
            cost.spend(max(self.on_host, self.on_device) - before, before)


class Copies(CostPart):
    uploads: Uploads = field(default_factory=Uploads)
    _digests: dict[int, int] = {}  # by thread
    _pending: dict[Command, _Copy] = {}
    _bits: int = 0  # the set of those commands
    _among_copies: dict[int, Call] = {}  # by thread: a call with only copies pending
    _untimed: OrderedDict[tuple[int, int], _Copy] = field(default_factory=OrderedDict)
    _pageable: set[Hashable] = set()

    def receive(self, given: Digested, call: Call) -> None:
        self._digests[given.thread] = given.digest

    def begin(self, effect: object, call: Call) -> None:
        self._digests.pop(call.thread, None)  # left by a call that failed, or was recorded
        if not self._timeline.pending & ~self._bits:
            self._among_copies[call.thread] = call

    def submit(self, command: Command, call: Call) -> None:
        digest, transfer = self._digests.pop(call.thread, None), transfer_of(command)
        earlier = None
        if transfer and transfer.target and digest is not None and self._is_followed(command):
            earlier = self.uploads.add(transfer.target, digest, call)
        else:
            self.uploads.overwrite(command)
        if not transfer:
            self._among_copies.clear()
        if not transfer or not command.bit:
            return
        found = self._costs_of(command, transfer, earlier)
        costs = [self._totals.add(each, 0, transfer.size) for each in found]
        copy = self._pending[command] = _Copy(costs, transfer.size, command.bit)
        self._bits |= command.bit
        if costs:
            self._untimed[call.thread, call.time] = copy
        if len(self._untimed) > _MAX_KEPT:
            self._untimed.popitem(last=False)
        if command.is_blocking and self._is_among_copies(call):
            self.wait(command.ancestors, call)
        elif self._is_among_copies(call) or (call.duration or 0) < _QUICK_NANOSECONDS:
            copy.spend(call.duration or 0)

    def wait(self, commands: int, call: Call) -> None:
        """If only copies are pending, the time of a wait is shared among them by size."""
        if self._is_among_copies(call):
            awaited = self._timeline.members(commands & self._bits)
            copies = [self._pending[each] for each in awaited]
            whole = sum(each.size + TINY for each in copies)
            for each in copies:
                each.spend((call.duration or 0) * (each.size + TINY) // whole)

    def time(self, times: DeviceTimes, call: Call) -> None:
        if copy := self._untimed.pop((times.thread, times.entered), None):
            copy.spend(on_device=max(times.end - times.start, 0))

    def _is_among_copies(self, call: Call) -> bool:
        return self._among_copies.get(call.thread) is call

    def retire(self, command: Command, is_complete: bool) -> None:
        if copy := self._pending.pop(command, None):
            self._bits &= ~copy.bit

    def _is_followed(self, upload: Command) -> bool:
        """Whether the upload copies the bytes that were hashed, and nothing unseen writes them."""
        timeline, mapped = self._timeline, self._mappings.by_space
        spaces = [use.space for use in upload.uses if use.writes]
        return not (
            upload.source_may_change
            or timeline.unseen_writers & timeline.pending
            or self._natives.has_unseen_work(upload.queue)
            or not all(is_device_only(each) and each not in mapped for each in spaces)
        )

    def _costs_of(self, copy: Command, transfer: Transfer, same: Call | None) -> Iterator[Cost]:
        if same:
            yield Reuploaded(first=copy.call, earlier=same)
        elif transfer.size <= TINY:
            yield TinyCopies(first=copy.call)
        elif transfer.size >= LARGE and (address := self._pageable_side(copy, transfer)):
            if len(self._pageable) > _MAX_KEPT:
                self._pageable.clear()
            if (key := (self._totals.place_of(copy.call), address)) in self._pageable:
                yield PageableCopies(first=copy.call, device=copy.queue and copy.queue.device)
            self._pageable.add(key)

    def _pageable_side(self, copy: Command, transfer: Transfer) -> int | None:
        """The address of the pageable side. Mappings are pinned, and native memory may be too."""
        sides = transfer.source, transfer.target
        plain = [use.footprints()[0].region for use in sides if use and not use.space]
        if len(plain) != 1 or "device" not in map(side_of, sides):
            return None
        start = plain[0].start
        is_pinned = self._allocations.registered.at(start) or self._mappings.within(None, plain[0])
        may_be_native = self._natives.may_hold_unseen_memory(copy.queue and copy.queue.context)
        return None if is_pinned or may_be_native else start
