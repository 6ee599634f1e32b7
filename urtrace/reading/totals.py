"""Where a trace's time and memory went."""

from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from urtrace.checker import Checker
from urtrace.effects.images import pixel_bytes
from urtrace.effects.purposes import Purpose, purpose_of
from urtrace.finding import Severity
from urtrace.reading.commands import Commands, Work
from urtrace.reading.usm import Block, UsmInUse
from urtrace.reports.places import Places
from urtrace.state import commands
from urtrace.state.facts import Submitted
from urtrace.state.things import Allocation, Object
from urtrace.trace.call import Call
from urtrace.trace.saved import Frame

Site = tuple[str, Frame | None]  # what was called or allocated, and where


@dataclass(slots=True)
class Tally:
    count: int = 0
    total: int = 0
    largest: int = 0

    def add(self, amount: int) -> None:
        self.count += 1
        self.total += amount
        self.largest = max(self.largest, amount)

    def absorb(self, other: "Tally") -> None:
        self.count += other.count
        self.total += other.total
        self.largest = max(self.largest, other.largest)


@dataclass(slots=True)
class KernelTimes:
    launches: int = 0
    observed: Tally = field(default_factory=Tally)
    on_device: Tally = field(default_factory=Tally)


class Totals:
    """A viewer. Call `finish` after the last process."""

    def __init__(self) -> None:
        self.functions: dict[str, Tally] = defaultdict(Tally)
        self.failures: Counter[str] = Counter()
        self.kernels: dict[str, KernelTimes] = defaultdict(KernelTimes)
        self.copies: dict[str, Tally] = defaultdict(Tally)
        # In these two, `largest` is the most that one process held at once.
        self.usm_kinds: dict[str, Tally] = defaultdict(Tally)
        self.usm_sites: dict[Site, Tally] = defaultdict(Tally)
        self.waits: dict[Site, Tally] = defaultdict(Tally)
        self.builds: dict[Site, Tally] = defaultdict(Tally)
        self.threads = self.longest_process = self.usm_peak = 0
        self._process: _Process | None = None

    def attach(self, checker: Checker) -> None:
        self.finish()
        checker.listener = self._process = _Process(self, checker)

    def flush(self) -> None:
        pass

    def finish(self) -> None:
        if self._process:
            self._process.finish()
        self._process = None


class _Process:
    def __init__(self, totals: Totals, checker: Checker) -> None:
        self._totals = totals
        self._places = Places(checker.state.stacks)
        self._usm = UsmInUse(checker)
        self._commands = Commands(checker)
        self._commands.on_submitted = self._submitted
        self._commands.on_complete = self._complete
        self._commands.on_timed = self._timed
        self._submitting: dict[int, list[tuple[Work, tuple[str, int] | None]]] = {}
        self._blocking: set[int] = set()
        self._threads: set[int] = set()
        self._first = self._last = 0
        # By stack, since which stacks are one place is only known once they are resolved.
        self._waits: dict[tuple[str, int], Tally] = defaultdict(Tally)
        self._builds: dict[tuple[str, int], Tally] = defaultdict(Tally)
        self._usm_origins: dict[tuple[str, int], int] = {}
        self._usm_history = array("I"), array("d")  # each change's origin and bytes

    def entered(self, call: Call) -> None:
        self._first = self._first or call.time
        self._threads.add(call.thread)

    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None:
        """No rule runs."""

    def left(self, call: Call) -> None:
        totals, name, took = self._totals, call.function.name, call.duration or 0
        self._last = max(self._last, call.time + took)
        self._commands.left(call)
        totals.functions[name].add(took)
        if call.result != 0:
            totals.failures[name] += 1
        purpose = purpose_of(name)
        if purpose in (Purpose.WAIT, Purpose.FINISH) or call.number in self._blocking:
            self._blocking.discard(call.number)
            self._waits[name, call.stack].add(took)
        elif purpose is Purpose.BUILD:
            self._builds[name, call.stack].add(took)
        for work, copy in self._submitting.pop(call.number, ()):
            if work.is_kernel and not work.has_failed:
                totals.kernels[work.name].launches += 1
            elif copy and not work.has_failed:
                totals.copies[copy[0]].add(copy[1])
        for block, change in self._usm.left(call):
            self._change_usm(block, change)

    def finish(self) -> None:
        totals, places = self._totals, self._places
        totals.threads += len(self._threads)
        totals.longest_process = max(totals.longest_process, self._last - self._first)
        places.look_up(stack for _, stack in (*self._waits, *self._builds, *self._usm_origins))

        def site(what: str, stack: int) -> Site:
            return what, next(iter(places[stack]), None)

        for own, whole in ((self._waits, totals.waits), (self._builds, totals.builds)):
            for origin, tally in own.items():
                whole[site(*origin)].absorb(tally)
        sites = [site(*origin) for origin in self._usm_origins]
        held: Counter[Site] = Counter()
        for origin_number, change in zip(*self._usm_history, strict=True):
            where = sites[origin_number]
            held[where] += int(change)
            _note_usm(totals.usm_sites[where], int(change), held[where])

    def _change_usm(self, block: Block, change: int) -> None:
        totals, held = self._totals, self._usm.by_kind
        _note_usm(totals.usm_kinds[block.kind], change, held[block.kind])
        totals.usm_peak = max(totals.usm_peak, held.total())
        origins, changes = self._usm_history
        origins.append(self._usm_origins.setdefault(block[::2], len(self._usm_origins)))
        changes.append(change)

    def _submitted(self, work: Work, submitted: Submitted) -> None:
        command = submitted.command
        if command.is_blocking:
            self._blocking.add(work.call)
        self._submitting.setdefault(work.call, []).append((work, _copy_of(command)))

    def _complete(self, work: Work) -> None:
        if work.is_kernel and not work.has_failed:
            self._totals.kernels[work.name].observed.add((work.seen_complete or 0) - work.submitted)

    def _timed(self, work: Work) -> None:
        if work.is_kernel and work.on_device:
            self._totals.kernels[work.name].on_device.add(work.on_device[1] - work.on_device[0])


def _note_usm(tally: Tally, change: int, held: int) -> None:
    if change > 0:
        tally.absorb(Tally(1, change, held))


def _copy_of(command: commands.Command) -> tuple[str, int] | None:
    """Its direction and its bytes. A side that is not named, such as a global, is the device."""
    boxes = [reach for reach in command.reaches if isinstance(reach, commands.BoxReach)]
    if command.role != commands.Role.COPY or not boxes:
        return None
    sides = {reach.writes: _side(reach.space) for reach in boxes}
    size = max(map(_bytes_of, boxes))
    return f"{sides.get(False, 'device')} to {sides.get(True, 'device')}", size


def _bytes_of(reach: commands.BoxReach) -> int:
    image = reach.space.image if isinstance(reach.space, Object) else None
    box = reach.box  # an image's is in pixels
    return box.width * box.height * box.depth * (pixel_bytes(image) if image else 1)


def _side(space: commands.Space) -> str:
    if isinstance(space, Allocation) and space.kind in ("host", "shared"):
        return space.kind
    return "device" if space else "host"
