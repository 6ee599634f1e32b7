"""Forced failures: counts each process's calls, and says which of them --fail makes fail."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from urtrace.api.model import Api
from urtrace.check.checker import Checker
from urtrace.config.forced_failure import ForcedFailure, forced_failures
from urtrace.terminal.errors import InputError
from urtrace.terminal.text import counted

Key = tuple[str | None, ForcedFailure]  # with its test, unless it is for the whole run


class Forcing:
    def __init__(self, texts: Sequence[str]) -> None:
        self.of_run = forced_failures(texts)
        self.api: Api | None = None  # known once a process has started
        self.most: Counter[Key] = Counter()  # the most matching calls in any one process

    def unmet(self, failures: Sequence[ForcedFailure], test: str | None = None) -> Iterator[str]:
        """A reason for each of these failures that has made no call fail."""
        for each in failures:
            if (most := self.most[test, each]) < each.turns.start:
                mistake = each.mistake(self.api) if self.api else None
                why = mistake or f"only {counted(most, 'call')} matched"
                yield f"{each.text} made no call fail: {why.removesuffix('.')}"


class Turns:
    """How many calls of one process have matched each forced failure."""

    def __init__(self, forcing: Forcing, checker: Checker) -> None:
        self._forcing, self._checker, forcing.api = forcing, checker, checker.state.api
        self._counts: Counter[Key] = Counter()
        self._test = checker.problems.test

    def error_for(self, thread: int, of_test: str) -> int:
        """The error for this thread's open call, or 0. `of_test` lists its test's failures."""
        checker, most = self._checker, self._forcing.most
        if self._test is not checker.problems.test:  # a new test, or a rerun, counts from zero
            self._counts = Counter({key: n for key, n in self._counts.items() if key[0] is None})
            self._test = checker.problems.test
        keys: list[Key] = [(None, each) for each in self._forcing.of_run]
        with suppress(InputError):  # which only a variable that was set by hand can cause
            keys += ((checker.test or "", each) for each in forced_failures(of_test.split()))
        call, errors = checker.open_call(thread), []
        for key in keys:
            if call and (error := key[1].error_for(checker.state.api, call.function)):
                self._counts[key] += 1
                most[key] = max(most[key], self._counts[key])
                errors += [error] * (self._counts[key] in key[1].turns)
        return errors[0] if errors else 0
