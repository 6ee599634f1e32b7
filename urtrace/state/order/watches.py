"""Watches: under the deep profile, the launches whose probes are yet to have their last word.

A race with such a launch is put off until the bytes that it really touched are known.
"""

from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from urtrace.effects.kinds import Submit
from urtrace.state import facts
from urtrace.state.facts import Announce, Launched
from urtrace.state.memory.probed import memory_of, touched_uses
from urtrace.state.memory.spaces import Allocation
from urtrace.state.memory.uses import MemoryUse
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command
from urtrace.state.order.hazards import Other
from urtrace.state.order.summaries import Summary
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call
from urtrace.trace.records import DeepCheck, Faulted, FaultKind, Touched, Unwritten

if TYPE_CHECKING:
    from urtrace.state.state import State

_MAX_PUT_OFF = 64  # of the commands that one may race with. The rest are judged by their code.


@dataclass(eq=False)
class _PutOff:
    """The races that one command may have."""

    later: Other
    earlier: list[Other]
    awaited: int  # how many of them all are still watched


@dataclass(eq=False)
class _Watch:
    command: Command
    launched: Launched
    uses: list[MemoryUse]  # by its code, until they are known. Its races share the list.
    put_off: list[_PutOff] = field(default_factory=list)
    has_overrun: bool = False


class Watches:
    def __init__(self, state: "State", announce: Announce, checks: int) -> None:
        self._state, self._announce, self.checks = state, announce, checks
        self._open: dict[tuple[int, int], _Watch] = {}  # by the thread and the time of the call
        # By thread: its last download of memory that no command has written.
        self._downloads: dict[int, Command] = {}

    def kernel_of(self, call: Call) -> Object | None:
        watch = self._open.get((call.thread, call.time))
        return watch.command.kernel if watch else None

    def begin(self, launched: Launched, command: Command, submit: Submit) -> bool:
        """Whether its bounds are left to the probes."""
        if submit.graph:
            self._state.unchecked[Unchecked.LAUNCHES_NOT_REWRITTEN] += 1
            return False
        self._open[command.call.thread, command.call.time] = _Watch(command, launched, command.uses)
        return bool(self.checks & DeepCheck.BOUNDS)

    def abort(self, command: Command) -> None:
        if watch := self._open.pop((command.call.thread, command.call.time), None):
            watch.uses.clear()
            self._close(watch)

    def note(self, command: Command) -> None:
        """Keep track of the allocations that no command has written."""
        timeline = self._state.timeline
        is_download = command.role == "copy" and any(map(_is_to_host, command.uses))
        may_follow_a_writer = timeline.unseen_writers & timeline.pending
        for use in command.uses:
            if isinstance(space := use.space, Allocation):
                space.may_be_written |= use.writes or command.writes_unseen
                if is_download and not space.may_be_written and not may_follow_a_writer:
                    self._downloads[command.call.thread] = command

    def put_off_races(self, command: Command, unordered: int) -> int:
        """Returns those of the unordered commands that are to be judged now."""
        if not self.checks & DeepCheck.RACES:
            return unordered
        timeline, own = self._state.timeline, self._watch_of(command)
        put_off = _PutOff(Other(command, command.uses, False), [], 0)
        watches = [own] if own else []
        for other in islice(timeline.members(unordered), _MAX_PUT_OFF):
            if type(other) is not Summary and ((watch := self._watch_of(other)) or own):
                put_off.earlier.append(Other(other, other.uses, bool(timeline.native & other.bit)))
                watches += filter(None, [watch])
                unordered ^= other.bit
        if own and unordered:
            self._count_if_hidden(own)
        put_off.awaited = len(watches)
        for watch in watches:
            watch.put_off.append(put_off)
        return unordered

    def end(self) -> None:
        """What the process did not live to finish is judged by its code."""
        while self._open:
            self._check_by_code(watch := self._open.pop(next(iter(self._open))))
            self._close(watch)

    # ---- Records ----

    def fault(self, seen: Faulted, call: Call) -> None:
        if watch := self._open.get((seen.thread, seen.entered)):
            watch.has_overrun |= seen.kind is FaultKind.OUTSIDE
            memory, parameter = memory_of(seen, watch.uses, self._state.allocations)
            self._announce(facts.KernelFault(watch.command, seen, memory, parameter))

    def settle(self, touched: Touched, call: Call) -> None:
        if not (watch := self._open.pop((touched.thread, touched.entered), None)):
            return
        if not touched.is_whole:
            self._check_by_code(watch)
            if touched.regions:  # and there are more
                self._count_if_hidden(watch)
        seen = touched_uses(touched, watch.uses, self._state.allocations)
        if touched.is_whole and any(use.memory() is not use.space for use in watch.uses):
            self._check_pieces(watch, seen)
        watch.uses[:] = seen
        for use in watch.uses:
            if isinstance(use.space, Allocation):
                use.space.may_be_written |= use.writes
        if watch.command.bit:
            self._state.hazards.conflicts.list_again(watch.command)
        self._close(watch)

    def download(self, unwritten: Unwritten, call: Call) -> None:
        if not (allocation := self._state.allocations.live_at(unwritten.address)):
            return
        for thread, command in list(self._downloads.items()):
            if command.call.is_open and any(use.space is allocation for use in command.uses):
                self._announce(facts.UnwrittenDownload(self._downloads.pop(thread), allocation))

    def _watch_of(self, command: Command) -> _Watch | None:
        return self._open.get((command.call.thread, command.call.time))

    def _count_if_hidden(self, watch: _Watch) -> None:
        """Its races are left to its code, which shows nothing behind a pointer that it loads."""
        if (code := watch.launched.code) and code.has_stray_pointers:
            self._state.unchecked[Unchecked.RACES_UNDECIDED] += 1

    def _check_by_code(self, watch: _Watch) -> None:
        if self.checks & DeepCheck.BOUNDS and not watch.has_overrun:
            self._state.launches.bounds.check(watch.launched, watch.command, watch.uses)

    def _check_pieces(self, watch: _Watch, seen: list[MemoryUse]) -> None:
        code = watch.launched.code
        if not code or code.has_stray_pointers or code.is_partly_read:  # it may use other pieces
            self._check_by_code(watch)
        elif self.checks & DeepCheck.BOUNDS and not watch.has_overrun:
            for use in seen:
                self._state.launches.bounds.check_touched(watch.command, watch.uses, use)

    def _close(self, watch: _Watch) -> None:
        for put_off in watch.put_off:
            put_off.awaited -= 1
            if not put_off.awaited:
                command, uses, _ = put_off.later
                self._state.hazards.find_races_with(command, uses, put_off.earlier)


def _is_to_host(use: MemoryUse) -> bool:
    space = use.space
    return use.writes and (not space or (isinstance(space, Allocation) and space.kind == "host"))
