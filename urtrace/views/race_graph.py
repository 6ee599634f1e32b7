"""The commands around each race, as a Graphviz graph, with the edge that is missing."""

from collections.abc import Iterable, Iterator

from urtrace.check.checker import Checker
from urtrace.finding import Finding
from urtrace.reports.frame_lines import fitted_frame
from urtrace.reports.places import Places
from urtrace.run.process import Viewer
from urtrace.state.facts import Race, Submitted
from urtrace.terminal.names import short_name
from urtrace.terminal.text import printable
from urtrace.trace.call import Call
from urtrace.views.commands import CommandListener, CommandTimes

MAX_WITHOUT_RACE = 100
_MAX_RACES, _MAX_NEIGHBOURS, _STEPS, _NAME_LETTERS = 20, 12, 2, 48


class RaceGraph(Viewer):
    def __init__(self) -> None:
        self.races_drawn = 0
        self._processes: list[_ProcessGraph] = []

    def attach(self, checker: Checker, places: Places) -> None:
        self._processes.append(process := _ProcessGraph(checker, places))
        checker.listener = process

    def lines(self, findings: Iterable[Finding]) -> Iterator[str]:
        races = [
            (process, finding, race)
            for finding in findings
            for process in self._processes
            if process.pid == finding.pid and (race := process.race_of(finding))
        ]
        self.races_drawn = len(races)
        yield "digraph commands {"
        yield '  node [shape=box, fontname="Helvetica", fontsize=11];'
        yield '  edge [fontname="Helvetica", fontsize=10];'
        for number, (process, finding, race) in enumerate(races[:_MAX_RACES]):
            title = f"{finding.severity}[{finding.rule}]: {finding.message}"
            yield from process.cluster(number, title, process.around(*race), race)
        for number, process in enumerate(() if races else self._processes):
            first = set(list(process.work)[:MAX_WITHOUT_RACE])
            yield from process.cluster(number, f"process {process.pid}: no race", first, None)
        if len(races) > _MAX_RACES:
            yield f"  label={_quoted(f'and {len(races) - _MAX_RACES} more races')};"
        yield "}"


class _ProcessGraph(CommandListener):
    def __init__(self, checker: Checker, places: Places) -> None:
        super().__init__(checker)
        self.work: dict[int, CommandTimes] = {}
        # The earlier and the later command, by the calls that enqueued or recorded them.
        self._races: dict[tuple[int, int], tuple[int, int]] = {}
        self._places = places
        self._by_queue: dict[int, tuple[int, ...]] = {}  # predecessors by the queue's order
        checker.watch(Race, self._race)

    def race_of(self, finding: Finding) -> tuple[int, int] | None:
        races = (self._races.get((site.call, finding.site.call)) for site in finding.related)
        return next(filter(None, races), None)

    def around(self, earlier: int, later: int) -> set[int]:
        """The two commands, their predecessors, and the earlier one's successors between them."""
        before, after = [earlier, later], [earlier]
        for _ in range(_STEPS):
            before += [n for each in before for n in self._predecessors(each)[-_MAX_NEIGHBOURS:]]
            before = list(dict.fromkeys(before))[: 2 + _MAX_NEIGHBOURS]
        for number in range(earlier + 1, later):
            if len(after) <= _MAX_NEIGHBOURS and set(after) & set(self._predecessors(number)):
                after.append(number)
        return {*before, *after}

    def cluster(
        self, cluster: int, title: str, numbers: set[int], race: tuple[int, int] | None
    ) -> Iterator[str]:
        def node(number: int) -> str:
            return f"c{cluster}_{number}"

        shown = [self.work[number] for number in sorted(numbers)]
        self._places.look_up(work.stack for work in shown)
        yield f"  subgraph cluster_{cluster} {{"
        yield f'    label={_quoted(title)}; fontname="Helvetica"; color=gray;'
        for work in shown:
            style = ", color=red, penwidth=2" if race and work.number in race else ""
            yield f"    {node(work.number)} [label={self._label(work)}{style}];"
        for work in shown:
            for earlier in filter(numbers.__contains__, self._predecessors(work.number)):
                is_listed = earlier in work.after
                label = (self.work[earlier].event or "") if is_listed else "queue order"
                style = f"label={_quoted(label)}" + ("" if is_listed else ", color=gray")
                yield f"    {node(earlier)} -> {node(work.number)} [{style}];"
        if race:
            label = _quoted(f"missing: {self.work[race[0]].event or 'a dependency'}")
            style = "color=red, fontcolor=red, style=dashed, penwidth=2"
            yield f"    {node(race[0])} -> {node(race[1])} [label={label}, {style}];"
        yield "  }"

    def _predecessors(self, number: int) -> list[int]:
        return sorted({*self.work[number].after, *self._by_queue.get(number, ())})

    def _label(self, work: CommandTimes) -> str:
        place = [fitted_frame(f, _NAME_LETTERS) for f in self._places[work.stack][:1]]
        where = f"{work.queue}, call {work.call}" if work.queue else f"call {work.call}"
        return _quoted(short_name(work.name, _NAME_LETTERS), where, *place)

    def submitted(self, work: CommandTimes, fact: Submitted) -> None:
        self.work[work.number] = work
        self._by_queue[work.number] = tuple(each.number for each in fact.behind)

    def _race(self, race: Race, call: Call) -> None:
        earlier, later = race.earlier.command, race.later.command
        calls = earlier.call.number, later.call.number
        self._races.setdefault(calls, (earlier.number, later.number))


def _quoted(*lines: str) -> str:
    """Graphviz reads backslashes and entities in a label."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
