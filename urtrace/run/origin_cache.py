"""The origin cache: keeps the code that each saved binary was built from, by the binary's hash.

It is a folder beside the shims. Any number of runs may use it at once.
"""

import contextlib
import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path

import msgspec

from urtrace.run.binary_cache import prune
from urtrace.trace.records import Origin

MAX_FILES, MAX_BYTES = 16_384, 256 << 20
_PRUNINGS = 16  # while a run writes as much as the folder may hold
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class OriginCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unwritten: dict[str, Origin] = {}  # if the folder is full or read-only
        self._room = 0  # the bytes that may be written before the next pruning

    def get(self, binary: bytes) -> Origin | None:
        """None if there is no file for this binary, or only a damaged one."""
        if (name := _name_of(binary)) in self._unwritten:
            return self._unwritten[name]
        try:
            with (path := self._folder / name).open("rb") as file:
                checksum, data = file.read(_CHECKSUM_BYTES), file.read(MAX_BYTES)
            if checksum != _checksum(name, data):
                return None
            with contextlib.suppress(OSError):
                os.utime(path)
            return msgspec.msgpack.decode(data, type=Origin)
        except (OSError, msgspec.DecodeError):
            return None

    def put(self, binary: bytes, origin: Origin) -> None:
        name, data = _name_of(binary), msgspec.msgpack.encode(origin)
        self._unwritten[name] = origin
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            if self._room <= 0:
                prune(self._folder, MAX_FILES, MAX_BYTES)
                self._room = MAX_BYTES // _PRUNINGS
            self._room -= max(len(data), MAX_BYTES // MAX_FILES)
            _replace(self._folder / name, _checksum(name, data) + data)
            del self._unwritten[name]


@cache
def origin_cache(shim_cache: Path) -> OriginCache:
    """All the processes of a run share one."""
    return OriginCache(shim_cache / "origins")


def _name_of(binary: bytes) -> str:
    return hashlib.sha256(binary).hexdigest()


def _checksum(name: str, data: bytes) -> bytes:
    return hashlib.sha256(name.encode() + data).digest()


def _replace(path: Path, data: bytes) -> None:
    """A reader finds the old file or the new one, and never a part."""
    descriptor, unfinished = tempfile.mkstemp(dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(unfinished, path)
    except OSError:
        os.unlink(unfinished)
        raise
