"""Command times: when each was submitted, when it ran, and when the host knew that it had."""

from msgspec import Struct

from urtrace.check.checker import Checker, Listener
from urtrace.state.facts import Submitted
from urtrace.state.model import Command
from urtrace.trace.call import Call
from urtrace.trace.records import DeviceTimes

_MAX_KEPT_BY_SHIM = 1 << 16  # commands whose device times the shim has yet to log


class CommandTimes(Struct, gc=False, eq=False):
    number: int
    name: str  # its kernel's, or else what kind of command it is
    is_kernel: bool
    queue: str | None
    call: int
    thread: int
    stack: int
    submitted: int
    after: tuple[int, ...]  # the commands of its wait list
    event: str | None = None
    has_failed: bool = False
    seen_complete: int | None = None
    on_device: tuple[int, int] | None = None


class CommandListener(Listener):
    """Follows each command until its times are known. A subclass's `left` must call this one's."""

    def __init__(self, checker: Checker) -> None:
        self.checker, self.pid = checker, checker.process.pid
        checker.state.timeline.keep_superseded()
        checker.state.timeline.on_retire.append(self._retired)
        self._open: dict[int, list[tuple[CommandTimes, Command]]] = {}  # by call
        self._pending: dict[int, CommandTimes] = {}  # by number
        self._complete: list[CommandTimes] = []  # waiting for the next timestamp
        self._untimed: dict[tuple[int, int], CommandTimes] = {}
        self._has_times = False
        checker.watch(Submitted, self._submitted)
        checker.watch(DeviceTimes, self._timed)

    def submitted(self, work: CommandTimes, fact: Submitted) -> None: ...
    def completed(self, work: CommandTimes) -> None: ...
    def timed(self, work: CommandTimes) -> None: ...

    def left(self, call: Call) -> None:
        for work, command in self._open.pop(call.number, ()):
            work.event, work.has_failed = command.event_name, bool(call.result)
        self._stamp_complete(call.time + (call.duration or 0))

    def _submitted(self, submitted: Submitted, call: Call) -> None:
        command = submitted.command
        name = (command.kernel and command.kernel.name) or str(command.kernel or command.role)
        queue = str(command.queue) if command.queue else None
        origin = call.number, call.thread, command.call.stack, call.time
        after = tuple(dict.fromkeys(earlier.number for earlier in submitted.after))
        work = CommandTimes(command.number, name, bool(command.kernel), queue, *origin, after)
        self._stamp_complete(call.time)
        self._pending[command.number] = work
        self._open.setdefault(call.number, []).append((work, command))
        if self._has_times or len(self._untimed) <= 2 * _MAX_KEPT_BY_SHIM:
            self._untimed[call.thread, call.time] = work  # a launch comes after its recorded steps
        self.submitted(work, submitted)

    def _retired(self, command: Command, is_complete: bool) -> None:
        if (work := self._pending.pop(command.number, None)) and is_complete:
            self._complete.append(work)

    def _stamp_complete(self, now: int) -> None:
        while self._complete:
            work = self._complete.pop()
            work.seen_complete = max(now, work.submitted)
            self.completed(work)

    def _timed(self, times: DeviceTimes, call: Call) -> None:
        self._has_times = True
        if work := self._untimed.pop((times.thread, times.entered), None):
            # The two clocks agree to a microsecond or so, which could put it before its call.
            start = max(times.start, work.submitted)
            work.on_device = start, start + max(times.end - times.start, 0)
            self.timed(work)
