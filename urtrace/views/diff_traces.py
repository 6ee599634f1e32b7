"""The two traces of a diff, which are read at the same time by two processes."""

import gc
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from urtrace.config.settings import Config
from urtrace.finding import Finding
from urtrace.run.forked import forked_workers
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
    # It must be forked for its hashes to agree with this process's.
    with forked_workers(partial(_read_quietly, config), 1) as begin:
        second = begin(folders[1])
        first = _read(folders[0], config, progress)
        gc.collect()  # the state of its processes, which refers to itself
        try:
            return [first, second.result()]
        except BrokenExecutor as error:
            cause = "its process was killed, perhaps for lack of memory"
            raise InputError(f"cannot read {folders[1]}: {cause}.") from error


def _read_quietly(config: Config, folder: Path) -> Trace:
    (progress := Progress()).give_way()
    return _read(folder, config, progress)


def _read(folder: Path, config: Config, progress: Progress) -> Trace:
    verdict = read(folder, config, runs := StepCollector(), progress)
    return Trace(str(folder), verdict.calls, verdict.findings, verdict.gaps, runs.each)
