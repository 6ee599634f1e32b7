"""A process's commands: when each was submitted, when it ran, and when the host knew it had."""

from collections.abc import Callable

from msgspec import Struct

from urtrace.arguments import kernel_name
from urtrace.checker import Checker
from urtrace.state.commands import Command
from urtrace.state.facts import Submitted
from urtrace.trace.call import Call
from urtrace.trace.records import DeviceTimes

_MAX_KEPT_BY_SHIM = 1 << 16  # see device_times.h


class Work(Struct, gc=False, eq=False):
    number: int
    name: str  # its kernel's, or else what kind of command it is
    is_kernel: bool
    queue: str | None
    call: int
    thread: int
    stack: int
    submitted: int
    after: tuple[int, ...]  # the commands of its wait list
    event: int | None = None
    has_failed: bool = False
    seen_complete: int | None = None
    on_device: tuple[int, int] | None = None


def _ignore(*arguments: object) -> None:
    pass


class Commands:
    """Tell it of each call that returns. It keeps only the commands that it may yet hear about."""

    def __init__(self, checker: Checker) -> None:
        self.on_submitted: Callable[[Work, Submitted], None] = _ignore
        self.on_complete: Callable[[Work], None] = _ignore
        self.on_timed: Callable[[Work], None] = _ignore
        self._timeline = checker.state.submissions.timeline
        self._open: dict[int, list[tuple[Work, Command]]] = {}  # by call
        self._pending: dict[int, Work] = {}  # by the length of the timeline's bit
        self._bits = self._forgotten = 0
        self._untimed: dict[tuple[int, int], Work] = {}
        self._has_times = False
        checker.watch(Submitted, self._submitted)
        checker.watch(DeviceTimes, self._timed)

    def left(self, call: Call) -> None:
        for work, command in self._open.pop(call.number, ()):
            work.event, work.has_failed = command.event, bool(call.result)
        self._settle(call.time + (call.duration or 0))

    def _submitted(self, submitted: Submitted, call: Call) -> None:
        command = submitted.command
        label = command.kernel.label if command.kernel else None
        name = kernel_name(label) if label else str(command.kernel or command.role)
        queue = str(command.queue) if command.queue else None
        origin = call.number, call.thread, command.call.stack, call.time
        after = tuple(dict.fromkeys(earlier.number for earlier in submitted.after))
        work = Work(command.number, name, bool(command.kernel), queue, *origin, after)
        self._settle(call.time, reused=command.bit)
        self._pending[command.bit.bit_length()] = work
        self._bits |= command.bit
        self._open.setdefault(call.number, []).append((work, command))
        if self._has_times or len(self._untimed) <= 2 * _MAX_KEPT_BY_SHIM:
            self._untimed[call.thread, call.time] = work  # a launch comes after its recorded steps
        self.on_submitted(work, submitted)

    def _settle(self, now: int, reused: int = 0) -> None:
        gone = self._bits & (~self._timeline.pending | reused)
        is_known = self._forgotten == self._timeline.forgotten
        self._forgotten = self._timeline.forgotten
        self._bits ^= gone
        while gone:
            work = self._pending.pop(position := gone.bit_length())
            gone ^= 1 << position - 1
            if is_known:
                work.seen_complete = max(now, work.submitted)
                self.on_complete(work)

    def _timed(self, times: DeviceTimes, call: Call) -> None:
        self._has_times = True
        if work := self._untimed.pop((times.thread, times.entered), None):
            # The two clocks agree to a microsecond or so, which could put it before its call.
            start = max(times.start, work.submitted)
            work.on_device = start, start + max(times.end - times.start, 0)
            self.on_timed(work)
