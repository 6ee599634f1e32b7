"""The call log: the calls that pass a filter, each written when it returns."""

from collections import deque
from collections.abc import Iterable
from functools import cache

from urtrace.api.overlay import purpose_of
from urtrace.check.arguments import Arguments, objects_in
from urtrace.check.checker import Checker, Listener
from urtrace.config.log_filter import LogFilter
from urtrace.finding import Finding, Severity
from urtrace.reports.call_lines import Entry, JsonLines, Mark, TextLines
from urtrace.reports.places import Places
from urtrace.run.process import Viewer
from urtrace.state.facts import KernelPointer, Recorded, Submitted
from urtrace.terminal.screen import Terminal
from urtrace.trace.call import Call

_EVERYTHING = LogFilter()
_FIRST_BATCH, _LAST_BATCH = 64, 8192  # of calls that wait for their stacks


class LogViewer(Viewer):
    """The call logs of a run's processes, on one terminal."""

    def __init__(
        self, terminal: Terminal, filter: LogFilter = _EVERYTHING, known: Iterable[Finding] = ()
    ) -> None:
        """`known` findings are from an earlier reading, and mark calls that come before them."""
        self.shown = 0
        self._terminal = terminal
        self._filter = filter
        self._known = list(known)
        self._text = TextLines(terminal)
        self._lines = JsonLines(terminal) if filter.json else self._text
        self._waiting: list[tuple[Entry, Places]] = []

    def label_every_process(self) -> None:
        """A live log cannot know that a second will come, and leaves the first unlabelled."""
        self._text.first_pid = -1

    def attach(self, checker: Checker) -> None:
        pid = checker.process.pid
        self._text.first_pid = self._text.first_pid or pid
        if not self._filter.processes or pid in self._filter.processes:
            known = [finding for finding in self._known if finding.pid == pid]
            checker.listener = _CallLog(self, checker, self._filter, known)

    def add(self, entry: Entry, places: Places) -> None:
        self.shown += 1
        if not self._filter.stacks:
            self._lines.add(entry)
            return
        self._waiting.append((entry, places))
        # The first screen comes at once, and larger batches then start fewer symbolizers.
        if len(self._waiting) >= min(max(self.shown - 1, _FIRST_BATCH), _LAST_BATCH):
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        for entry, places in waiting:
            if entry.call.stack not in places:
                places.look_up(each.call.stack for each, own in waiting if own is places)
            entry.stack = places[entry.call.stack]
            self._lines.add(entry)
        self._terminal.flush()


class _CallLog(Listener):
    def __init__(
        self, viewer: LogViewer, checker: Checker, filter: LogFilter, known: list[Finding]
    ) -> None:
        self._viewer = viewer
        self._checker = checker
        self._filter = filter
        self._range = filter.call_range()
        self._wants_test = cache(filter.wants_test)
        self._wanted = {
            function.name
            for function in checker.state.api.functions
            if filter.wants_function(function.name)
            and not (filter.hide_queries and purpose_of(function) in ("poll", "query"))
        }
        self._arguments = Arguments(checker.state)
        self._places = Places(checker.state.stacks)
        self._open: dict[int, Entry] = {}
        self._reached: set[int] = set()  # open calls whose commands reach a wanted object
        self._known: dict[int, list[Mark]] = {}
        self._before: deque[Entry] = deque(maxlen=filter.context)
        self._still_near = 0  # how many more calls follow a finding
        self._skipped = 0  # since the last call that was shown
        self._has_shown = False
        for finding in known:
            mark = Mark(finding.rule, finding.severity, finding.message)
            self._known.setdefault(finding.site.call, []).append(mark)
            for site in finding.related:
                related = mark._replace(message=site.label, is_related=True)
                self._known.setdefault(site.call, []).append(related)
        if filter.objects:
            checker.watch(KernelPointer, lambda given, call: self._reach(given.allocation, call))
            checker.watch(Recorded, self._submitted)
            checker.watch(Submitted, self._submitted)

    def entered(self, call: Call) -> None:
        threads, test = self._filter.threads, self._checker.test
        if (
            call.function.name in self._wanted
            and call.number in self._range
            and (not threads or call.thread in threads)
            and self._wants_test(test)
        ):
            entry = Entry(call, self._checker.process.pid, test, self._arguments.given(call))
            entry.marks = self._known.pop(call.number, [])
            self._open[call.number] = entry

    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None:
        entry, mark = self._open.get(call.number), Mark(rule, severity, message)
        if entry and mark not in entry.marks:
            entry.marks.append(mark)

    def left(self, call: Call) -> None:
        entry = self._open.pop(call.number, None)
        if not entry or (self._filter.failures and call.result == 0 and not entry.marks):
            return
        entry.outputs = self._arguments.returned(call)
        entry.result = call.result_name(self._checker.state.api)
        if self._filter.objects and not self._names_object(entry):
            return
        if self._filter.around:
            self._show_if_near(entry)
        else:
            self._viewer.add(entry, self._places)

    def _submitted(self, submitted: Submitted | Recorded, call: Call) -> None:
        for use in submitted.command.uses:
            self._reach(use.space, call)

    def _reach(self, memory: object, call: Call) -> None:
        if str(memory) in self._filter.objects and call.number in self._open:
            self._reached.add(call.number)

    def _names_object(self, entry: Entry) -> bool:
        if entry.call.number in self._reached:
            self._reached.remove(entry.call.number)
            return True
        objects = objects_in([entry.inputs, entry.outputs])
        return any(str(obj) in self._filter.objects for obj in objects)

    def _show_if_near(self, entry: Entry) -> None:
        if any(self._filter.is_around(mark.rule) for mark in entry.marks):
            self._still_near = self._filter.context + 1
        if not self._still_near:
            self._before.append(entry)
            self._skipped += 1
            return
        near = [*self._before, entry]
        near[0].follows_gap = self._has_shown and self._skipped > len(self._before)
        for each in near:
            self._viewer.add(each, self._places)
        self._before.clear()
        self._still_near, self._skipped, self._has_shown = self._still_near - 1, 0, True
