"""Checking a saved trace."""

from pathlib import Path

import msgspec

from urtrace.errors import InputError
from urtrace.session.process import ProcessCheck, Session
from urtrace.trace import saved
from urtrace.trace.records import Batch, Process
from urtrace.trace.saved import DamagedTraceError, Frame

LOST_RECORDS = "the shim could not deliver all of its calls"


def replay(folder: Path, session: Session) -> None:
    files = saved.trace_files(folder)
    if not files:
        cause = f"it holds no {saved.SUFFIX} file" if folder.is_dir() else "there is no such folder"
        raise InputError(
            f"{folder} is not a trace: {cause}. Record one with `urtrace run --trace DIR`."
        )
    for path in files:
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
                check = check or ProcessCheck(session, start.api, first_process(batch))
                check.feed(batch)
    except DamagedTraceError as error:
        gap = str(error)
    if not end:
        session.verdict.gaps.append(f"{path.name}: {gap}")
    if check and end and end.lost_records:
        check.note_gap(LOST_RECORDS)
    if check:
        check.end(end.exited if end and not end.lost_records else None, symbols)


def first_process(batch: Batch) -> Process:
    try:
        first = batch.decode()[0]
    except (msgspec.DecodeError, IndexError, OverflowError) as error:
        raise DamagedTraceError("its first records cannot be read") from error
    if not isinstance(first, Process):
        raise DamagedTraceError("it does not say which process it is of")
    return first
