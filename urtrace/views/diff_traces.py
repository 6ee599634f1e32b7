"""The two traces of a diff, which are read at the same time by two processes."""

import gc
import multiprocessing
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path
from typing import ClassVar, NamedTuple

from urtrace.config.settings import Config
from urtrace.finding import Finding
from urtrace.run.replay import files_of
from urtrace.terminal.errors import InputError
from urtrace.terminal.progress import Progress
from urtrace.views.diff_steps import ProcessSteps, StepCollector
from urtrace.views.reader import read


class Trace(NamedTuple):
    name: str
    calls: int
    findings: list[Finding]
    gaps: list[str]
    runs: list[ProcessSteps]


def read_both(folders: tuple[Path, Path], config: Config, progress: Progress) -> list[Trace]:
    for folder in folders:
        files_of(folder)  # which refuses a bad one at once
    # It is forked, since hashes must agree, and the rules in a config cannot be pickled.
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, fork, _SecondReader.start, (config,)) as pool:
        second = pool.submit(_SecondReader.read, folders[1])
        first = _read(folders[0], config, progress)
        gc.collect()  # the state of its processes, which refers to itself
        try:
            return [first, second.result()]
        except BrokenProcessPool as error:
            cause = "its process was killed, perhaps for lack of memory"
            raise InputError(f"cannot read {folders[1]}: {cause}.") from error


class _SecondReader:
    config: ClassVar[Config]

    @classmethod
    def start(cls, config: Config) -> None:
        cls.config = config

    @classmethod
    def read(cls, folder: Path) -> Trace:
        (progress := Progress()).give_way()
        return _read(folder, cls.config, progress)


def _read(folder: Path, config: Config, progress: Progress) -> Trace:
    verdict = read(folder, config, runs := StepCollector(), progress)
    return Trace(str(folder), verdict.calls, verdict.findings, verdict.gaps, runs.each)
