"""Saved traces: a folder with a file for each process. docs/trace-format.md has the layout."""

import os
import socket
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
import zstandard
from msgspec import Struct

from urtrace.api.model import Api
from urtrace.errors import InputError
from urtrace.trace.records import Batch

VERSION = 1
SUFFIX = ".urtrace"
_MAGIC = b"urtrace\0"
_NUMBER = struct.Struct("<I")
_CHUNK_TARGET, _CHUNK_LIMIT = 1 << 20, 32 << 20


class Frame(Struct, frozen=True, array_like=True):
    function: str | None
    file: str | None
    line: int | None
    library: str | None  # None in Python


class Start(Struct, tag="start"):
    api: Api
    host: str


class Records(Struct, tag="records"):
    length: int
    data: bytes


class Symbols(Struct, tag="symbols"):
    """One stack, resolved while its libraries were at hand."""

    stack: int
    frames: tuple[Frame, ...]


class End(Struct, tag="end"):
    exited: bool
    lost_records: bool


Chunk = Start | Records | Symbols | End


class DamagedTraceError(Exception):
    """What came before the damage is good."""


def trace_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob(f"*{SUFFIX}") if path.is_file())


class TraceWriter:
    def __init__(self, folder: Path, pid: int, api: Api) -> None:
        host = socket.gethostname()
        descriptor, _ = tempfile.mkstemp(SUFFIX, f"{host}-{pid}-", folder)
        self._file = os.fdopen(descriptor, "wb")
        self._compressor = zstandard.ZstdCompressor(write_checksum=True)
        self._length, self._data = 0, bytearray()
        self._file.write(_MAGIC + _NUMBER.pack(VERSION))
        self.write(Start(api, host))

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
        packed = self._compressor.compress(msgspec.msgpack.encode(chunk))
        self._file.write(_NUMBER.pack(len(packed)) + packed)
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def read_chunks(path: Path) -> Iterator[Chunk]:
    decoder, decompressor = msgspec.msgpack.Decoder(Chunk), zstandard.ZstdDecompressor()
    with path.open("rb") as file:
        _check_signature(path, file.read(len(_MAGIC) + _NUMBER.size))
        while prefix := file.read(_NUMBER.size):
            offset = file.tell() - len(prefix)
            try:
                (size,) = _NUMBER.unpack(prefix)
                packed = file.read(min(size, _CHUNK_LIMIT))
                if not 0 <= zstandard.frame_content_size(packed) <= _CHUNK_LIMIT:
                    raise DamagedTraceError(f"the chunk at byte {offset} is over 32 MiB")
                chunk = decoder.decode(decompressor.decompress(packed))
            except (struct.error, zstandard.ZstdError, msgspec.DecodeError) as error:
                raise DamagedTraceError(f"it is cut short or damaged at byte {offset}") from error
            yield chunk


def _check_signature(path: Path, signature: bytes) -> None:
    if not _MAGIC.startswith(signature[: len(_MAGIC)]):
        raise InputError(f"{path} is not a trace. Record one with `urtrace run --trace DIR`.")
    if (version := int.from_bytes(signature[len(_MAGIC) :], "little")) > VERSION:
        raise InputError(
            f"{path} has trace format {version}, and this urtrace reads up to {VERSION}. "
            "Upgrade urtrace."
        )
