"""The watcher: the value of the `urtrace` fixture, which lists a test's calls and findings."""

from fnmatch import fnmatchcase
from typing import TypeVar

import pytest

from urtrace.pytest_plugin.link import CheckerLink
from urtrace.run import messages
from urtrace.run.messages import ReturnedCall, RunnerRequest, ShownFinding

T = TypeVar("T")


class Watcher:
    """What this test and its subprocesses have done since the fixture was set up."""

    def __init__(self, link: CheckerLink, test: str) -> None:
        self._link = link
        self._test = test
        self.clear()

    def calls(self, function: str = "*") -> list[ReturnedCall]:
        """The calls that have returned, of the functions that match: "urUSM*Alloc"."""
        calls = self._ask(messages.GetCalls(self._test), list[ReturnedCall])
        return [call for call in calls if fnmatchcase(call.function, function)]

    def findings(self, rule: str = "*") -> list[ShownFinding]:
        """The findings of the rules or families that match, expected and ignored ones too."""
        findings = self._ask(messages.GetFindings(self._test), list[ShownFinding])
        return [f for f in findings if fnmatchcase(f.rule, rule) or fnmatchcase(f.family, rule)]

    def clear(self) -> None:
        """Forget the calls so far."""
        self._link.ask(messages.KeepCalls(self._test), type(None))

    def _ask(self, request: RunnerRequest, answer: type[T]) -> T:
        if (result := self._link.ask(request, answer)) is None:
            pytest.fail("urtrace's checker has stopped", pytrace=False)
        return result
