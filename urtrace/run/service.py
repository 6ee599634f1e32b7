"""The test service: gives test runners each test's findings, calls and leaks."""

import contextlib
from collections import defaultdict
from dataclasses import replace

import msgspec

from urtrace.check.checker import Checker, Listener
from urtrace.check.folded import Folded, identity
from urtrace.check.verdict import BY_TEST
from urtrace.config.forced_failure import forced_failures
from urtrace.config.suppression import Suppression
from urtrace.finding import Finding, Problem, Severity
from urtrace.reports.finding_lines import finding_lines
from urtrace.rule import Rule
from urtrace.run import messages
from urtrace.run.current_tests import Tests
from urtrace.run.follower import FollowedProcess, Follower
from urtrace.trace.call import Call

_TIMEOUT_SECONDS = 10


class Service:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._verdict = follower.session.verdict
        self.runners = follower.session.runners
        self.shown: set[object] = set()  # findings that have failed a test
        self._findings: defaultdict[str, Folded] = defaultdict(Folded)
        self._calls: dict[str, list[messages.ReturnedCall]] = {}
        self._tests = Tests()
        follower.session.on_finding, follower.on_start = self._found, self._started

    def step(self) -> None:
        """Check what is new, or wait a little; and answer whoever asks."""
        if connection := self._follower.spool.rest(self._follower.step()):
            with connection, contextlib.suppress(OSError, msgspec.DecodeError):  # its runner died
                connection.settimeout(_TIMEOUT_SECONDS)
                content = messages.receive(connection)
                request = msgspec.msgpack.decode(content, type=messages.REQUESTS)
                self._follower.catch_up()
                connection.sendall(msgspec.msgpack.encode(self.answer(request)))

    def _started(self, process: FollowedProcess) -> None:
        self._attach([process])
        self._tests.assign(process)

    def _attach(self, processes: list[FollowedProcess]) -> None:
        """Listening costs time, so it lasts only while a test wants its calls."""
        for checker in (process.check.checker for process in processes):
            listener = checker.listener
            if self._calls and not isinstance(listener, _CallKeeper):
                checker.listener = _CallKeeper(checker, self._calls)
            elif not self._calls and isinstance(listener, _CallKeeper):
                checker.listener = listener.other

    def _found(self, finding: Finding, suppression: Suppression | None) -> None:
        if self.runners and suppression in (None, BY_TEST):
            for test in finding.tests:
                self._findings[test].add(finding, suppression)

    def answer(self, request: messages.RunnerRequest) -> object:
        match request:
            case messages.Join(pid):
                self.runners.add(pid)
                running = {rule.id for rule in self._verdict.config.rules()}
                names = self._verdict.config.rule_names().items()
                return {name: not running.isdisjoint(rules) for name, rules in names}
            case messages.EnterTest(pid, test, ignores):
                self._follower.search.look_at(pid)
                self._tests.enter(pid, test, ignores)
                for process in self._follower.processes:
                    self._tests.assign(process)
            case messages.CountCalls(pid):
                return sum(checker.calls for checker in self._checkers(pid))
            case messages.CheckLeaks(pid, after, reports):
                return any(_check_leaks(checker, after, reports) for checker in self._checkers(pid))
            case messages.KeepCalls(test):
                self._calls[test] = []
                self._attach(self._follower.processes)
            case messages.GetCalls(test):
                return self._calls.get(test, [])
            case messages.GetFindings(test, takes, is_last):
                if is_last and self._calls.pop(test, None) is not None:
                    self._attach(self._follower.processes)
                return self._findings_of(test, takes)
            case messages.GetUnmet(test, failures):
                return [*self._follower.session.forcing.unmet(forced_failures(failures), test)]
            case messages.FailTest():
                self._verdict.has_failed_a_test = True
            case messages.LeaveOut(is_partial, skipped):
                self._verdict.is_partial |= is_partial
                self._verdict.skipped_tests |= skipped
        return None

    def _checkers(self, pid: int) -> list[Checker]:
        checks = (process.check for process in self._follower.processes)
        return [check.checker for check in checks if check.pid == pid and not check.has_stopped]

    def _findings_of(self, test: str, takes: bool) -> list[messages.ShownFinding]:
        for process in self._follower.processes:
            process.check.deliver()
        folded = (self._findings.pop if takes else self._findings.get)(test, Folded())
        failing = [each for each in folded.findings if self._verdict.config.fails(each.severity)]
        if takes:
            self.shown |= set(map(identity, failing))
        every = [*folded.findings, *(finding for finding, _ in folded.suppressed)]
        return [self._describe(each, any(each is other for other in failing)) for each in every]

    def _describe(self, finding: Finding, fails: bool) -> messages.ShownFinding:
        frame = next((frame for frame in finding.site.frames if frame.line), None)
        command = () if finding.pid in self.runners else finding.command
        return messages.ShownFinding(
            finding.rule,
            finding.family,
            finding.severity,
            finding.message,
            frame.file if frame else None,
            frame.line if frame else None,
            finding.count,
            fails,
            "\n".join(finding_lines(replace(finding, tests={}, command=command), self._verdict)),
        )


def _check_leaks(checker: Checker, after: int, reports: bool) -> bool:
    def is_new(rule: Rule, leak: Problem) -> bool:
        if not leak.location or leak.location.number <= after:
            return False
        # SYCL and dpctl keep contexts, queues, kernels and events for later tests to use.
        return rule.id != "handle-leak" or not checker.state.stacks.is_sycl(leak.location.stack)

    leaks = [pair for pair in checker.leaks() if is_new(*pair)]
    for rule, leak in leaks if reports else ():
        message = f"the test leaks: {leak.message.removesuffix(' at exit')}"
        checker.report_leak(rule, replace(leak, message=message))
    return bool(leaks)


class _CallKeeper(Listener):
    def __init__(self, checker: Checker, calls: dict[str, list[messages.ReturnedCall]]) -> None:
        self._checker = checker
        self._calls = calls
        self.other: Listener | None = checker.listener

    def entered(self, call: Call) -> None:
        if self.other:
            self.other.entered(call)

    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None:
        if self.other:
            self.other.found(call, rule, severity, message)

    def left(self, call: Call) -> None:
        if self.other:
            self.other.left(call)
        checker = self._checker
        if (kept := self._calls.get(checker.test or "")) is not None:
            names = (param.name for param in call.function.params)
            result = call.result_name(checker.state.api)
            arguments = dict(zip(names, call.values, strict=True))
            kept.append(
                messages.ReturnedCall(call.function.name, arguments, result, checker.process.pid)
            )
