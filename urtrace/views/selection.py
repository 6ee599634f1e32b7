"""Selection: finds the calls that pass a filter."""

from collections import deque
from collections.abc import Callable
from functools import cache

from urtrace.api.overlay import purpose_of
from urtrace.check.arguments import Arguments
from urtrace.check.checker import Checker, Listener
from urtrace.check.values import objects_in
from urtrace.config.log_filter import LogFilter
from urtrace.finding import Finding, Severity
from urtrace.reports.call_lines import Entry, Mark
from urtrace.reports.places import Places
from urtrace.run.process import Viewer
from urtrace.state.facts import KernelPointer, Recorded, Submitted
from urtrace.trace.call import Call

_Take = Callable[[Entry], None]


class SelectedCalls(Viewer):
    """Remembers which calls have passed, for a later reading of the same trace."""

    def __init__(self, filter: LogFilter, known: list[Finding]) -> None:
        self.each: list[bytearray] = []  # for each process in turn, a flag for each call
        self._filter, self._known = filter, known

    def attach(self, checker: Checker, places: Places) -> None:
        self.each.append(flags := bytearray())

        def take(entry: Entry) -> None:
            flags.extend(bytes(max(entry.call.number + 1 - len(flags), 0)))
            flags[entry.call.number] = True

        if self._filter.wants_process(checker.process.pid):
            checker.listener = Selector(checker, self._filter, self._known, take)


class Selector(Listener):
    """Gives `take` each call of one process that passes the filter. `known` holds the findings of
    an earlier reading, so that a call can be marked before its finding is reached."""

    def __init__(
        self, checker: Checker, filter: LogFilter, known: list[Finding], take: _Take
    ) -> None:
        self._take = take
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
        self._open: dict[int, Entry] = {}
        self._using: set[int] = set()  # open calls whose commands use a wanted object
        self._known: dict[int, list[Mark]] = {}
        self._before: deque[Entry] = deque(maxlen=filter.context)
        self._still_near = 0  # how many more calls follow a finding
        self._skipped = 0  # since the last call that was shown
        self._has_shown = False
        for finding in (each for each in known if each.pid == checker.process.pid):
            mark = Mark(finding.rule, finding.severity, finding.message)
            self._known.setdefault(finding.site.call, []).append(mark)
            for site in finding.related:
                related = mark._replace(message=site.label, is_related=True)
                self._known.setdefault(site.call, []).append(related)
        if filter.objects:
            checker.watch(KernelPointer, lambda given, call: self._note_use(given.allocation, call))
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
            if call.number in self._known:
                entry.marks = self._known.pop(call.number)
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
            self._take(entry)

    def _submitted(self, submitted: Submitted | Recorded, call: Call) -> None:
        for use in submitted.command.uses:
            self._note_use(use.space, call)

    def _note_use(self, memory: object, call: Call) -> None:
        if str(memory) in self._filter.objects and call.number in self._open:
            self._using.add(call.number)

    def _names_object(self, entry: Entry) -> bool:
        if entry.call.number in self._using:
            self._using.remove(entry.call.number)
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
            self._take(each)
        self._before.clear()
        self._still_near, self._skipped, self._has_shown = self._still_near - 1, 0, True
