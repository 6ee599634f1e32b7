"""Current tests: which test a subprocess belongs to, after the test that started it has ended."""

from urtrace.run.follower import FollowedProcess
from urtrace.trace.records import Test


class Tests:
    """A test's ignores end with it, or else they would hide the bugs of later tests. A process
    that was only forked, as a fork server's children are, works for the current test."""

    def __init__(self) -> None:
        self._current: dict[int, Test] = {}  # by runner
        self._runners: dict[str, int] = {}  # by test

    def enter(self, runner: int, name: str, ignores: str) -> None:
        self._current[runner] = Test(name.encode(), ignores.encode())
        if name:
            self._runners[name] = runner

    def assign(self, process: FollowedProcess) -> None:
        checker = process.check.checker
        runner = process.runner or self._runners.get(checker.test or "")
        if not runner or checker.process.pid in self._current:
            return
        process.runner, own, current = runner, checker.problems.test, self._current[runner]
        wanted = current if checker.process.is_clone or own.name == current.name else Test(own.name)
        if wanted != own:
            process.add(wanted)
