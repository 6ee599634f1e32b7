"""The link: how pytest starts the checker, and talks to it and to the shim."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import pytest

from urtrace.api.registry import INJECTED_APIS
from urtrace.api.support import LIBRARY
from urtrace.run.messages import Address, EnterTest, Join, RunnerRequest
from urtrace.terminal.streams import sparing_streams

T = TypeVar("T")
_INJECTION = (*(api.variable for api in INJECTED_APIS), "URTRACE_SPOOL", "URTRACE_ADAPTER")


class CheckerLink:
    def __init__(self, flags: Sequence[str], project: Path) -> None:
        """Joins the checker of `urtrace run` or of xdist's controller, or else starts one."""
        self._environment = pytest.MonkeyPatch()
        self.cleanup = contextlib.ExitStack()
        self.cleanup.callback(self._environment.undo)
        self.is_own = not (_injected_shim() and os.path.isdir(os.environ.get("URTRACE_SPOOL", "")))
        with sparing_streams():
            if self.is_own:
                self._start_checker(flags, project)
            self._address = Address(Path(os.environ["URTRACE_SPOOL"]))
        self.has_stopped = False
        self.cleanup.callback(self._address.close)
        self._shim = ctypes.CDLL(_injected_shim())
        self._injection = {name: os.environ[name] for name in _INJECTION if name in os.environ}
        self._outer = [
            os.environ.get(name, "") for name in ("URTRACE_TEST", "URTRACE_TEST_IGNORES")
        ]
        self.rules = self.ask(Join(os.getpid()), dict[str, bool]) or {}

    def ask(self, request: RunnerRequest, answer: type[T]) -> T | None:
        """None once the checker has stopped. The tests go on, and the run is incomplete."""
        if not self.has_stopped:
            try:
                with sparing_streams():
                    return self._address.ask(request, answer)
            except OSError:
                self.has_stopped = True
        return None

    def enter_test(self, name: str, ignores: Iterable[str]) -> None:
        """The injection is put back, since the last test may have cleared the environment."""
        listed = ",".join(ignores)
        os.environ.update(self._injection, URTRACE_TEST=name, URTRACE_TEST_IGNORES=listed)
        self._shim.urtraceTestChanged()
        self.ask(EnterTest(os.getpid(), name, listed), type(None))

    @contextlib.contextmanager
    def forcing(self, failures: Sequence[str]) -> Iterator[None]:
        """Make these calls fail. The list goes in the environment, for subprocesses to inherit."""
        try:
            with pytest.MonkeyPatch.context() as environment:
                environment.setenv("URTRACE_TEST_FAIL", " ".join(failures))
                self._shim.urtraceTestChanged()
                yield
        finally:
            self._shim.urtraceTestChanged()

    def leave_test(self) -> None:
        """Go back to the outer test, if this pytest is itself run by one."""
        name, ignores = self._outer
        self.enter_test(name, [ignores])

    def _start_checker(self, flags: Sequence[str], project: Path) -> None:
        checker = subprocess.Popen(
            [sys.executable, "-P", "-m", "urtrace.cli.serve", *flags, project],
            env={name: value for name, value in os.environ.items() if name != "LD_PRELOAD"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C ends the tests, and the checker then reports on them
        )
        self.cleanup.enter_context(checker)
        self.cleanup.callback(checker.terminate)
        assert checker.stdout
        line = checker.stdout.readline() or b'"the checker could not start."'
        answer: dict[str, str] | str = json.loads(line)
        if isinstance(answer, str):
            self.cleanup.close()
            raise pytest.UsageError(f"urtrace: {answer}")
        for name, value in answer.items():
            self._environment.setenv(name, value)


def _injected_shim() -> str | None:
    paths = (path for api in INJECTED_APIS for path in api.listed())
    return next((path for path in paths if path.endswith(f"/{LIBRARY}")), None)
