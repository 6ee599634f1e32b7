"""Containers: finds the code in a program's binary, whichever compiler or driver has made it."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import lz4.block
import zstandard

from urtrace.kernels.binaries import elf

MAX_BYTES = 128 << 20  # of a binary, and of what it unpacks to
_MAX_MEMBERS = 1024

_SPIRV = b"\x03\x02\x23\x07"
_ARCHIVE, _MEMBER = b"!<arch>\n", struct.Struct("48x10s2x")  # a member's size, in digits
_FAT_BINARY, _FAT_HEADER = b"\x50\xed\x55\xba", struct.Struct("<6xH8x")  # its own size
# An image's kind, the sizes of its header, of its room and of its data, its GPU, its flags, and
# its size once unpacked.
_IMAGE = struct.Struct("<H2xIQI8xI8xQ8xQ")
_PTX_IMAGE, _LZ4, _ZSTANDARD = 1, 0x2000, 0x8000
_DAMAGE = (struct.error, LookupError, ValueError, lz4.block.LZ4BlockError, zstandard.ZstdError)


class Contents(NamedTuple):
    spirv: bytes = b""
    ptx: bytes = b""
    bitcode: bytes = b""  # LLVM's, which Intel's CPU driver keeps
    ze_info: bytes = b""
    is_for_cuda: bool = False


def contents_of(binary: bytes) -> Contents:
    """The code in a binary. One that is unknown, damaged or too large has none."""
    try:
        if len(binary) > MAX_BYTES:
            return Contents()
        if binary.startswith(_FAT_BINARY):
            return Contents(ptx=_newest_ptx(binary), is_for_cuda=True)
        if binary.startswith(_ARCHIVE):  # with a member for each GPU, all of the same code
            members = [_of_intel(each) for each in _members(binary)]
            spirv = next((each.spirv for each in members if each.spirv), b"")
            return Contents(spirv, ze_info=next((e.ze_info for e in members if e.ze_info), b""))
        if binary.lstrip().startswith((b"//", b".version")):
            return Contents(ptx=binary, is_for_cuda=True)
        if binary.startswith(_SPIRV):
            return Contents(spirv=binary)
        return _of_intel(binary)
    except _DAMAGE:
        return Contents()


def _of_intel(binary: bytes) -> Contents:
    if not binary.startswith(elf.MAGIC):
        return Contents()
    sections = elf.sections_of(binary)

    def section(*names: bytes) -> bytes:
        return next((binary[sections[each]] for each in names if each in sections), b"")

    spirv = section(b".spv", b"SPIRV Object")  # the second is that of the format before zebin
    return Contents(spirv, bitcode=section(b".ocl.ir"), ze_info=section(b".ze_info"))


def _members(archive: bytes) -> Iterator[bytes]:
    at = len(_ARCHIVE)
    for _ in range(_MAX_MEMBERS):
        if at >= len(archive):
            return
        start, size = at + _MEMBER.size, abs(int(*_MEMBER.unpack_from(archive, at)))
        yield archive[start : start + size]
        at = start + size + size % 2


def _newest_ptx(binary: bytes) -> bytes:
    """Empty if there is only machine code."""
    (at,), images = _FAT_HEADER.unpack_from(binary), []
    for _ in range(_MAX_MEMBERS):
        if at + _IMAGE.size > len(binary):
            break
        kind, header, room, packed, gpu, flags, size = _IMAGE.unpack_from(binary, at)
        if kind == _PTX_IMAGE and size <= MAX_BYTES:
            images.append((gpu, at + header, packed or room, flags, size))
        at += header + room
    if not images:
        return b""
    _, start, length, flags, size = max(images)
    data = binary[start : start + length]
    if flags & _ZSTANDARD:
        return zstandard.ZstdDecompressor().stream_reader(data).read(size)
    return bytes(lz4.block.decompress(data, size)) if flags & _LZ4 else data
