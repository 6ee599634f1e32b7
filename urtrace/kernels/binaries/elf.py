"""ELF files: where their sections lie.

pyelftools refuses the files of Intel's CPU driver, and follows links that damage can make endless.
"""

import mmap
import struct

MAGIC = b"\x7fELF\x02\x01"  # of 64 bits, with the least byte first
_TABLE = struct.Struct("<40xQ12xHH")  # its offset, its length, and which section has the names
_SECTION = struct.Struct("<I20xQQ24x")  # its name, its offset and its size
_MAX_NAME = 64  # the rest is left out


def sections_of(file: bytes | mmap.mmap) -> dict[bytes, slice]:
    """By name. Damage raises a `struct.error` or a LookupError."""
    start, count, of_names = _TABLE.unpack_from(file)
    sections = list(_SECTION.iter_unpack(file[start : start + count * _SECTION.size]))
    names = sections[of_names][1]
    return {
        file[names + name : names + name + _MAX_NAME].partition(b"\0")[0]: slice(at, at + size)
        for name, at, size in sections
    }
