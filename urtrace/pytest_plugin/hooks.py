"""Session hooks: start the checker, tell it of each test, and fail the tests with findings."""

import gc
import os
from collections.abc import Generator, Sequence
from contextlib import nullcontext
from time import sleep
from typing import Any

import pytest

from urtrace.pytest_plugin.link import CheckerLink
from urtrace.pytest_plugin.marker import Marker, marker_of
from urtrace.pytest_plugin.watcher import Watcher
from urtrace.run import messages
from urtrace.terminal.errors import ExitStatus, InputError
from urtrace.terminal.github_commands import escaped

Wrapper = Generator[None, Any, None]
_MAX_NAME = 2000
_LEAK_PAUSES = (0.01, 0.04, 0.15, 0.8)
_INTERRUPTIONS = (KeyboardInterrupt, pytest.exit.Exception)
_STOPPED = "urtrace: incomplete: the checker stopped"


class SessionHooks:
    def __init__(self, config: pytest.Config, flags: Sequence[str], checks_leaks: bool) -> None:
        here = config.invocation_params.dir
        self._link = CheckerLink(
            flags, here if here.is_relative_to(config.rootpath) else config.rootpath
        )
        config.add_cleanup(self._link.cleanup.close)
        self._ignores_flags = bool(flags) and not self._link.is_own
        self._checks_leaks = checks_leaks
        self._test = ""
        self._marker, self._mistake = Marker(), ""
        self._findings: list[messages.ShownFinding] | None = (
            None  # of a phase that is yet to be reported
        )
        self._summary: list[str] = []

    def watcher(self) -> Watcher:
        return Watcher(self._link, self._test)

    def pytest_report_header(self) -> str:
        if self._link.is_own:
            return "urtrace: checking each test; for leaks at exit, use `urtrace run -- pytest`"
        ignored = ", whose options replace --urtrace-*" if self._ignores_flags else ""
        return f"urtrace: checking each test, under `urtrace run`{ignored}"

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        # The name goes into the environment, which has limits.
        name = item.nodeid[:_MAX_NAME].replace("\0", "")
        self._test = name.encode(errors="backslashreplace").decode()
        try:
            self._marker, self._mistake = marker_of(item, self._link.rules, self._checks_leaks), ""
        except InputError as error:
            self._marker, self._mistake = Marker(), str(error)
        self._link.enter_test(self._test, [*self._marker.expect, *self._marker.ignore])
        yield
        self._link.leave_test()

    def pytest_runtest_setup(self) -> None:
        if self._mistake:
            pytest.fail(f"the urtrace marker is wrong: {self._mistake}", pytrace=False)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Wrapper:
        before = (
            self._link.ask(messages.CountCalls(os.getpid()), int) if self._marker.leaks else None
        )
        with self._link.forcing(self._marker.fail) if self._marker.fail else nullcontext():
            outcome = yield
        # A failure's traceback keeps the test's variables alive.
        if before is not None and not outcome.excinfo:
            self._check_leaks(before)
        self._take_findings(outcome, is_last=False)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Wrapper:
        self._take_findings((yield), is_last=True)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Wrapper:
        outcome = yield
        findings, self._findings = self._findings, None
        if findings is None or outcome.excinfo:
            return
        report: pytest.TestReport = outcome.get_result()
        failures = [finding.text for finding in findings if finding.fails]
        if report.when == "call" and report.passed:
            fired = {name for finding in findings for name in (finding.rule, finding.family)}
            missed = [n for n in self._marker.expect if self._link.rules[n] and n not in fired]
            failures += [f"urtrace: {name} was expected, and did not fire" for name in missed]
        if report.when == "call" and self._marker.fail and not report.skipped:
            unmet = self._link.ask(messages.GetUnmet(self._test, self._marker.fail), list[str])
            failures += [f"urtrace: {reason}" for reason in unmet or ()]
        if not failures:
            return
        text = escaped("\n\n".join(failures))
        if not report.failed:
            report.outcome, report.longrepr = "failed", text
            vars(report).pop("wasxfail", None)
        elif hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("urtrace", text)  # type: ignore[union-attr]
        else:
            report.longrepr = f"{report.longrepr}\n\n{text}"

    @pytest.hookimpl(trylast=True)  # after the last fixtures, and after xdist's workers
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        status = int(session.exitstatus)
        if self._link.is_own:
            ran_tests = bool(session.testscollected) and not session.config.option.collectonly
            answer = self._link.ask(messages.Conclude(status, ran_tests), tuple[list[str], int])
            self._summary, status = answer or ([], status)
        if self._link.has_stopped:
            self._summary, status = [_STOPPED], status or ExitStatus.INCOMPLETE
        if status != session.exitstatus:
            session.exitstatus = status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("urtrace")
        for line in self._summary:
            terminalreporter.line(line)

    def _take_findings(self, outcome: Any, is_last: bool) -> None:
        """An interrupted test gets no report, so its findings stay for the summary."""
        if not (outcome.excinfo and isinstance(outcome.excinfo[1], _INTERRUPTIONS)):
            request = messages.GetFindings(self._test, True, is_last)
            self._findings = self._link.ask(request, list[messages.ShownFinding])

    def _check_leaks(self, after: int) -> None:
        """dpctl's arrays are freed by a host task, a moment after their last command."""
        for pause in _LEAK_PAUSES:
            if not self._link.ask(messages.CheckLeaks(os.getpid(), after, reports=False), bool):
                return
            gc.collect()
            sleep(pause)
        self._link.ask(messages.CheckLeaks(os.getpid(), after, reports=True), bool)
