"""Totals: where a trace's time and memory went."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from urtrace.api.overlay import WAITS, purpose_of
from urtrace.check.checker import Checker
from urtrace.check.frames import frames_that_name
from urtrace.reports.places import Places
from urtrace.run.process import Viewer
from urtrace.state.facts import Submitted
from urtrace.state.memory.transfers import Transfer, transfer_of
from urtrace.trace.call import Call
from urtrace.trace.location import Frame
from urtrace.views.commands import CommandListener, CommandTimes
from urtrace.views.usm import UsmBlock, UsmInUse

Origin = tuple[str, Frame | None]  # what was called or allocated, and where
Name = TypeVar("Name", str, Origin)


@dataclass(slots=True)
class Tally:
    count: int = 0
    total: int = 0
    largest: int = 0
    smallest: int = 0

    def add(self, amount: int) -> None:
        self.smallest = min(self.smallest, amount) if self.count else amount
        self.count += 1
        self.total += amount
        self.largest = max(self.largest, amount)

    def absorb(self, other: "Tally") -> None:
        self.smallest = min(self.smallest, other.smallest) if self.count else other.smallest
        self.count += other.count
        self.total += other.total
        self.largest = max(self.largest, other.largest)


def by_total(tallies: Mapping[Name, Tally]) -> list[tuple[Name, Tally]]:
    return sorted(tallies.items(), key=lambda item: -item[1].total)


@dataclass(slots=True)
class KernelTimes:
    launches: int = 0
    observed: Tally = field(default_factory=Tally)
    on_device: Tally = field(default_factory=Tally)


class Totals(Viewer):
    """Adds up the calls of all processes."""

    def __init__(self, selected: Iterable[bytearray] | None = None) -> None:
        """`selected` is what a `SelectedCalls` has found, if not all calls count."""
        self._selected = None if selected is None else iter(selected)
        self.functions: dict[str, Tally] = defaultdict(Tally)
        self.failures: Counter[str] = Counter()
        self.kernels: dict[str, KernelTimes] = defaultdict(KernelTimes)
        self.copies: dict[str, Tally] = defaultdict(Tally)
        self.copy_sites: dict[Origin, Tally] = defaultdict(Tally)
        # In these two, `largest` is the most that one process held at once.
        self.usm_kinds: dict[str, Tally] = defaultdict(Tally)
        self.usm_sites: dict[Origin, Tally] = defaultdict(Tally)
        self.waits: dict[Origin, Tally] = defaultdict(Tally)
        self.worker_waits = Tally()  # of the threads that the runtime has started
        self.builds: dict[Origin, Tally] = defaultdict(Tally)
        self.processes = self.threads = self.longest_process = self.usm_peak = 0

    def attach(self, checker: Checker, places: Places) -> None:
        flags = next(self._selected, bytearray()) if self._selected else None

        def counts(call: int) -> bool:
            return flags is None or (call < len(flags) and bool(flags[call]))

        checker.listener = self._process = _ProcessTotals(self, checker, places, counts)
        if costs := checker.state.costs:
            costs.totals.counts = lambda call: counts(call.number)

    def detach(self) -> None:
        self._process.finish()
        del self._process


class _ProcessTotals(CommandListener):
    def __init__(
        self, totals: Totals, checker: Checker, places: Places, counts: Callable[[int], bool]
    ) -> None:
        super().__init__(checker)
        self._totals, self._counts, self._places = totals, counts, places
        self._usm = UsmInUse(checker, counts)
        self._submitting: dict[int, list[tuple[CommandTimes, Transfer | None]]] = {}
        self._blocking: set[int] = set()
        self._threads: set[int] = set()
        self._is_worker: dict[int, bool] = {}  # by thread; a first call always has a stack
        self._first = self._last = 0
        # By stack, since only resolving them shows which stacks lead to the same line.
        self._waits: dict[tuple[str, int], Tally] = defaultdict(Tally)
        self._builds: dict[tuple[str, int], Tally] = defaultdict(Tally)
        self._copies: dict[tuple[str, int], Tally] = defaultdict(Tally)
        self._usm_origins: dict[tuple[str, int], int] = {}
        self._usm_history = array("I"), array("d")  # each change's origin and bytes

    def entered(self, call: Call) -> None:
        if call.thread not in self._is_worker:
            self._is_worker[call.thread] = self.checker.state.stacks.is_on_worker(call.stack)
        if self._counts(call.number):
            self._first = self._first or call.time
            self._threads.add(call.thread)

    def left(self, call: Call) -> None:
        super().left(call)
        for block, change in self._usm.left(call):
            self._change_usm(block, change)
        if not self._counts(call.number):
            return
        totals, name, took = self._totals, call.function.name, call.duration or 0
        self._last = max(self._last, call.time + took)
        totals.functions[name].add(took)
        if call.result != 0:
            totals.failures[name] += 1
        purpose = purpose_of(call.function)
        if purpose in WAITS or call.number in self._blocking:
            self._blocking.discard(call.number)
            is_workers = self._is_worker[call.thread]
            (totals.worker_waits if is_workers else self._waits[name, call.stack]).add(took)
        elif purpose == "build":
            self._builds[name, call.stack].add(took)
        for work, copy in self._submitting.pop(call.number, ()):
            if work.is_kernel and not work.has_failed:
                totals.kernels[work.name].launches += 1
            elif copy and not work.has_failed:
                totals.copies[copy.direction].add(copy.size)
                self._copies[copy.direction, work.stack].add(copy.size)

    def finish(self) -> None:
        totals, places = self._totals, self._places
        totals.processes += bool(self._threads)
        totals.threads += len(self._threads)
        totals.longest_process = max(totals.longest_process, self._last - self._first)
        tables = (
            (self._waits, totals.waits),
            (self._builds, totals.builds),
            (self._copies, totals.copy_sites),
        )
        origins = (*self._waits, *self._builds, *self._copies, *self._usm_origins)
        places.look_up(stack for _, stack in origins)

        def site(what: str, stack: int) -> Origin:
            return what, next(iter(frames_that_name(places[stack])), None)

        for own, whole in tables:
            for origin, tally in own.items():
                whole[site(*origin)].absorb(tally)
        sites = [site(*origin) for origin in self._usm_origins]
        held: Counter[Origin] = Counter()
        for origin_number, change in zip(*self._usm_history, strict=True):
            where = sites[origin_number]
            held[where] += int(change)
            _note_usm(totals.usm_sites[where], int(change), held[where])

    def _change_usm(self, block: UsmBlock, change: int) -> None:
        totals, held = self._totals, self._usm.by_kind
        _note_usm(totals.usm_kinds[block.kind], change, held[block.kind])
        totals.usm_peak = max(totals.usm_peak, held.total())
        origins, changes = self._usm_history
        origins.append(self._usm_origins.setdefault(block[::2], len(self._usm_origins)))
        changes.append(change)

    def submitted(self, work: CommandTimes, fact: Submitted) -> None:
        command = fact.command
        if not self._counts(work.call):
            return
        if command.is_blocking:
            self._blocking.add(work.call)
        self._submitting.setdefault(work.call, []).append((work, transfer_of(command)))

    def completed(self, work: CommandTimes) -> None:
        if work.is_kernel and not work.has_failed and self._counts(work.call):
            self._totals.kernels[work.name].observed.add((work.seen_complete or 0) - work.submitted)

    def timed(self, work: CommandTimes) -> None:
        if work.is_kernel and work.on_device and self._counts(work.call):
            self._totals.kernels[work.name].on_device.add(work.on_device[1] - work.on_device[0])


def _note_usm(tally: Tally, change: int, held: int) -> None:
    if change > 0:
        tally.absorb(Tally(1, change, held))
