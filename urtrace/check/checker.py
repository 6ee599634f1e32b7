"""The checker: feeds one process's records, live or saved, to its state and its rules."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

from urtrace.api.model import Api, Function
from urtrace.api.overlay import WAITS, purpose_of
from urtrace.check.arguments import Arguments
from urtrace.check.plans import Begun, Plan
from urtrace.check.problems import Problems, Repeats
from urtrace.effects.kinds import Submit, Wait
from urtrace.finding import Problem, Severity
from urtrace.rule import BY_HANDLE, Check, Rule, failure_of
from urtrace.state import facts
from urtrace.state.host.facts import HostAccess
from urtrace.state.model import Command, Object
from urtrace.state.state import State
from urtrace.trace import records
from urtrace.trace.batch import Batch
from urtrace.trace.call import Call
from urtrace.trace.location import HostLine
from urtrace.trace.records import Enter, Exit, Explained, Process, Record

T = TypeVar("T")
_EXIT = Function("exit", ())
_REFUSED = "the call was refused, not forwarded"


class Listener:
    """Is told of every call, and of each problem as it is found."""

    def entered(self, call: Call) -> None: ...
    def left(self, call: Call) -> None: ...
    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None: ...


class Fault(NamedTuple):
    """An error in a call that has not returned, or in an access of the host."""

    repeats: Repeats
    refusal: int | None


class Checker:
    def __init__(self, api: Api, process: Process, rules: Mapping[Rule, Severity | None]) -> None:
        """Each rule comes with the severity that the configuration gives it, if any."""
        self.process = process
        self._checks: dict[type, list[tuple[Rule | None, Check[Any]]]] = {}
        for rule in rules:
            for kind, check in rule.checks:
                self._checks.setdefault(kind, []).append((rule, check))
        self.state = State(api, process, self.inspect, self._checks)
        self.problems = Problems(process, Arguments(self.state))
        self.listener: Listener | None = None
        self.calls = 0
        self.test: str | None = None  # the one that is running
        self.rank = process.rank
        self.faults: dict[Call, list[Fault]] = {}
        self.access_faults: dict[int, list[Fault]] = {}  # of each thread's last faulty access
        self.requests: list[records.Request] = []  # that have not been answered yet
        self.samples: dict[int, records.Sampled] = {}  # by kernel thread id, until they are used
        self._recorded = 0  # problems
        # Users' own rules, advice and viewers may count or time each call.
        self.sees_each_call = bool(self.state.costs) or any(e.family == "custom" for e in rules)
        self._hung: set[Call] = set()
        self.broken_rules: list[str] = []  # a message for each rule that has raised an exception
        self._is_over = False
        self._early_leaks: set[tuple[Rule, int]] = set()
        self._levels = rules
        self._plans: list[Plan | None] = [None] * len(api.functions)
        # By thread. Callbacks nest calls.
        self._open: dict[int, list[tuple[Call, Plan, Begun]]] = defaultdict(list)
        self._explained: dict[int, list[Explained]] = defaultdict(list)
        self._call = Call(0, 0, 0, _EXIT, [], 0)
        self._plan: Plan | None = None  # of the call that was entered last

    def watch(self, kind: type[T], watcher: Callable[[T, Call], None]) -> None:
        """Call a viewer with each effect, fact or record of one kind."""

        def check(subject: T, state: State, call: Call) -> Iterable[Problem]:
            watcher(subject, call)
            return ()

        self._checks.setdefault(kind, []).insert(0, (None, check))
        self._plans, self.sees_each_call = [None] * len(self._plans), True

    @property
    def may_skip_calls(self) -> bool:
        return not (self.sees_each_call or self.listener)

    def plan_of(self, record: Enter) -> Plan:
        if not (plan := self._plans[record.function]):
            plan = Plan(
                self.state.api.functions[record.function], self.state, self.inspect, self._checks
            )
            self._plans[record.function] = plan
        return plan

    def open_call(self, thread: int) -> Call | None:
        return calls[-1][0] if (calls := self._open[thread]) else None

    def open_calls(self) -> list[Call]:
        return [calls[-1][0] for calls in self._open.values() if calls]

    def feed_batch(self, batch: Batch) -> None:
        for part in batch.parts():
            self.feed(part.decode())

    def feed(self, batch: Sequence[Record]) -> None:
        """The work for a call is inlined in this loop, to save a function call for each record."""
        plans, unreturned, listener, faults = self._plans, self._open, self.listener, self.faults
        unmapped, changes = self.state.allocations.not_host_memory, self.state.changes
        passed = None
        for record, following in zip_longest(batch, batch[1:]):
            if type(record) is Enter:
                self.calls = number = self.calls + 1
                plan, thread = plans[record.function] or self.plan_of(record), record.thread
                if (
                    (passes := plan.passes)
                    and type(following) is Exit
                    and following.thread == thread
                    and not (listener or unmapped)
                    and passes(record.arguments, following.outputs, following.result)
                ):
                    passed = following
                    continue
                self._call = call = Call(
                    number, thread, record.stack, plan.function, record.arguments, record.time
                )
                self._plan = plan
                if listener:
                    listener.entered(call)
                unreturned[thread].append((call, plan, plan.enter(call)))
                if unmapped:
                    unmapped.clear()
            elif record is passed:
                pass
            elif type(record) is Exit:
                call, plan, begun = unreturned[record.thread].pop()
                self._call, call.duration, call.result = call, record.duration, record.result
                is_done = record.result == 0 or self._fail(call, plan, record.outputs, begun)
                if is_done and (commit := plan.commit):
                    commit(call, record.outputs, begun)
                if faults:
                    faults.pop(call, None)
                if listener:
                    listener.left(call)
            else:
                if type(record) in self._checks:
                    self.inspect(record)
                changes.get(type(record), self._note)(record, self._call)

    def end(self, exited: bool | None) -> None:
        """`exited` is False if the process died, and None if the records stop short of its end."""
        if exited is False and (crash := self.state.crashes.fatal(self._call)):
            self._explain_crash(crash)
        for calls in self._open.values():
            for call, _, begun in reversed(calls):
                self._call = call
                if exited is False and call not in self._hung:
                    self.inspect(facts.Unfinished(self._awaited(begun)))
                if self.listener:
                    self.listener.left(call)
        self.listener = self._plan = None
        for subscriber in self.state.subscribers.records_ended:
            subscriber()
        self._is_over = True
        for cost in self.state.costs.totals if self.state.costs else ():
            self.inspect(cost)
        if exited:
            self._call = Call(self.calls + 1, 0, 0, _EXIT, [], 0)
            self.state.count_undecided_leaks()
            self.inspect(facts.Exited())

    def leaks(self) -> list[tuple[Rule, Problem]]:
        """What would be a leak if the process ended now."""
        return [
            (rule, problem)
            for rule, check in self._checks.get(facts.Exited, ())
            if rule and rule.family == "leaks"
            for problem in check(facts.Exited(), self.state, self._call)
        ]

    def report_leak(self, rule: Rule, problem: Problem) -> None:
        """Report one of `leaks` now, and not again at exit."""
        self._record(rule, problem, None)
        self._early_leaks.add((rule, (problem.location or self._call).number))

    def inspect(self, subject: object) -> bool:
        """Show an effect, a fact or a record to the rules. True if any has found a problem."""
        is_faulty = False
        for rule, check in self._checks.get(type(subject), ()):
            try:
                for problem in check(subject, self.state, self._call):
                    assert rule
                    self._record(rule, problem, subject)
                    is_faulty = True
            except Exception as error:
                if not rule:
                    raise
                self._disable(rule, error)
        return is_faulty

    # ---- Passes of a loop, as state/passes.py describes ----

    def steady(self) -> object:
        return self._recorded

    def counts(self) -> Counter[Any]:
        return Counter({"calls": self.calls})

    def advance(self, counts: Counter[Any]) -> None:
        self.calls += counts["calls"]

    # ---- Details ----

    def _note(self, record: Record, call: Call) -> None:
        """Handle a record that does not change the state."""
        match record:
            case records.Test():
                self.test = record.name.decode(errors="replace") or None
                self.problems.begin_test(record, self.calls)
            case Explained():
                self._explained[record.thread].append(record)
            case records.Request():
                self.requests.append(record)
            case records.Sampled():
                self.samples[record.task] = record
            case records.Stalled():
                self._explain_hang(record)
            case records.Built():
                self._end_build(record)
            case records.Forced():
                self._open[record.thread][-1][0].is_forced = True
            case records.Guarded():
                refused = self._open[record.thread][-1][0]
                for fault in self.faults.get(refused, ()):
                    fault.repeats.was_refused = True
                if self.listener:
                    self.listener.found(refused, "guard", Severity.NOTE, _REFUSED)

    def _end_build(self, built: records.Built) -> None:
        """A build's callback may use the program, so the build takes effect before it returns."""
        calls = self._open[built.thread]
        for at, (call, plan, begun) in enumerate(calls):
            if call.time == built.entered and plan.commit and built.program:
                outputs = [[built.program] for _ in call.function.outputs]
                plan.commit(call, outputs, begun)
                calls[at] = call, plan.committed(), begun

    def _fail(self, call: Call, plan: Plan, outputs: list[Any], begun: Begun) -> bool:
        """Handle a failed call. True if it takes effect all the same: the adapter has only warned
        that it ignores a hint, or it is a wait that `--fail` made fail after it had ended."""
        result, name = call.result or 0, plan.results.name_of(call.result or 0)
        if call.is_forced:
            if not (is_wait := purpose_of(call.function) in WAITS):
                plan.abort(call, outputs, begun)
            self.inspect(facts.Failed(name))
            self.inspect(facts.UnexpectedFailure(name, None, ()))
            return is_wait
        owner = self.state.objects.find(plan.owner(call.values))
        explanations = _of_adapter(owner, self._explained.pop(call.thread, []))
        if any(each.adapter and each.text and not each.code for each in explanations):
            return True
        plan.abort(call, outputs, begun)
        if result:
            self.inspect(facts.Failed(name))
        if call in self.faults:  # an error that was found in the call says more than its result
            return False
        is_about_value = plan.results.blames_a_value(result)
        for effect in filter(None, (*begun[0].parts(), begun[0]) if begun else ()):
            self.inspect(facts.Refused(effect, is_about_value))
        if (made := plan.attempted(call)) and self.inspect(facts.Refused(made, is_about_value)):
            return False
        if result and result not in plan.results.expected:
            is_breach = result in plan.results.breaches
            self.inspect(facts.UnexpectedFailure(name, owner, explanations, is_breach))
        return False

    def _explain_crash(self, crash: facts.Crashed) -> None:
        """A waiting thread may be running a kernel for the driver, so its call is not blamed."""
        for call, _, begun in self._open[crash.seen.thread][-1:]:
            if not self._awaited(begun):
                crash.within = call
        self.inspect(crash)

    def _explain_hang(self, stalled: records.Stalled) -> None:
        def line_of(waiter: records.Waiter) -> HostLine:
            return HostLine(self.calls, waiter.thread, waiter.stack, "host wait")

        others = list(map(line_of, stalled.others))
        for waiter in stalled.waiters:
            at = line_of(waiter)
            hung = facts.Hung(at, waiter.seconds, stalled.is_interrupted, [], [], others)
            for call, _, begun in self._open[waiter.thread][-1:]:
                hung.location, hung.awaited = call, self._awaited(begun)
                if begun and isinstance(effect := begun[0], Wait | Submit):
                    hung.events = [*filter(None, map(self.state.objects.find, effect.events))]
                self._hung.add(call)
            self.inspect(hung)

    def _awaited(self, begun: Begun) -> list[Command]:
        """What a wait or a blocking command is waiting for."""
        timeline, commands, subject = self.state.timeline, 0, begun and begun[1]
        if isinstance(subject, Command) and subject.is_blocking:
            commands = subject.ancestors ^ subject.bit
        elif isinstance(subject, list):
            commands = timeline.ancestors_of(subject)
        return timeline.oldest_first(commands)

    def _disable(self, rule: Rule, error: Exception) -> None:
        message = f"the rule {rule.id} stopped at call {self.calls}: {failure_of(error)}"
        self.broken_rules.append(message)
        for kind, checks in self._checks.items():
            self._checks[kind] = [each for each in checks if each[0] is not rule]

    def _record(self, rule: Rule, problem: Problem, subject: object) -> None:
        self._recorded += 1
        now, severity = self._call, _severity(rule, problem, self._levels[rule])
        if self._is_over and (rule, (problem.location or now).number) in self._early_leaks:
            return
        repeats = self.problems.add(rule, severity, problem, now, self._is_over)
        is_certain = (problem.severity or rule.severity) is Severity.ERROR
        if is_certain and isinstance(subject, HostAccess):
            self.access_faults[subject.seen.thread] = [Fault(repeats, None)]
        elif is_certain and now.is_open and (problem.location or now).number == now.number:
            name, refusal = problem.refusal or rule.refusal, None
            if name and self._plan:
                if name == BY_HANDLE and isinstance(subject, facts.Dangling):
                    name = self._plan.results.for_bad_handle(subject.use.handle[0].noun)
                refusal = self._plan.results.refusal(name)
            self.faults.setdefault(now, []).append(Fault(repeats, refusal))
        if self.listener:
            self.listener.found(now, rule.id, severity, problem.message)


def _of_adapter(owner: Object | None, every: list[Explained]) -> list[Explained]:
    """The build logs and the message of the call's own adapter. The others' messages are stale."""
    adapter = (owner.adapter or owner).handle[1] if owner else None
    said = [each for each in every if each.adapter and (each.code or each.text)]
    is_known = any(each.adapter == adapter for each in every)
    own = [each for each in said if each.adapter == adapter] if is_known else said[: len(said) == 1]
    return own + [each for each in every if not each.adapter]


def _severity(rule: Rule, problem: Problem, level: Severity | None) -> Severity:
    """A problem that its rule has lowered as uncertain is not raised to the configured level."""
    own = problem.severity or rule.severity
    is_undecided = not own.is_at_least(rule.severity)
    return own if not level or (is_undecided and level.is_at_least(own)) else level
