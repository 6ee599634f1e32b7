"""The call log: the calls that pass a filter, each written when it returns."""

from functools import partial

from urtrace.check.checker import Checker
from urtrace.config.log_filter import LogFilter
from urtrace.finding import Finding
from urtrace.reports.call_lines import Entry, TextLines, add_json_line
from urtrace.reports.places import Places
from urtrace.run.process import Viewer
from urtrace.terminal.screen import Terminal
from urtrace.views.selection import Selector

_FIRST_BATCH, _LAST_BATCH = 64, 8192  # how many calls have their stacks resolved together


class LogViewer(Viewer):
    """The call logs of a run's processes, on one terminal."""

    def __init__(self, terminal: Terminal, filter: LogFilter, known: list[Finding]) -> None:
        self.shown = 0
        self._terminal = terminal
        self._filter = filter
        self._known = known
        self._text = TextLines(terminal)
        self._write = partial(add_json_line, terminal) if filter.json else self._text.add
        self._waiting: list[tuple[Entry, Places]] = []

    def label_every_process(self) -> None:
        """Show the pid of the first process too. A live log cannot know that others will follow."""
        self._text.first_pid = -1

    def attach(self, checker: Checker, places: Places) -> None:
        pid = checker.process.pid
        self._text.first_pid = self._text.first_pid or pid
        if self._filter.wants_process(pid):
            take = partial(self._add, places)
            checker.listener = Selector(checker, self._filter, self._known, take)

    def _add(self, places: Places, entry: Entry) -> None:
        self.shown += 1
        if not self._filter.stacks:
            self._write(entry)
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
            self._write(entry)
        self._terminal.flush()
