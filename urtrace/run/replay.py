"""Replay: checks a saved trace."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from urtrace.check.verdict import Verdict
from urtrace.finding import Finding
from urtrace.run.process import ProcessCheck, Session
from urtrace.run.trace_files import TraceFile, note_missing_files
from urtrace.terminal.errors import InputError
from urtrace.trace import saved
from urtrace.trace.batch import Batch
from urtrace.trace.location import Frame
from urtrace.trace.records import Process
from urtrace.trace.saved import DamagedTraceError

LOST_RECORDS = "the shim could not deliver all of its calls"


def files_of(folder: Path) -> list[Path]:
    if not (files := saved.trace_files(folder)):
        cause = f"it holds no {saved.SUFFIX} file" if folder.is_dir() else "there is no such folder"
        raise InputError(
            f"{folder} is not a trace: {cause}. Record one with `urtrace run --trace DIR`."
        )
    return files


def replay(folder: Path, session: Session) -> None:
    files = files_of(folder)
    workers = min(len(files), len(os.sched_getaffinity(0)))
    if session.viewer or workers == 1:
        members = [_replay_file(path, session) for path in files]
    else:
        members = _replay_in_parallel(files, session, workers)
    note_missing_files(members, session.verdict)


def steps_in(file: Path) -> int:
    """The steps of progress in a file: one for each full chunk, the last chunk, and the end."""
    return saved.count_full_chunks(file) + 2


def _replay_in_parallel(files: list[Path], session: Session, workers: int) -> list[TraceFile]:
    """The verdict takes the files in order, so it is the same however they were shared out."""
    from concurrent.futures import BrokenExecutor  # slow to import, and a live run needs neither

    from urtrace.run.forked import forked_workers

    verdict, members = session.verdict, []
    with forked_workers(_Worker(Verdict(verdict.config)).check, workers) as begin:
        try:
            for path, outcome in [(path, begin(path)) for path in files]:
                findings, part, member = outcome.result()
                members.append(member)
                session.advance(steps_in(path))
                for finding in findings:
                    session.add(finding)
                verdict.add_totals(part)
        except BrokenExecutor:
            verdict.gaps.append("a checking process was killed, perhaps for lack of memory")
    return members


@dataclass
class _Worker(Session):
    """A worker's session. It only collects findings, which the parent adds to the verdict."""

    findings: list[Finding] = field(default_factory=list)

    def add(self, finding: Finding) -> None:
        self.findings.append(finding)

    def check(self, path: Path) -> tuple[list[Finding], dict[str, Any], TraceFile]:
        self.verdict, self.findings = Verdict(self.verdict.config), []
        member = _replay_file(path, self)
        return self.findings, self.verdict.totals, member


def _replay_file(path: Path, session: Session) -> TraceFile:
    start, check, end, run = None, None, None, None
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
            elif isinstance(chunk, saved.Run):
                run = chunk
            elif start:
                batch = Batch(chunk.length, chunk.data)
                check = check or _begin(session, start, batch)
                check.feed(batch)
                check.checker.requests.clear()  # nobody waits for a reply
    except DamagedTraceError as error:
        gap, end = str(error), None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    if not end:
        session.verdict.gaps.append(f"{path.name}: {gap}")
    if check and end and end.lost_records:
        check.note_gap(LOST_RECORDS)
    if end and start and start.run and not run:
        session.verdict.gaps.append(f"{path.name}: it stops before its run did")
    if check:
        is_judged = end and not (end.lost_records or end.is_spared)
        check.end(end.exited if end and is_judged else None, symbols)
    return TraceFile(start.run if start else "", run, check.checker.rank if check else None)


def _begin(session: Session, start: saved.Start, batch: Batch) -> ProcessCheck:
    process = first_process(batch)
    try:
        return ProcessCheck(session, start.api, process)
    except (LookupError, ValueError) as error:
        raise DamagedTraceError("its description of the API contradicts itself") from error


def first_process(batch: Batch) -> Process:
    try:
        first = next(batch.parts()).decode()[0]
    except (msgspec.DecodeError, IndexError, OverflowError, RecursionError) as error:
        raise DamagedTraceError("its first records cannot be read") from error
    if not isinstance(first, Process):
        raise DamagedTraceError("it does not say which process it belongs to")
    return first
