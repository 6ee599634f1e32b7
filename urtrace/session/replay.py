"""Checking a saved trace."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import msgspec

from urtrace.config import Config
from urtrace.errors import InputError
from urtrace.finding import Finding
from urtrace.session.process import ProcessCheck, Session
from urtrace.trace import saved
from urtrace.trace.records import Batch, Process
from urtrace.trace.saved import DamagedTraceError, Frame
from urtrace.unchecked import Counts
from urtrace.verdict import Verdict

LOST_RECORDS = "the shim could not deliver all of its calls"


def replay(folder: Path, session: Session) -> None:
    files = saved.trace_files(folder)
    if not files:
        cause = f"it holds no {saved.SUFFIX} file" if folder.is_dir() else "there is no such folder"
        raise InputError(
            f"{folder} is not a trace: {cause}. Record one with `urtrace run --trace DIR`."
        )
    workers = min(len(files), len(os.sched_getaffinity(0)))
    if session.viewer or workers == 1:
        for path in files:
            _replay_file(path, session)
    else:
        _replay_in_parallel(files, session, workers)


def steps_in(file: Path) -> int:
    """How far it advances a session: at each full chunk, at its last chunk, and at its end."""
    return saved.count_full_chunks(file) + 2


def _replay_in_parallel(files: list[Path], session: Session, workers: int) -> None:
    """The verdict takes the files in order, so it is the same however they were shared out."""
    import multiprocessing  # slow to import, and a live run does not need it
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    verdict = session.verdict
    fork = multiprocessing.get_context("fork")  # a config holds rules, which cannot be pickled
    with ProcessPoolExecutor(workers, fork, _Worker.start, (verdict.config,)) as pool:
        try:
            for path, outcome in zip(files, pool.map(_Worker.check, files), strict=True):
                findings, calls, processes, gaps, unchecked, unjudged = outcome
                session.advance(steps_in(path))
                for finding in findings:
                    session.add(finding)
                verdict.calls += calls
                verdict.processes += processes
                verdict.gaps += gaps
                verdict.unchecked += unchecked
                verdict.unjudged_rules |= unjudged
        except BrokenProcessPool:
            verdict.gaps.append("a checking process was killed, perhaps for lack of memory")
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass
class _Worker(Session):
    """Keeps its findings whole, for the real verdict to judge."""

    current: ClassVar["_Worker"]  # in a worker process
    findings: list[Finding] = field(default_factory=list)

    def add(self, finding: Finding) -> None:
        self.findings.append(finding)

    @classmethod
    def start(cls, config: Config) -> None:
        cls.current = cls(Verdict(config))

    @classmethod
    def check(cls, path: Path) -> tuple[list[Finding], int, int, list[str], Counts, set[str]]:
        worker = cls.current
        worker.verdict, worker.findings = Verdict(worker.verdict.config), []
        _replay_file(path, worker)
        verdict = worker.verdict
        shortfalls = verdict.gaps, verdict.unchecked, verdict.unjudged_rules
        return worker.findings, verdict.calls, verdict.processes, *shortfalls


def _replay_file(path: Path, session: Session) -> None:
    try:
        _replay_process(path, session)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error


def _replay_process(path: Path, session: Session) -> None:
    start, check, end = None, None, None
    symbols: dict[int, tuple[Frame, ...]] = {}
    gap = "it stops before its process did"
    try:
        for chunk in saved.read_chunks(path):
            if isinstance(chunk, saved.Start):
                start = chunk
            elif isinstance(chunk, saved.Symbols):
                symbols[chunk.stack] = chunk.frames
            elif isinstance(chunk, saved.End):
                end = chunk
            elif start:
                batch = Batch(chunk.length, chunk.data)
                check = check or _begin(session, start, batch)
                check.feed(batch)
    except DamagedTraceError as error:
        gap = str(error)
    if not end:
        session.verdict.gaps.append(f"{path.name}: {gap}")
    if check and end and end.lost_records:
        check.note_gap(LOST_RECORDS)
    if check:
        check.end(end.exited if end and not end.lost_records else None, symbols)


def _begin(session: Session, start: saved.Start, batch: Batch) -> ProcessCheck:
    process = first_process(batch)
    try:
        return ProcessCheck(session, start.api, process)
    except (LookupError, ValueError) as error:
        raise DamagedTraceError("its description of the API contradicts itself") from error


def first_process(batch: Batch) -> Process:
    try:
        first = next(batch.pieces())[0]
    except (msgspec.DecodeError, IndexError, OverflowError, RecursionError) as error:
        raise DamagedTraceError("its first records cannot be read") from error
    if not isinstance(first, Process):
        raise DamagedTraceError("it does not say which process it is of")
    return first
