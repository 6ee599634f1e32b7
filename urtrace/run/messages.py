"""Messages: what a test runner may ask the checker, through a socket in the spool."""

import functools
import operator
import os
from pathlib import Path
from socket import AF_UNIX, SHUT_WR, socket
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")
_TIMEOUT_SECONDS = 300


class ReturnedCall(Struct, frozen=True):
    """A call that a test made. docs/test-runners.md lists the fields, which stay compatible."""

    function: str
    arguments: dict[str, Any]
    result: str | None
    pid: int


class ShownFinding(Struct, frozen=True):
    """A finding in a test. docs/test-runners.md lists the fields, which stay compatible."""

    rule: str
    family: str
    severity: str
    message: str
    file: str | None
    line: int | None
    count: int
    fails: bool
    text: str


class RunnerRequest(Struct, tag=True):
    """Each is answered once all the calls that came before it have been checked."""


class Join(RunnerRequest):
    """The answer says of each rule and family whether it runs."""

    pid: int


class EnterTest(RunnerRequest):
    """The runner has left its last test, and begins this one unless the name is empty."""

    pid: int
    test: str
    ignores: str


class CountCalls(RunnerRequest):
    pid: int


class CheckLeaks(RunnerRequest):
    """The answer says whether anything made after call number `after` is still alive."""

    pid: int
    after: int
    reports: bool


class KeepCalls(RunnerRequest):
    """Keep this test's calls from now on, and forget those kept so far."""

    test: str


class GetCalls(RunnerRequest):
    test: str


class GetFindings(RunnerRequest):
    test: str
    takes: bool = False  # the runner shows them, so they are not given again
    is_last: bool = False


class GetUnmet(RunnerRequest):
    """The answer has a reason for each of these failures that made no call of the test fail."""

    test: str
    failures: list[str]


class FailTest(RunnerRequest):
    """The runner fails one of CTest's tests for its findings."""


class LeaveOut(RunnerRequest):
    """What the runner did not run: a part of the suite, or the test functions that it skipped."""

    is_partial: bool
    skipped: set[str]


class Conclude(RunnerRequest):
    """Ends a checker that the runner started. The answer is its summary and the status."""

    status: int
    ran_tests: bool


REQUESTS = functools.reduce(
    operator.or_, RunnerRequest.__subclasses__()
)  # their union, to decode by


class Address:
    """The spool's socket. Its path may have only 107 bytes, so it goes through /proc/self/fd."""

    def __init__(self, spool: Path) -> None:
        self._folder = os.open(spool, os.O_PATH)
        self.path = f"/proc/self/fd/{self._folder}/service"

    def ask(self, request: RunnerRequest, answer: type[T]) -> T:
        """Raises OSError if the checker has stopped."""
        with socket(AF_UNIX) as connection:
            connection.settimeout(_TIMEOUT_SECONDS)
            connection.connect(self.path)
            connection.sendall(msgspec.msgpack.encode(request))
            connection.shutdown(SHUT_WR)
            content = receive(connection)
        try:
            return msgspec.msgpack.decode(content, type=answer)
        except msgspec.DecodeError as error:
            raise ConnectionError("the checker did not answer") from error

    def close(self) -> None:
        os.close(self._folder)


def receive(connection: socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))
