"""A SPIR-V binary, which loses nothing and can be edited and written back."""

from array import array
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from urtrace.kernels.spirv.names import OPCODES

_MAGIC, _HEADER_WORDS, _BOUND = 0x07230203, 5, 3
_FUNCTION, _FUNCTION_END = OPCODES["Function"], OPCODES["FunctionEnd"]


class Instruction(NamedTuple):
    opcode: int
    operands: "array[int]"


class Section:
    """A function, or the instructions between two. Only those that are asked for are decoded."""

    def __init__(self, words: "array[int]") -> None:
        self._words = words

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.instructions) if "instructions" in vars(self) else self._decoded()

    @cached_property
    def instructions(self) -> list[Instruction]:
        """Edit this list to edit the binary."""
        return list(self._decoded())

    def words(self) -> "array[int]":
        if "instructions" not in vars(self):
            return self._words
        words = array("I")
        for opcode, operands in self.instructions:
            words.extend([len(operands) + 1 << 16 | opcode, *operands])
        return words

    def _decoded(self) -> Iterator[Instruction]:
        words, at = self._words, 0
        while at < len(words):
            end = at + (words[at] >> 16)
            yield Instruction(words[at] & 0xFFFF, words[at + 1 : end])
            at = end


class Binary:
    """Malformed input raises a ValueError or a LookupError."""

    def __init__(self, data: bytes) -> None:
        whole = len(data) // 4 * 4
        words, self._trailer = array("I", data[:whole]), data[whole:]
        self._is_swapped = words[0] != _MAGIC
        if self._is_swapped:
            words.byteswap()
        if words[0] != _MAGIC:
            raise ValueError("not SPIR-V")
        self.header = words[:_HEADER_WORDS]
        self.sections: list[Section] = []
        self.functions: dict[int, Section] = {}  # by id
        start = at = _HEADER_WORDS
        while at < len(words):
            length, opcode = words[at] >> 16, words[at] & 0xFFFF
            if not length:
                raise ValueError("an instruction of no length")
            if opcode == _FUNCTION and at > start:
                self.sections.append(Section(words[start:at]))
                start = at
            at += length
            if opcode == _FUNCTION_END:
                self.sections.append(section := Section(words[start:at]))
                self.functions[words[start + 2]], start = section, at
        self.sections.append(Section(words[start:]))

    def declarations(self) -> Iterator[Instruction]:
        """All that stands outside the functions."""
        functions = set(self.functions.values())
        for section in self.sections:
            yield from () if section in functions else section

    def new_id(self) -> int:
        self.header[_BOUND] += 1
        return self.header[_BOUND] - 1

    def to_bytes(self) -> bytes:
        words = self.header[:]
        for section in self.sections:
            words += section.words()
        if self._is_swapped:
            words.byteswap()
        return words.tobytes() + self._trailer


def text_of(words: "array[int]") -> bytes:
    return words.tobytes().partition(b"\0")[0]
