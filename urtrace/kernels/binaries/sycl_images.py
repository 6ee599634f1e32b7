"""SYCL's images: the device code that the compiler has put into an executable or a library.

A binary from SYCL's persistent cache was built from one of them, perhaps by an earlier run.
"""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import zstandard

from urtrace.kernels.binaries import elf
from urtrace.kernels.binaries.containers import MAX_BYTES
from urtrace.kernels.spirv.binary import entry_point_names

_SECTION = b"__CLANG_OFFLOAD_BUNDLE__sycl-"
_OF_SPIRV = (_SECTION + b"spir64", _SECTION + b"spir64-unknown-unknown")
_SPIRV = re.compile(rb"\x03\x02\x23\x07\x00[\x00-\x09]\x01\x00")  # with a version
_FRAME = re.compile(re.escape(zstandard.FRAME_HEADER))
_FRAME_HEADER_BYTES = 18
_HEAD_BYTES = 1 << 20  # in which an image names its kernels
_SAMPLE_BYTES = 1 << 12


class SyclImages:
    """The images in one file. Their table is relocated at load, so magic numbers locate them."""

    def __init__(self, path: bytes) -> None:
        self._places: dict[bytes, slice] = {}  # by the names of their kernels
        self._compiled: list[slice] = []  # the sections for targets that are built ahead of time
        with suppress(OSError, ValueError, LookupError, struct.error), open(path, "rb") as file:
            self._file = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            for name, section in elf.sections_of(self._file).items():
                if name in _OF_SPIRV:
                    self._index(section)
                elif name.startswith(_SECTION):
                    self._compiled.append(section)

    def source_of(self, binary: bytes, kernel: bytes) -> bytes:
        """The SPIR-V that a binary was built from. Empty if the file has no such kernel, or holds
        the binary too: that was built for another target, whose code and arguments may differ."""
        place = self._places.get(kernel)
        if not place or any(self._holds(section, binary) for section in self._compiled):
            return b""
        return self._unpacked(place, MAX_BYTES)

    def _index(self, section: slice) -> None:
        is_packed = _FRAME.match(self._file, min(section.start, len(self._file)))
        starts = self._starts(_FRAME if is_packed else _SPIRV, section)
        for start, end in pairwise([*starts, section.stop]):
            names = entry_point_names(self._unpacked(slice(start, end), _HEAD_BYTES))
            self._places |= dict.fromkeys(names, slice(start, end))

    def _starts(self, mark: re.Pattern[bytes], section: slice) -> Iterator[int]:
        start, end, _ = section.indices(len(self._file))
        return (each.start() for each in mark.finditer(self._file, start, end))

    def _unpacked(self, place: slice, limit: int) -> bytes:
        data = self._file[place.start : min(place.stop, place.start + limit)]
        try:
            if _FRAME.match(data):
                return zstandard.ZstdDecompressor().stream_reader(data).read(limit)
        except zstandard.ZstdError:
            return b""
        return data

    def _holds(self, section: slice, binary: bytes) -> bool:
        for start in self._starts(_FRAME, section):
            with suppress(zstandard.ZstdError):
                header = self._file[start : start + _FRAME_HEADER_BYTES]
                if zstandard.frame_content_size(header) == len(binary):
                    return True
        start, end, _ = section.indices(len(self._file))
        return self._file.find(binary[:_SAMPLE_BYTES], start, end) >= 0
