"""CTest: finds the run that this process belongs to, and the test that another works for."""

import contextlib
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from urtrace.files.programs import CTEST_FILE, ctest_listing
from urtrace.run.procfs import command_of, identity_of, parent_of

if TYPE_CHECKING:
    from urtrace.trace.records import UnderCtest


def ctest_above() -> int | None:
    """The pid of the nearest ctest among this process's ancestors."""
    pid = os.getppid()
    while pid and not os.path.basename(command_of(pid)[0]).startswith("ctest"):
        pid = parent_of(pid) or 0
    return pid or None


def file_of_this_run(build: Path) -> Path:
    """A path that only the tests of this CTest run are given. Those of ended runs are removed."""
    folder = build / "Testing" / "Temporary" / "urtrace"
    for file in folder.glob("[0-9]*-*"):
        if file.name != identity_of(int(file.name.partition("-")[0])):
            file.unlink(missing_ok=True)
    return folder / identity_of(ctest_above() or os.getpid())


def name_of_test(ctest: "UnderCtest") -> str | None:
    """None unless exactly one test matches. The process's command may have gained an interpreter
    at its start, or lost a launcher such as `env`, so the ends of the commands are compared too."""
    words, tests = tuple(map(os.fsdecode, ctest.command)), _tests(ctest.program, ctest.folder)
    names = tests.get(words) or [
        name
        for command, alike in tests.items()
        for name in alike
        if command
        and words
        and (words[-len(command) :] == command or command[-len(words) :] == words)
    ]
    return names[0] if len(names) == 1 else None


@cache
def _tests(program: bytes, folder: bytes) -> dict[tuple[str, ...], list[str]]:
    """The tests by command. Listing them in their own folder would overwrite CTest's log there."""
    tests: dict[tuple[str, ...], list[str]] = {}
    with contextlib.suppress(OSError, ValueError), tempfile.TemporaryDirectory() as outer:
        Path(outer, "build").symlink_to(os.fsdecode(folder))
        Path(outer, CTEST_FILE).write_text("subdirs(build)")
        for name, command in ctest_listing(Path(os.fsdecode(program)), "--test-dir", outer):
            tests.setdefault(tuple(command), []).append(name)
    return tests
