"""Saved traces: a folder with a file for each process.

docs/contributing/trace-format.md has the layout.
"""

import contextlib
import itertools
import os
import socket
import struct
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import zstandard
from msgspec import Struct

from urtrace.api.model import Api
from urtrace.kernels.reasons import Reason
from urtrace.terminal.credentials import redacted
from urtrace.terminal.errors import InputError
from urtrace.trace.batch import Batch
from urtrace.trace.location import Frame
from urtrace.trace.records import Process, Record, Skipped, Touched

VERSION = 3
SUFFIX = ".urtrace"
_MAGIC = b"urtrace\0"
_NUMBER = struct.Struct("<I")
_CHUNK_TARGET, _CHUNK_LIMIT = 30 << 10, 6 << 20
_FRAME_HEADER_LIMIT = 18
_DAMAGE = struct.error, zstandard.ZstdError, msgspec.DecodeError, RecursionError
_COMPRESSOR = zstandard.ZstdCompressor(level=1, write_checksum=True)


class _Chunk(Struct, kw_only=True):
    number: int | None = None  # its place in its file, which format 1 does not give


class Start(_Chunk, tag="start"):
    api: Api
    host: str
    pid: int = 0
    epoch: int = 0  # when the clock of the records was at 0, in nanoseconds since 1970
    run: str = ""  # shared by the files of one run, each of which ends in a `Run`


class Records(_Chunk, tag="records"):
    length: int
    data: bytes


class Symbols(_Chunk, tag="symbols"):
    """One stack, resolved while its libraries were at hand."""

    stack: int
    frames: tuple[Frame, ...]


class End(_Chunk, tag="end"):
    exited: bool
    lost_records: bool
    is_spared: bool = False  # a test runner that had not ended, so no leaks are reported


class Run(_Chunk, tag="run"):
    """What is known once all of a run's processes have ended."""

    files: int
    gaps: list[str]
    unchecked: dict[str, int]
    signal: str | None
    ranks: int  # if the run is one rank of a job, how many that has at least
    is_partial: bool  # the command failed, or ran only some tests
    skipped_tests: set[str]
    command: tuple[str, ...] = ()


Chunk = Start | Records | Symbols | End | Run


class DamagedTraceError(Exception):
    """The file is damaged. The chunks that were read before are good."""


def trace_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob(f"*{SUFFIX}") if path.is_file())


class TraceWriter:
    """It keeps no file open, since a run may have more processes than descriptors."""

    def __init__(self, folder: Path, pid: int, api: Api, prefix: str = "", run: str = "") -> None:
        host = socket.gethostname()
        descriptor, self._path = tempfile.mkstemp(SUFFIX, f"{prefix}{host}-{pid}-", folder)
        with open(descriptor, "wb") as file:
            file.write(_MAGIC + _NUMBER.pack(VERSION))
        self._chunks, self._length, self._data = 0, 0, bytearray()
        self.write(Start(api, host, pid, time.time_ns() - time.monotonic_ns(), run))

    def add(self, batch: Batch) -> None:
        self._length += batch.length
        self._data += batch.data
        if len(self._data) >= _CHUNK_TARGET:
            self.flush()

    def flush(self) -> None:
        if self._length:
            self.write(Records(self._length, bytes(self._data)))
            self._length, self._data = 0, bytearray()

    def write(self, chunk: Chunk) -> None:
        content = msgspec.msgpack.encode(msgspec.structs.replace(chunk, number=self._chunks))
        packed = _COMPRESSOR.compress(content)
        self._chunks += 1
        with open(os.open(self._path, os.O_WRONLY | os.O_APPEND), "ab") as file:
            file.write(_NUMBER.pack(len(packed)) + packed)


def read_chunks(path: Path) -> Iterator[Chunk]:
    decoder, decompressor = msgspec.msgpack.Decoder(Chunk), zstandard.ZstdDecompressor()
    with path.open("rb") as file:
        version = _version_in(path, file.read(len(_MAGIC) + _NUMBER.size))
        numbers, reasons = itertools.count(), _MissingReasons()
        while prefix := file.read(_NUMBER.size):
            offset = file.tell() - len(prefix)
            try:
                (size,) = _NUMBER.unpack(prefix)
                packed = file.read(min(size, _CHUNK_LIMIT))
                if not 0 <= zstandard.frame_content_size(packed) <= _CHUNK_LIMIT:
                    raise DamagedTraceError(f"the chunk at byte {offset} is over 6 MiB")
                chunk = decoder.decode(decompressor.decompress(packed))
            except _DAMAGE as error:
                raise DamagedTraceError(f"it is cut short or damaged at byte {offset}") from error
            if chunk.number not in (next(numbers), None):
                raise DamagedTraceError(f"a chunk is missing or out of place at byte {offset}")
            yield reasons.added_to(_with_commands_redacted(chunk)) if version < 3 else chunk


def clock_offsets(folder: Path) -> dict[int, list[int]]:
    """By pid, what to add to each file's times so that all hosts are on one clock."""
    starts = []
    for path in trace_files(folder):
        with contextlib.suppress(OSError, DamagedTraceError):  # it is reported when it is read
            if isinstance(start := next(read_chunks(path), None), Start):
                starts.append((start.host, start.pid, start.epoch))
    epochs = {host: epoch for host, _, epoch in starts}
    offsets: dict[int, list[int]] = {}
    for host, pid, _ in starts:
        offsets.setdefault(pid, []).append(epochs[host] - min(epochs.values()))
    return offsets


def count_full_chunks(path: Path) -> int:
    """Counts the full chunks of records, by their headers, for a progress bar. Damage ends it."""
    count = 0
    with contextlib.suppress(OSError, struct.error, zstandard.ZstdError), path.open("rb") as file:
        at = len(_MAGIC) + _NUMBER.size
        while head := os.pread(file.fileno(), _NUMBER.size + _FRAME_HEADER_LIMIT, at):
            is_start = at == len(_MAGIC) + _NUMBER.size
            size = zstandard.frame_content_size(head[_NUMBER.size :])
            count += size >= _CHUNK_TARGET and not is_start
            at += _NUMBER.size + _NUMBER.unpack_from(head)[0]
    return count


def _with_commands_redacted(chunk: Chunk) -> Chunk:
    """Format 2 hid only the secrets that it knew, and a report must not show the others."""
    if isinstance(chunk, Run):
        shown = redacted([word.encode() for word in chunk.command])
        chunk.command = tuple(word.decode() for word in shown)
    elif isinstance(chunk, Records) and chunk.number == 1:
        with contextlib.suppress(msgspec.DecodeError, OverflowError, RecursionError, ValueError):
            first, rest = Batch(chunk.length, chunk.data).split(1)
            if isinstance(process := first.decode()[0], Process):
                process.command = redacted(process.command)
                chunk.data = msgspec.msgpack.encode(process) + rest.data
    return chunk


class _MissingReasons:
    """In format 2, a launch that was not instrumented has a SKIPPED, and then an empty TOUCHED."""

    _KIND = b"launches_not_rewritten"

    def __init__(self) -> None:
        self._skipped = 0  # launches whose TOUCHED is still to come

    def added_to(self, chunk: Chunk) -> Chunk:
        if isinstance(chunk, Records) and (self._skipped or self._KIND in chunk.data):
            with contextlib.suppress(*_DAMAGE, OverflowError):  # which the checker reports
                chunk.data = b"".join(map(self._encoded, Batch(chunk.length, chunk.data).decode()))
        return chunk

    def _encoded(self, record: Record) -> bytes:
        if type(record) is Skipped:
            self._skipped += record.kind == self._KIND
        elif self._skipped and type(record) is Touched and not (record.regions or record.is_whole):
            self._skipped, record.reason = self._skipped - 1, Reason.NOT_RECORDED
        return msgspec.msgpack.encode(record)


def _version_in(path: Path, signature: bytes) -> int:
    if not _MAGIC.startswith(signature[: len(_MAGIC)]):
        raise InputError(f"{path} is not a trace. Record one with `urtrace run --trace DIR`.")
    if (version := int.from_bytes(signature[len(_MAGIC) :], "little")) > VERSION:
        raise InputError(
            f"{path} has trace format {version}, and this urtrace reads up to {VERSION}. "
            "Upgrade urtrace."
        )
    return version
