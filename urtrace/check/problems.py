"""Problems: those that the rules have found in one process, with their repeats counted."""

import os
from bisect import bisect_left
from collections.abc import Callable

from msgspec import Struct

from urtrace.check.arguments import Arguments
from urtrace.check.frames import Frames
from urtrace.finding import MAX_RELATED, Finding, Problem, Related, Severity, Site
from urtrace.rule import Rule
from urtrace.terminal.names import demangled
from urtrace.trace import records
from urtrace.trace.call import Call
from urtrace.trace.location import KernelLine, Location


class Repeats(Struct, eq=False):
    """The problems that one rule found at one stack."""

    rule: Rule
    severity: Severity
    first: Problem
    location: Location
    arguments: str | None
    test: records.Test
    count: int = 0
    was_refused: bool = False
    bytes: int = 0
    nanoseconds: int = 0
    history: dict[tuple[str, int], tuple[Location, int]] = {}

    def add(self, problem: Problem) -> None:
        self.count += problem.count
        self.nanoseconds += problem.nanoseconds
        self.bytes += problem.bytes
        for label, call, times, _ in problem.related:
            key = label, call.stack
            if times is not None and (key in self.history or len(self.history) < MAX_RELATED):
                first, so_far = self.history.get(key, (call, 0))
                self.history[key] = first, so_far + times

    def related(self) -> list[Related]:
        once = [entry for entry in self.first.related if entry.times is None]
        return once + [Related(key[0], *tally) for key, tally in self.history.items()]


class Problems:
    def __init__(self, process: records.Process, arguments: Arguments) -> None:
        self._process, self._arguments = process, arguments
        self._repeats: dict[object, Repeats] = {}
        self._tests = [(-1, records.Test(b""))]  # each with the number of calls before it

    @property
    def test(self) -> records.Test:
        return self._tests[-1][1]

    def begin_test(self, test: records.Test, calls: int) -> None:
        self._tests.append((calls, test))

    def add(
        self, rule: Rule, severity: Severity, problem: Problem, now: Call, is_over: bool
    ) -> Repeats:
        at, test = problem.location or now, self.test
        if is_over:  # a leak belongs to the test that made the object
            _, test = self._tests[bisect_left(self._tests, at.number, key=lambda t: t[0]) - 1]
        place = at.name, at.stack, at.inner_frames, problem.subject
        key = rule, severity, place, problem.references, test.name, test.ignores
        if key not in self._repeats:
            # An earlier call's handles may name other objects by now.
            arguments = self._arguments.inputs(now) if at is now else None
            self._repeats[key] = Repeats(rule, severity, problem, at, arguments, test)
        self._repeats[key].add(problem)
        return self._repeats[key]

    def clear(self) -> None:
        self._repeats.clear()

    def stacks(self) -> set[int]:
        every = self._repeats.values()
        related = {entry.call.stack for each in every for entry in each.related()}
        return related | {each.location.stack for each in every}

    def findings(self, frames_of: Callable[[int], Frames]) -> list[Finding]:
        """In the order found. Faults inside one kernel come in any order, so are sorted by line."""
        groups: dict[object, list[Repeats]] = {}
        for key, each in self._repeats.items():
            group = each.location.stack if each.first.is_in_kernel else key
            groups.setdefault(group, []).append(each)
        ordered = (each for alike in groups.values() for each in sorted(alike, key=_kernel_lines))
        return [self.finding(each, frames_of) for each in ordered]

    def finding(self, each: Repeats, frames_of: Callable[[int], Frames]) -> Finding:
        def site(entry: Related) -> Site:
            at = entry.call
            stack, kernel = frames_of(at.stack), demangled(at.kernel) if at.kernel else None
            made = Site(entry.label, at.name, at.number, stack, entry.times, at.kind)
            made.inner_frames, made.kernel, made.is_fault = at.inner_frames, kernel, entry.is_fault
            if isinstance(at, KernelLine):
                made.source = at.symbols.source_at(at.lines)
                made.is_built_from_source = at.symbols.is_built_from_source
            return made

        first = each.first
        return Finding(
            each.rule.id,
            each.severity,
            first.message,
            first.help,
            site(Related("", each.location)),
            each.arguments,
            list(map(site, each.related())),
            str(first.subject),
            self._process.pid,
            each.count,
            each.bytes,
            each.rule.family,
            {each.test.name.decode(errors="replace"): None} if each.test.name else {},
            set() if self._process.rank is None else {self._process.rank},
            tuple(filter(None, each.test.ignores.decode(errors="replace").split(","))),
            first.details,
            each.was_refused,
            first.references,
            first.sibling,
            first.python_help,
            first.is_inner,
            command=tuple(word.decode(errors="replace") for word in self._process.command),
            nanoseconds=each.nanoseconds,
            is_in_kernel=first.is_in_kernel,
            is_race=first.is_race,
            for_lines=first.for_lines,
            causality=each.rule.causality,
            shows_arguments=each.rule.shows_arguments and not first.is_in_kernel,
            started=self._process.started,
            folder=os.fsdecode(self._process.folder),
        )


def _kernel_lines(repeats: Repeats) -> tuple[list[int], str]:
    lines = [frame.line or 0 for frame in reversed(repeats.location.inner_frames)]
    return lines, str(repeats.first.subject)
