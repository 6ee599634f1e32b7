"""Runs the rules over one process's records. It is the same code live and on a saved trace."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

from urtrace.api.model import Api, Function
from urtrace.arguments import Arguments
from urtrace.effects.plan import Plan, plans_of
from urtrace.finding import Problem, Severity
from urtrace.lazy import Lazy
from urtrace.ledger import Ledger, Repeats
from urtrace.rule import BY_HANDLE, Check, Rule, failure_of
from urtrace.state.facts import Called, Dangling, Exited, Failed, Refused, Unfinished
from urtrace.state.state import Change, State
from urtrace.state.things import Object
from urtrace.trace import records
from urtrace.trace.call import Call
from urtrace.trace.records import Enter, Exit, Explained, Process, Record

T = TypeVar("T")


class Listener(Protocol):
    def entered(self, call: Call) -> None: ...
    def left(self, call: Call) -> None: ...
    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None: ...


class Fault(NamedTuple):
    """An error in a call that has not returned."""

    repeats: Repeats
    refusal: int | None


class Checker:
    def __init__(self, api: Api, process: Process, rules: Mapping[Rule, Severity | None]) -> None:
        """Each rule comes with the severity that the configuration gives it, if any."""
        self.process = process
        self.state = State(api, process, self.inspect)
        self.ledger = Ledger(process, Arguments(self.state))
        self.listener: Listener | None = None
        self.calls = 0
        self.test: str | None = None  # the one that is running
        self.rank = process.rank
        self.faults: dict[Call, list[Fault]] = {}
        self.broken_rules: list[str] = []  # what each raised
        self._has_exited = False
        self._early_leaks: set[tuple[Rule, int]] = set()
        self._levels = rules
        self._checks: dict[type, list[tuple[Rule | None, Check[Any]]]] = {}
        for rule in rules:
            for kind, check in rule.checks:
                self._checks.setdefault(kind, []).append((rule, check))
        self._appliers = Lazy(self._applier)
        self._plans = plans_of(api)
        self._open: dict[int, list[tuple[Call, Plan]]] = defaultdict(list)  # callbacks nest calls
        self._explained: dict[int, list[Explained]] = defaultdict(list)
        self._call = Call(0, 0, Function("exit", ()), 0, [], 0)

    def watch(self, kind: type[T], watcher: Callable[[T, Call], None]) -> None:
        """Show a reader each effect, fact or side record of one kind. Call before `feed`."""

        def check(effect: T, state: State, call: Call) -> Iterable[Problem]:
            watcher(effect, call)
            return ()

        self._checks.setdefault(kind, []).insert(0, (None, check))

    def feed(self, batch: Iterable[Record]) -> None:
        """The work for a call stands in this one loop, to spare a function call for each record."""
        plans, appliers, unreturned = self._plans, self._appliers, self._open
        unmapped, listener, faults = (
            self.state.allocations.not_host_memory,
            self.listener,
            self.faults,
        )
        is_each_wanted = Called in self._checks
        for record in batch:
            if type(record) is Enter:
                plan, values, thread = plans[record.function], record.arguments, record.thread
                self.calls = number = self.calls + 1
                self._call = call = Call(
                    number, thread, plan.function, record.stack, values, record.time
                )
                unreturned[thread].append((call, plan))
                if listener:
                    listener.entered(call)
                if is_each_wanted:
                    self.inspect(Called())
                if plan.violation and (violation := plan.violation(values)):
                    self.inspect(violation)
                if plan.uses:
                    self.state.objects.use(plan.uses, call)
                for extract in plan.on_enter:
                    for effect in extract(values):
                        appliers[type(effect)](effect, call)
                if unmapped:
                    unmapped.clear()
            elif type(record) is Exit:
                call, plan = unreturned[record.thread].pop()
                self._call, call.duration, call.result = call, record.duration, record.result
                values = call.values
                for position, index in plan.outputs:
                    values[index] = record.outputs[position]
                has_failed = record.result != 0 and self._settle_failure(plan, call)
                for extract in plan.on_failure if has_failed else plan.on_success:
                    for effect in extract(values):
                        appliers[type(effect)](effect, call)
                if faults:
                    faults.pop(call, None)
                if listener:
                    listener.left(call)
            elif type(record) is records.Test:
                self.test = record.name.decode(errors="replace") or None
                self.ledger.begin_test(record, self.calls)
            elif type(record) is Explained:
                self._explained[record.thread].append(record)
            elif type(record) is records.Guarded:
                self._note_refusal(unreturned[record.thread][-1][0])
            else:
                appliers[type(record)](record, self._call)

    def end(self, exited: bool | None) -> None:
        """`exited` is False if the process died, and None if the records stop short of its end."""
        for calls in self._open.values():
            for call, _ in reversed(calls):
                self._call = call
                if exited is False:
                    self.inspect(Unfinished())
                if self.listener:
                    self.listener.left(call)
        self.listener = None
        if exited:
            self._has_exited = True
            self._call = Call(self.calls + 1, 0, Function("exit", ()), 0, [], 0)
            self.inspect(Exited())

    def leaks(self) -> list[tuple[Rule, Problem]]:
        """What would be a leak if the process ended now."""
        return [
            (rule, problem)
            for rule, check in self._checks.get(Exited, ())
            if rule and rule.family == "leaks"
            for problem in check(Exited(), self.state, self._call)
        ]

    def report_leak(self, rule: Rule, problem: Problem) -> None:
        """Report one of `leaks` now, and not again at exit."""
        self._record(rule, problem, None)
        self._early_leaks.add((rule, (problem.call or self._call).number))

    def _applier(self, kind: type) -> Change:
        """What to do with an effect or a side record: show it to the rules, then to the state."""
        change = self.state.changes.get(kind, lambda effect, call: None)

        def inspect_and_change(effect: object, call: Call) -> None:
            self.inspect(effect)
            change(effect, call)

        return inspect_and_change if kind in self._checks else change

    def _settle_failure(self, plan: Plan, call: Call) -> bool:
        """False if the call has only warned, as some adapters do of a hint that they ignore."""
        result = self.state.api.result_name(call.result or 0)
        owner = self.state.objects.find(plan.owner(call.values))
        explanations = _of_adapter(owner, self._explained.pop(call.thread, []))
        if any(each.adapter and each.text and not each.code for each in explanations):
            return False
        is_explained = call in self.faults
        for extract in reversed(plan.on_enter):
            for effect in extract(call.values):
                if undo := self.state.undoings.get(type(effect)):
                    undo(effect, call)
                if not is_explained:
                    is_about_value = result.endswith(("INVALID_VALUE", "INVALID_MEM_OBJECT"))
                    self.inspect(Refused(effect, is_about_value))
        if call.result and not is_explained:
            self.inspect(Failed(result, owner, plan.is_query, explanations))
        return True

    def _note_refusal(self, call: Call) -> None:
        for fault in self.faults.get(call, ()):
            fault.repeats.was_refused = True
        if self.listener:
            self.listener.found(call, "guard", Severity.NOTE, "the call was refused, not forwarded")

    def inspect(self, effect: object) -> None:
        for rule, check in self._checks.get(type(effect), ()):
            try:
                for problem in check(effect, self.state, self._call):
                    assert rule
                    self._record(rule, problem, effect)
            except Exception as error:
                if not rule:
                    raise
                self._retire(rule, error)

    def _retire(self, rule: Rule, error: Exception) -> None:
        self.broken_rules.append(
            f"the rule {rule.id} stopped at call {self.calls}: {failure_of(error)}"
        )
        for kind, checks in self._checks.items():
            self._checks[kind] = [each for each in checks if each[0] is not rule]

    def _record(self, rule: Rule, problem: Problem, effect: object) -> None:
        now, severity = self._call, _severity(rule, problem, self._levels[rule])
        if self._has_exited and (rule, (problem.call or now).number) in self._early_leaks:
            return
        repeats = self.ledger.add(rule, severity, problem, now, self._has_exited)
        is_certain = (problem.severity or rule.severity) is Severity.ERROR
        if is_certain and now.is_open and problem.call in (None, now):
            self.state.faulted = now
            refusal = self._refusal(problem.refusal or rule.refusal, effect)
            self.faults.setdefault(now, []).append(Fault(repeats, refusal))
        if self.listener:
            self.listener.found(now, rule.id, severity, problem.message)

    def _refusal(self, name: str | None, effect: object) -> int | None:
        if name == BY_HANDLE and isinstance(effect, Dangling):
            noun = effect.use.handle[0].upper()
            name = "ERROR_INVALID_MEM_OBJECT" if noun == "MEM" else f"ERROR_INVALID_{noun}"
        named = self.state.api.result_named
        return (named(name) or named("ERROR_INVALID_VALUE")) if name else None


def _of_adapter(owner: Object | None, every: list[Explained]) -> list[Explained]:
    """Each adapter is asked, and the others' answers are about earlier calls. Build logs stay."""
    adapter = (owner.adapter or owner).handle[1] if owner else None
    said = [each for each in every if each.adapter and (each.code or each.text)]
    is_known = any(each.adapter == adapter for each in every)
    own = [each for each in said if each.adapter == adapter] if is_known else said[: len(said) == 1]
    return own + [each for each in every if not each.adapter]


def _severity(rule: Rule, problem: Problem, level: Severity | None) -> Severity:
    """A problem that its rule has doubts about is not raised to the rule's configured level."""
    own = problem.severity or rule.severity
    is_in_doubt = not own.is_at_least(rule.severity)
    return own if not level or (is_in_doubt and level.is_at_least(own)) else level
