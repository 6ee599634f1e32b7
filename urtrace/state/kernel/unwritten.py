"""Unwritten memory: what has been discarded, and downloads of what no command has written."""

from weakref import WeakSet

from msgspec import field

from urtrace.state.kernel.facts import UnwrittenDownload
from urtrace.state.memory.uses import is_host_memory
from urtrace.state.model import Allocation, Command, MemoryUse
from urtrace.state.order.part import Part
from urtrace.trace.call import Call
from urtrace.trace.records import Discarded, Unwritten


class UnwrittenMemory(Part):
    _written: WeakSet[Allocation] = field(default_factory=WeakSet)  # or perhaps written
    _downloads: dict[int, Command] = {}  # each thread's last, of any other allocation
    _calls: dict[int, Call] = {}  # of each thread's last command

    def note_command(self, command: Command) -> None:
        self._calls[command.call.thread] = command.call
        uses, timeline = command.uses, self._timeline
        is_download = command.role == "copy" and any(e.writes and is_host_memory(e) for e in uses)
        may_follow_a_writer = timeline.unseen_writers & timeline.pending
        for use in uses:
            if use.writes or command.writes_unseen:
                self.note_write(use)
            elif is_download and not may_follow_a_writer and self._is_unwritten(use):
                self._downloads[command.call.thread] = command

    def note_write(self, use: MemoryUse) -> None:
        if isinstance(use.space, Allocation):
            self._written.add(use.space)

    def note_discard(self, discarded: Discarded, _: Call) -> None:
        if not (call := self._calls.get(discarded.thread)):
            return
        if not discarded.is_buffer:
            if allocation := self._allocations.live_at(discarded.memory):
                allocation.discarded = call
        elif buffer := self._live.get((self._objects.types_of(call.api)["mem"], discarded.memory)):
            buffer.place[0].discarded = call

    def check_download(self, unwritten: Unwritten, call: Call) -> None:
        """The shim has found that the source of a copy still holds nothing but poison."""
        if not (allocation := self._allocations.live_at(unwritten.address)):
            return
        for thread, command in list(self._downloads.items()):
            if command.call.is_open and any(use.space is allocation for use in command.uses):
                self._announce(UnwrittenDownload(self._downloads.pop(thread), allocation))

    def _is_unwritten(self, use: MemoryUse) -> bool:
        return isinstance(use.space, Allocation) and use.space not in self._written
