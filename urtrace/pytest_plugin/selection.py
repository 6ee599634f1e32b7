"""Test selection: tells the checker which tests did not run, so a baseline keeps their entries."""

import contextlib
import os
from collections.abc import Iterator
from fnmatch import fnmatch
from glob import glob
from pathlib import Path

import pytest

from urtrace.run.messages import Address, LeaveOut
from urtrace.terminal.streams import sparing_streams

_NARROWING = ("collectonly", "setuponly", "lf", "ignore", "ignore_glob", "pyargs")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


class Selection:
    def __init__(self, spool: Path) -> None:
        self._spool = spool
        self._collected = 0
        self._is_partial = False
        self._skipped: set[str] = set()

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        options = vars(session.config.option)
        self._is_partial = any(map(options.get, _NARROWING)) or _misses_files(session.config)

    def pytest_itemcollected(self) -> None:
        self._collected += 1

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._is_partial |= len(session.items) < self._collected

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._is_partial |= not report.passed

    def pytest_keyboard_interrupt(self) -> None:
        self._is_partial = True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.skipped:
            self._skipped.add(report.nodeid.partition("[")[0].rpartition("::")[2])

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        with (
            contextlib.suppress(OSError),  # a checker that has stopped writes no baseline
            sparing_streams(),
            contextlib.closing(Address(self._spool)) as address,
        ):
            address.ask(LeaveOut(self._is_partial, self._skipped), type(None))


def _misses_files(config: pytest.Config) -> bool:
    """Whether a plain `pytest` in the project's root would collect more."""
    if any("::" in argument for argument in config.args):
        return True
    given = [(config.invocation_params.dir / argument).resolve() for argument in config.args]
    patterns = config.getini("testpaths")
    named = [name for each in patterns for name in glob(each, root_dir=config.rootpath)]
    roots = [(config.rootpath / name).resolve() for name in named or ["."]]
    return any(any(_test_files(root, given, config)) for root in roots)


def _test_files(root: Path, given: list[Path], config: pytest.Config) -> Iterator[Path]:
    """The test files under `root` that none of the given paths includes."""

    def fits(name: str, setting: str) -> bool:
        return any(fnmatch(name, os.path.basename(each)) for each in config.getini(setting))

    if any(map(root.is_relative_to, given)):
        return
    if root.is_file():
        yield root
    for folder, folders, files in os.walk(root):
        if Path(folder) in given or any(mark in folders + files for mark in _ENVIRONMENT_MARKS):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not fits(name, "norecursedirs")]
        paths = (Path(folder, name) for name in files if fits(name, "python_files"))
        yield from (path for path in paths if path not in given)
