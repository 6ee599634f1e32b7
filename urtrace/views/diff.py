"""The diff: what changed between two traces, for a person."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import zip_longest

from urtrace.finding import Finding, Severity
from urtrace.reports.frame_lines import frame_text
from urtrace.terminal.screen import Terminal
from urtrace.terminal.text import counted, printable
from urtrace.views.diff_changes import Change, Comparison, keys_of, most_alike
from urtrace.views.diff_steps import ProcessSteps
from urtrace.views.diff_traces import Trace

_SIGNS = {"removed": "-", "added": "+"}
_INDENT = 14


class Diff:
    def __init__(self, old: Trace, new: Trace) -> None:
        self._old, self._new = old, new
        self._findings = [
            *(("removed", finding) for finding in _only_in(old, new)),
            *(("added", finding) for finding in _only_in(new, old)),
        ]
        olds, news = (sorted(trace.runs, key=lambda run: run.started) for trace in (old, new))
        self._processes = [_ProcessDiff(a, b) for a, b in most_alike(olds, news, _features)]
        self.count = len(self._findings) + sum(process.count for process in self._processes)

    def print(self, terminal: Terminal) -> None:
        paint = terminal.paint
        if not self.count:
            terminal.add(paint("success", "no differences"))
            return
        for role, letter, trace in (("removed", "A", self._old), ("added", "B", self._new)):
            calls = counted(trace.calls, "call")
            terminal.add(
                paint(role, f"{_SIGNS[role] * 3} {letter}: {printable(trace.name)}, {calls}")
            )
        if self._findings:
            terminal.add_heading("findings")
        for role, finding in self._findings:
            title = paint(finding.severity, f"{finding.severity}[{finding.rule}]")
            terminal.add(f"{paint(role, _SIGNS[role])} {title}: {printable(finding.message)}")
            for frame in finding.site.stack[:1]:
                terminal.add(f"    at {frame_text(frame, paint)}")
        for process in self._processes:
            process.print(terminal, is_named=len(self._processes) > 1)
        terminal.add_heading(counted(self.count, "difference"))


class _ProcessDiff:
    def __init__(self, old: ProcessSteps | None, new: ProcessSteps | None) -> None:
        self._old, self._new = old, new
        self._steps: list[Change] = []
        self._queries: list[Change] = []
        self._counts: list[tuple[str, int, int]] = []
        if old and new:
            self._steps = Comparison(old, new).changes
            self._queries = list(_changed_queries(old, new))
            a, b = old.housekeeping, new.housekeeping
            self._counts = [(name, a[name], b[name]) for name in a | b if a[name] != b[name]]
        self.count = len(self._steps) + len(self._queries) + len(self._counts) + (not (old and new))

    def print(self, terminal: Terminal, is_named: bool) -> None:
        old, new = self._old, self._new
        if not (old and new):
            for letter, run in (("A", old), ("B", new)):
                if run:
                    terminal.add_heading(f"only {letter} has {_process_name(run)}")
            return
        where = f" of {_process_name(old)} and {_process_name(new)}" if is_named else ""
        changes = self._steps + self._queries
        old.places.look_up(change.old.stack for change in changes if change.old)
        new.places.look_up(change.new.stack for change in changes if change.new)
        for title, part in (("calls", self._steps), ("queries", self._queries)):
            if part:
                terminal.add_heading(f"{title}{where}")
            for change in part:
                _print_change(terminal, change, old, new)
        if self._counts:
            terminal.add_heading(f"retains, releases and frees{where}")
        for name, a, b in self._counts:
            terminal.add(f"  {printable(name)}: {a:,} in A, {b:,} in B")


def _print_change(terminal: Terminal, change: Change, old: ProcessSteps, new: ProcessSteps) -> None:
    paint = terminal.paint
    for role, step, other, run in (
        ("removed", change.old, change.new, old),
        ("added", change.new, change.old, new),
    ):
        if not step:
            continue
        shared = set(_parts(other.text if other else step.text))
        text = "".join(
            paint(role, part if part in shared else paint("changed", part))
            for part in _parts(step.text)
        )
        origin = paint("muted", f"{step.number:>6} t{step.thread}")
        terminal.add(f"{paint(role, _SIGNS[role])} {origin} {text}", _INDENT)
        places = run.places[step.stack][:1]
        if role == "added" or not other or places != new.places[other.stack][:1]:
            for frame in places:
                terminal.add(f"{'':{_INDENT}}at {frame_text(frame, paint)}")
    if change.remark:
        terminal.add(f"{'^':>8} {paint('emphasis', printable(change.remark))}", _INDENT)


def _parts(text: str) -> list[str]:
    return [part for part in re.split(r"(, |[()]| -> )", text) if part]


def _process_name(run: ProcessSteps) -> str:
    rank = "" if run.rank is None else f", rank {run.rank}"
    return f"process {run.pid} ({run.program}{rank})"


def _features(run: ProcessSteps) -> Counter[Hashable]:
    """What processes are paired by. An equal MPI rank outweighs any number of equal steps."""
    features = keys_of(run.steps()) + Counter[Hashable]([run.program, *run.housekeeping])
    if run.rank is not None:
        features["rank", run.rank] = 1 << 40
    return features


def _only_in(trace: Trace, other: Trace) -> Iterator[Finding]:
    """Lines and numbers may differ between builds, so findings match by rule and function."""
    spare = Counter((finding.rule, finding.site.function) for finding in other.findings)
    for finding in trace.findings:
        spare[key := (finding.rule, finding.site.function)] -= 1
        if spare[key] < 0 and finding.severity is not Severity.NOTE:
            yield finding


def _changed_queries(old: ProcessSteps, new: ProcessSteps) -> Iterator[Change]:
    """Compare only the answers, since how often a query is made depends on caches and timing."""
    for query in old.queries | new.queries:
        answers, others = old.queries.get(query, {}), new.queries.get(query, {})
        lost = [step for key, step in answers.items() if key not in others]
        gained = [step for key, step in others.items() if key not in answers]
        yield from (Change(a, b) for a, b in zip_longest(lost, gained))
