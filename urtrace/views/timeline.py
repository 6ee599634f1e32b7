"""A trace as a timeline: a track for each thread and queue, with memory, tests and findings."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from urtrace.check.arguments import Arguments
from urtrace.check.checker import Checker
from urtrace.check.values import written
from urtrace.finding import Finding, Severity
from urtrace.reports.frame_lines import frame_text
from urtrace.reports.places import Places
from urtrace.run.process import Viewer
from urtrace.state.facts import Submitted
from urtrace.terminal.names import short_name
from urtrace.terminal.text import printable
from urtrace.terminal.units import duration
from urtrace.trace.call import Call
from urtrace.views.commands import CommandListener, CommandTimes
from urtrace.views.tracks import Details, Slice, TimelineWriter, Track
from urtrace.views.usm import UsmInUse

_NAME_LETTERS = 400
_MAX_ROWS = 16  # for one queue, whose overlapping commands each need a row


class TimelineExport(Viewer):
    """Writes each process's tracks. Call `finish` after the last process."""

    def __init__(self, writer: TimelineWriter, clocks: Mapping[int, list[int]]) -> None:
        """`clocks` holds, by pid, the clock offset of each process that had that pid."""
        self._writer = writer
        self._clocks = {pid: iter(offsets) for pid, offsets in clocks.items()}
        self._numbers = itertools.count(1)
        self._processes: dict[int, _ProcessTracks] = {}  # by the pid that is shown

    def attach(self, checker: Checker, places: Places) -> None:
        pid, rank = checker.process.pid, checker.rank
        # Processes of two hosts may share a pid, which a timeline cannot show.
        shown = next(n for n in itertools.count(pid % (1 << 30) or 1) if n not in self._processes)
        program = printable(checker.process.program)
        name = program if rank is None else f"rank {rank}: {program}"
        position = len(self._processes) if rank is None else rank % (1 << 30)
        self._writer.process(shown, name, position)
        offset = next(self._clocks.get(pid, iter(())), 0)
        tracks = _Tracks(self._writer, self._numbers, shown, offset)
        checker.listener = self._processes[shown] = _ProcessTracks(tracks, checker)

    def finish(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            for process in self._processes.values():
                process.mark_if_late(finding)
        self._writer.close()

    def detach(self) -> None:
        next(reversed(self._processes.values())).finish()


@dataclass
class _Tracks:
    """The tracks of one process, each created at its first use."""

    writer: TimelineWriter
    numbers: Iterator[int]
    pid: int
    offset: int
    _made: dict[tuple[str, int], Track] = field(default_factory=dict)

    def named(self, name: str, row: int = 0, is_counter: bool = False) -> Track:
        if not (track := self._made.get((name, row))):
            track = self._made[name, row] = Track(next(self.numbers), self.pid, name)
            self.writer.track(track, is_counter)
        return track

    def time(self, nanoseconds: int) -> int:
        return (nanoseconds + self.offset) % (1 << 63)

    def span(self, span: Slice) -> None:
        span.start, span.end = self.time(span.start), self.time(span.end)
        self.writer.span(span)


class _ProcessTracks(CommandListener):
    def __init__(self, tracks: _Tracks, checker: Checker) -> None:
        super().__init__(checker)
        self._tracks = tracks
        self._arguments = Arguments(checker.state)
        self._usm = UsmInUse(checker)
        self._inputs: dict[int, str] = {}
        self._submitting: dict[int, CommandTimes] = {}  # by call
        self._work: dict[int, CommandTimes] = {}  # kept to the end, when its successors are known
        self._arrows: dict[int, int] = {}  # from each command's call
        self._times = array("Q")  # of every call, for the findings that come at exit
        self._marked: set[tuple[str, int]] = set()
        self._test: tuple[str | None, int] = None, 0
        self._now = 0

    def entered(self, call: Call) -> None:
        self._times.append(call.time)
        self._inputs[call.number] = self._arguments.inputs(call)
        if self.checker.test != self._test[0]:
            self._end_test(min(self._now, call.time))
            self._test = self.checker.test, call.time
        self._now = max(self._now, call.time)

    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None:
        self._marked.add((rule, call.number))
        self._mark(rule, severity, call.time, {"message": printable(message), "call": call.number})

    def left(self, call: Call) -> None:
        tracks = self._tracks
        end = self._now if call.duration is None else call.time + call.duration
        self._now = max(self._now, end)
        super().left(call)
        result = call.result_name(self.checker.state.api) or "none"
        details: Details = {
            "call": call.number,
            "inputs": self._inputs.pop(call.number),
            "result": printable(result),
        }
        if outputs := self._arguments.returned(call):
            details["outputs"] = written(outputs)
        arrows = []
        if (work := self._submitting.pop(call.number, None)) and work.queue and not work.has_failed:
            arrows.append(self._arrows.setdefault(work.number, next(tracks.numbers)))
        track = tracks.named(f"thread {call.thread}")
        tracks.span(Slice(track, printable(call.function.name), call.time, end, details, arrows))
        for block, _ in self._usm.left(call):
            counter = tracks.named(f"{block.kind} USM", is_counter=True)
            tracks.writer.count(counter, tracks.time(self._now), self._usm.by_kind[block.kind])

    def finish(self) -> None:
        self._end_test(self._now)
        work = {n: each for n, each in self._work.items() if each.queue and not each.has_failed}
        into = {n: [self._arrows[n]] if n in self._arrows else [] for n in work}
        out_of: dict[int, list[int]] = defaultdict(list)
        for each in work.values():
            for earlier in filter(work.__contains__, each.after):
                out_of[earlier].append(arrow := next(self._tracks.numbers))
                into[each.number].append(arrow)
        for number, span in self._laid_out(work.values()):
            span.arrows_out, span.arrows_in = out_of[number], into[number]
            self._tracks.span(span)
        del self.checker, self._arguments, self._work, self._arrows, self._untimed, self._pending

    def mark_if_late(self, finding: Finding) -> None:
        """A leak is found at exit, and marked at the call that made the object."""
        call = finding.site.call
        if finding.pid != self.pid or (finding.rule, call) in self._marked or not self._times:
            return
        details: Details = {"message": printable(finding.message), "call": call}
        if finding.site.stack:
            details["at"] = frame_text(finding.site.stack[0])
        time = self._times[min(call, len(self._times)) - 1]
        self._mark(finding.rule, finding.severity, time, details)

    def _laid_out(self, work: Iterable[CommandTimes]) -> Iterator[tuple[int, Slice]]:
        """Each command's number and span. Spans may not overlap, so a queue has several rows."""
        rows: dict[str, list[tuple[CommandTimes, int, int]]] = defaultdict(list)
        for each in sorted(work, key=lambda each: self._extent(each)[0]):
            name = f"{each.queue} ({'device' if each.on_device else 'host-observed'})"
            (start, end), latest = self._extent(each), rows[name]
            free = (row for row, (_, _, busy) in enumerate(latest) if busy <= start)
            row = next(free, len(latest))
            if row == _MAX_ROWS:  # the oldest is drawn short, and its details say so
                row = min(range(_MAX_ROWS), key=lambda row: latest[row][1])
            if row == len(latest):
                latest.append((each, start, end))
                continue
            (before, begun, ended), latest[row] = latest[row], (each, start, end)
            track = self._tracks.named(name, row)
            yield before.number, _slice(before, track, begun, min(ended, start), ended > start)
        for name, latest in rows.items():
            for row, (each, start, end) in enumerate(latest):
                yield each.number, _slice(each, self._tracks.named(name, row), start, end, False)

    def _extent(self, work: CommandTimes) -> tuple[int, int]:
        # Just after its call begins, so that an arrow can tell which of the two is first.
        start, end = work.on_device or (work.submitted, work.seen_complete or self._now)
        return max(start, work.submitted + 1), max(end, work.submitted + 2)

    def submitted(self, work: CommandTimes, fact: Submitted) -> None:
        self._work[work.number] = self._submitting[work.call] = work

    def _end_test(self, now: int) -> None:
        name, start = self._test
        if name:
            track = self._tracks.named("tests")
            self._tracks.span(Slice(track, printable(name), start, max(now, start), {}))

    def _mark(self, rule: str, level: Severity, time: int, details: Details) -> None:
        tracks = self._tracks
        tracks.writer.mark(tracks.named("findings"), f"{level}[{rule}]", tracks.time(time), details)


def _slice(work: CommandTimes, track: Track, start: int, end: int, is_drawn_short: bool) -> Slice:
    seen = work.seen_complete
    details: Details = {
        "call": work.call,
        "seen complete": "never" if seen is None else f"after {duration(seen - work.submitted)}",
    }
    if work.event:
        details["event"] = work.event
    if is_drawn_short:
        details["drawn"] = "shorter than it was, for lack of rows"
    return Slice(track, short_name(work.name, _NAME_LETTERS), start, end, details)
