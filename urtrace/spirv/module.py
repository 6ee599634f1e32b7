"""A SPIR-V binary's declarations, and where each function's code is."""

from array import array
from collections.abc import Iterator, Sequence

from urtrace.spirv import types
from urtrace.spirv.types import OPAQUE, Form, Type

Instruction = tuple[int, Sequence[int]]  # an opcode and its operands

_MAGIC, _HEADER_WORDS = 0x07230203, 5
_SPEC_ID, _PACKED, _BUILT_IN, _ATTRIBUTE, _LINKAGE = 1, 10, 11, 38, 41  # decorations
_BY_VALUE, _IMPORT, _WRITE_ONLY = 2, 1, 1
_LOCAL_SIZE, _SUBGROUP_SIZE, _LOCAL_SIZE_ID = 17, 35, 38  # execution modes
_FUNCTION, _FUNCTION_END = 54, 56
_TYPED = {1, *range(41, 53), 59, 4418}  # Undef, constants and variables
_EXTENDED, _LINES = 12, (8, 317)


class Module:
    """Malformed input raises a ValueError or a LookupError, here or when its code is read."""

    def __init__(self, binary: bytes) -> None:
        self._words = words = array("I", binary[: len(binary) // 4 * 4])
        if words[0] != _MAGIC:
            words.byteswap()
        if words[0] != _MAGIC:
            raise ValueError("not SPIR-V")
        self.types: dict[int, Type] = {}
        self.constants: dict[int, int] = {}  # the numbers, with the defaults of those below
        self.spec_ids: dict[int, int] = {}  # of the specialization constants
        self.declared: dict[int, Instruction] = {}  # every constant and variable
        self.built_ins: dict[int, int] = {}
        self.by_value: set[int] = set()
        self.entry_points: dict[bytes, int] = {}
        self.subgroup_sizes: dict[int, int] = {}
        self.group_sizes: dict[int, Sequence[int]] = {}  # that entry points require
        self.group_size_ids: dict[int, Sequence[int]] = {}  # the same, as constants
        self.exports: dict[bytes, int] = {}
        self.imports: dict[int, bytes] = {}
        self.opencl_set = 0  # the id under which OpenCL's extended instructions are imported
        self._packed: set[int] = set()
        self._functions: dict[int, int] = {}
        self._read()

    def code(self, function: int) -> Iterator[Instruction]:
        """Without its debug information."""
        words, at = self._words, self._functions[function]
        while (opcode := words[at] & 0xFFFF) != _FUNCTION_END:
            start, at = at + 1, at + (words[at] >> 16)
            is_debug = opcode == _EXTENDED and words[start + 2] != self.opencl_set
            if not is_debug and opcode not in _LINES:
                yield opcode, words[start:at]

    def _read(self) -> None:
        words, at, is_in_function = self._words, _HEADER_WORDS, False
        while at < len(words):
            length, opcode = words[at] >> 16, words[at] & 0xFFFF
            if not length:
                raise ValueError("an instruction of no length")
            if is_in_function:
                is_in_function = opcode != _FUNCTION_END
            elif opcode == _FUNCTION:
                self._functions[words[at + 2]], is_in_function = at + length, True
            elif opcode != _EXTENDED:
                self._declare(opcode, words[at + 1 : at + length])
            at += length

    def _declare(self, opcode: int, operands: "array[int]") -> None:
        if opcode in _TYPED:
            self.declared[operands[1]] = opcode, operands
        match opcode:
            case 11 if _text(operands[1:]) == b"OpenCL.std":  # ExtInstImport
                self.opencl_set = operands[0]
            case 15:  # EntryPoint
                self.entry_points[_text(operands[2:])] = operands[1]
            case 16 if operands[1] == _SUBGROUP_SIZE:  # ExecutionMode
                self.subgroup_sizes[operands[0]] = operands[2]
            case 16 if operands[1] == _LOCAL_SIZE:
                self.group_sizes[operands[0]] = operands[2:]
            case 331 if operands[1] == _LOCAL_SIZE_ID:  # ExecutionModeId
                self.group_size_ids[operands[0]] = operands[2:]
            case 71:  # Decorate
                self._decorate(operands[0], operands[1], operands[2:])
            case 74:  # GroupDecorate
                for decorated in (self._packed, self.by_value):
                    decorated.update(operands[1:] if operands[0] in decorated else ())
            case 41 | 42 | 46 | 48 | 49 if self._is_number(operands[0]):  # true, false and null
                self.constants[operands[1]] = int(opcode in (41, 48))
            case 43 | 50 if self._is_number(operands[0]):  # Constant, SpecConstant
                data = operands[2:].tobytes()[: self.types[operands[0]].size]
                self.constants[operands[1]] = int.from_bytes(data, "little", signed=True)
            case _ if declared := self._type(opcode, operands):
                self.types[operands[0]] = declared

    def _is_number(self, type: int) -> bool:
        return self.types.get(type, OPAQUE).form in (Form.INTEGER, Form.FLOAT)

    def _decorate(self, target: int, decoration: int, values: "array[int]") -> None:
        if decoration == _PACKED:
            self._packed.add(target)
        elif decoration == _SPEC_ID:
            self.spec_ids[target] = values[0]
        elif decoration == _BUILT_IN:
            self.built_ins[target] = values[0]
        elif decoration == _ATTRIBUTE and values[0] == _BY_VALUE:
            self.by_value.add(target)
        elif decoration == _LINKAGE and values[-1] == _IMPORT:
            self.imports[target] = _text(values)
        elif decoration == _LINKAGE:
            self.exports[_text(values)] = target

    def _type(self, opcode: int, operands: Sequence[int]) -> Type | None:
        def named(position: int) -> Type:
            return self.types.get(operands[position], OPAQUE)

        match opcode:
            case 20:  # TypeBool
                return types.scalar(Form.INTEGER, 8)
            case 21 | 22:  # TypeInt, TypeFloat
                return types.scalar(Form.INTEGER if opcode == 21 else Form.FLOAT, operands[1])
            case 23:  # TypeVector
                return types.vector(named(1), operands[2])
            case 25:  # TypeImage
                return Type(Form.IMAGE, is_written=_WRITE_ONLY in operands[8:])
            case 26:  # TypeSampler
                return Type(Form.SAMPLER)
            case 28:  # TypeArray
                count = 0 if operands[2] in self.spec_ids else self.constants.get(operands[2], 0)
                return types.array(named(1), max(count, 0))
            case 30:  # TypeStruct
                parts = [named(position) for position in range(1, len(operands))]
                return types.struct(parts, operands[0] in self._packed)
            case 32:  # TypePointer
                return Type(Form.POINTER, 8, 8, named(2), storage=operands[1])
            case 39 | 4417:  # TypeForwardPointer, TypeUntypedPointerKHR
                return Type(Form.POINTER, 8, 8, OPAQUE, storage=operands[1])
        return None


def _text(words: "array[int]") -> bytes:
    return words.tobytes().partition(b"\0")[0]
