"""CTest: finds the name of the test that a process works for, by that test's command."""

import contextlib
import os
import tempfile
from functools import cache
from pathlib import Path

from urtrace.files.programs import CTEST_FILE, ctest_listing
from urtrace.trace.records import UnderCtest


def name_of_test(ctest: UnderCtest) -> str | None:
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
