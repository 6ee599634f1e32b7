"""Runs the rules over one process's records. It is the same code live and on a saved trace."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from urtrace.api.model import Api, Function
from urtrace.arguments import Arguments
from urtrace.effects.kinds import Effect
from urtrace.effects.plan import Plan, Plans
from urtrace.finding import MAX_RELATED, Finding, Problem, Severity, Site
from urtrace.rule import Check, Rule
from urtrace.state.facts import Exited, Refused, Unfinished
from urtrace.state.state import State
from urtrace.trace import records
from urtrace.trace.call import Call
from urtrace.trace.records import Enter, Exit, Process, Record
from urtrace.trace.saved import Frame

T = TypeVar("T")


class Listener(Protocol):
    def entered(self, call: Call) -> None: ...
    def left(self, call: Call) -> None: ...
    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None: ...


@dataclass(slots=True)
class _Repeats:
    """The problems that one rule found at one stack."""

    rule: Rule
    severity: Severity
    first: Problem
    call: Call
    arguments: str | None
    test: records.Test
    count: int = 0
    bytes: int = 0
    history: dict[tuple[str, int], tuple[Call, int]] = field(default_factory=dict)

    def add(self, problem: Problem) -> None:
        self.count += 1
        self.bytes += problem.bytes
        for label, call, times in problem.related:
            key = label, call.stack
            if times is not None and (key in self.history or len(self.history) < MAX_RELATED):
                first, so_far = self.history.get(key, (call, 0))
                self.history[key] = first, so_far + times

    def related(self) -> list[tuple[str, Call, int | None]]:
        once = [entry for entry in self.first.related if entry.times is None]
        return [*once, *((key[0], call, times) for key, (call, times) in self.history.items())]


class Checker:
    def __init__(self, api: Api, process: Process, rules: Mapping[Rule, Severity | None]) -> None:
        """Each rule comes with the severity that the configuration gives it, if any."""
        self.process = process
        self.state = State(api, process.forked, self._inspect)
        self.listener: Listener | None = None
        self.calls = 0
        self.test: str | None = None  # the one that is running
        self.rank = process.rank
        self._tests = [(-1, records.Test(b""))]  # each with the number of calls before it
        self._has_exited = False
        self._early_leaks: set[tuple[Rule, int]] = set()
        self._levels = rules
        self._watchers: dict[type, list[Callable[[Any, Call], None]]] = {}
        self._checks: dict[type, list[tuple[Rule, Check[Any]]]] = {}
        for rule in rules:
            for kind, check in rule.checks:
                self._checks.setdefault(kind, []).append((rule, check))
        self._plans = Plans(api)
        self._arguments = Arguments(self.state)
        self._open: dict[int, list[tuple[Call, Plan]]] = {}  # by thread; callbacks nest calls
        self._call = Call(0, 0, Function("exit", ()), 0, [], 0)
        self._repeats: dict[tuple[object, ...], _Repeats] = {}

    def watch(self, kind: type[T], watcher: Callable[[T, Call], None]) -> None:
        """Show a reader each effect, fact or side record of one kind. Call before `feed`."""
        self._watchers.setdefault(kind, []).append(watcher)
        self._checks.setdefault(kind, [])

    def feed(self, batch: Iterable[Record]) -> None:
        allocations, stacks = self.state.allocations, self.state.stacks
        for record in batch:
            if type(record) is Enter:
                self._enter(record)
            elif type(record) is Exit:
                self._exit(record)
            elif type(record) is records.Stack:
                stacks.by_number[record.number] = record
            elif type(record) is records.Module:
                stacks.modules.append(record)
            elif type(record) is records.Ending:
                stacks.at_exit = record.stack
            elif type(record) is records.Unmapped:
                allocations.not_host_memory.add(record.address)
            elif type(record) is records.Held or type(record) is records.Evicted:
                allocations.set_reserved(record.address, type(record) is records.Held)
            elif type(record) is records.Test:
                self.test = record.name.decode(errors="replace") or None
                self._tests.append((self.calls, record))
            else:
                self._inspect(record)
                if change := self.state.changes.get(type(record)):
                    change(record, self._call)

    def end(self, exited: bool | None) -> None:
        """`exited` is False if the process died, and None if the records stop short of its end."""
        for calls in self._open.values():
            for call, _ in reversed(calls):
                self._call = call
                if exited is False:
                    self._inspect(Unfinished())
                if self.listener:
                    self.listener.left(call)
        self.listener = None
        if exited:
            self._has_exited = True
            self._call = Call(self.calls + 1, 0, Function("exit", ()), 0, [], 0)
            self._inspect(Exited())

    def leaks(self) -> list[tuple[Rule, Problem]]:
        """What would be a leak if the process ended now."""
        checks = [each for each in self._checks.get(Exited, ()) if each[0].family == "leaks"]
        now = Exited(), self.state, self._call
        return [(rule, problem) for rule, check in checks for problem in check(*now)]

    def report_leak(self, rule: Rule, problem: Problem) -> None:
        """Report one of `leaks` now, and not again at exit."""
        self._record(rule, problem)
        self._early_leaks.add((rule, (problem.call or self._call).number))

    def forget_findings(self) -> None:
        self._repeats.clear()

    def stacks_of_findings(self) -> set[int]:
        return {
            call.stack
            for repeats in self._repeats.values()
            for call in (repeats.call, *(call for _, call, _ in repeats.related()))
        }

    def findings(self, frames_of: Callable[[int], tuple[Frame, ...]]) -> list[Finding]:
        def site(label: str, call: Call, times: int | None = None) -> Site:
            return Site(label, call.function.name, call.number, frames_of(call.stack), times)

        return [
            Finding(
                each.rule.id,
                each.severity,
                each.first.message,
                each.first.help,
                site("", each.call),
                each.arguments,
                [site(*entry) for entry in each.related()],
                str(each.first.subject),
                self.process.pid,
                each.count,
                each.bytes,
                each.rule.family,
                {each.test.name.decode(errors="replace"): None} if each.test.name else {},
                set() if self.rank is None else {self.rank},
                tuple(filter(None, each.test.ignores.decode(errors="replace").split(","))),
            )
            for each in self._repeats.values()
        ]

    def _enter(self, record: Enter) -> None:
        plan = self._plans[record.function]
        self.calls += 1
        values = record.arguments
        call = Call(self.calls, record.thread, plan.function, record.stack, values, record.time)
        self._open.setdefault(record.thread, []).append((call, plan))
        if self.listener:
            self.listener.entered(call)
        self._apply(plan.on_enter, call)
        self.state.allocations.not_host_memory.clear()

    def _exit(self, record: Exit) -> None:
        call, plan = self._open[record.thread].pop()
        call.duration, call.result = record.duration, record.result
        for index, value in zip(plan.outputs, record.outputs, strict=True):
            call.values[index] = value
        if record.result == 0:
            self._apply(plan.on_success, call)
        else:
            self._undo(plan, call)
            self._apply(plan.on_failure, call)
        if self.listener:
            self.listener.left(call)

    def _apply(self, extractors: list[Any], call: Call) -> None:
        self._call = call
        for extract in extractors:
            for effect in extract(call.values):
                kind = type(effect)
                if kind in self._checks:
                    self._inspect(effect)
                if change := self.state.changes.get(kind):
                    change(effect, call)

    def _undo(self, plan: Plan, call: Call) -> None:
        self._call = call
        result = self.state.api.result_name(call.result or 0)
        is_about_value = result.endswith(("INVALID_VALUE", "INVALID_MEM_OBJECT"))
        for extract in reversed(plan.on_enter):
            for effect in extract(call.values):
                if undo := self.state.undoings.get(type(effect)):
                    undo(effect, call)
                self._inspect(Refused(effect, is_about_value))

    def _inspect(self, effect: Effect | Record) -> None:
        for watcher in self._watchers.get(type(effect), ()):
            watcher(effect, self._call)
        for rule, check in self._checks.get(type(effect), ()):
            for problem in check(effect, self.state, self._call):
                self._record(rule, problem)

    def _record(self, rule: Rule, problem: Problem) -> None:
        call = problem.call or self._call
        severity = _severity(rule, problem, self._levels[rule])
        _, test = self._tests[-1]
        if self._has_exited:  # a leak belongs to the test that made the object
            if (rule, call.number) in self._early_leaks:
                return
            _, test = self._tests[bisect_left(self._tests, call.number, key=lambda t: t[0]) - 1]
        key = rule, severity, call.function.name, call.stack, problem.subject, test.name
        if key not in self._repeats:
            # An earlier call's handles may name other objects by now.
            arguments = self._arguments.inputs(call) if call is self._call else None
            self._repeats[key] = _Repeats(rule, severity, problem, call, arguments, test)
        self._repeats[key].add(problem)
        if self.listener:
            self.listener.found(self._call, rule.id, severity, problem.message)


def _severity(rule: Rule, problem: Problem, level: Severity | None) -> Severity:
    """A problem that its rule has doubts about is not raised to the rule's configured level."""
    own = problem.severity or rule.severity
    is_in_doubt = not own.is_at_least(rule.severity)
    return own if not level or (is_in_doubt and level.is_at_least(own)) else level
