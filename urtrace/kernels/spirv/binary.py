"""A SPIR-V binary: its instructions, decoded as they are asked for, and their encoding."""

import hashlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from urtrace.kernels.spirv.names import OPCODES, name_of

Operands = Sequence[int]
_MAGIC, _HEADER_WORDS = 0x07230203, 5
_FUNCTION, _FUNCTION_END = OPCODES["Function"], OPCODES["FunctionEnd"]
_FIRST = {"Capability", "Extension", "ExtInstImport", "MemoryModel", "EntryPoint"}


class Instruction(NamedTuple):
    opcode: int
    operands: Operands


class Section(Struct):
    """A function, or the instructions between two."""

    _words: Operands

    def __iter__(self) -> Iterator[Instruction]:
        words, at = self._words, 0
        while at < len(words):
            end = at + (words[at] >> 16)
            yield Instruction(words[at] & 0xFFFF, words[at + 1 : end])
            at = end


class Binary:
    """Malformed input raises a ValueError or a LookupError."""

    def __init__(self, data: bytes) -> None:
        words = array("I", data[: len(data) // 4 * 4])
        if words[0] != _MAGIC:
            words.byteswap()
        if words[0] != _MAGIC:
            raise ValueError("not SPIR-V")
        self.version, self.bound = words[1], words[3]  # every id is below the bound
        self.digest = hashlib.sha256(data).digest()
        self.functions: dict[int, Section] = {}  # by id
        self._between: list[Section] = []
        start = at = _HEADER_WORDS
        while at < len(words):
            length, opcode = words[at] >> 16, words[at] & 0xFFFF
            if not length and not any(words[at:]):  # the padding of an executable's image
                del words[at:]
                break
            if not length:
                raise ValueError("an instruction of no length")
            if opcode == _FUNCTION and at > start:
                self._between.append(Section(words[start:at]))
                start = at
            at += length
            if opcode == _FUNCTION_END:
                self.functions[words[start + 2]], start = Section(words[start:at]), at
        self._between.append(Section(words[start:]))

    def declarations(self) -> Iterator[Instruction]:
        """All that stands outside the functions."""
        for section in self._between:
            yield from section


def entry_point_names(head: bytes) -> Iterator[bytes]:
    """The names of a module's kernels, read from its first bytes."""
    words = memoryview(head[: len(head) // 4 * 4]).cast("I")
    for opcode, operands in Section(words[_HEADER_WORDS:]):
        if not operands or (name := name_of("Op", opcode)) not in _FIRST:
            return
        if name == "EntryPoint":
            yield text_of(operands[2:])


def encoded(version: int, bound: int, instructions: Iterable[Instruction]) -> bytes:
    words = array("I", [_MAGIC, version, 0, bound, 0])
    for opcode, operands in instructions:
        words.append(len(operands) + 1 << 16 | opcode)
        words.extend(operands)
    return words.tobytes()


def bytes_of(words: Operands) -> bytes:
    return array("I", words).tobytes()


def text_of(words: Operands) -> bytes:
    return bytes_of(words).partition(b"\0")[0]


def words_of(text: bytes) -> list[int]:
    return list(array("I", text + bytes(4 - len(text) % 4)))
