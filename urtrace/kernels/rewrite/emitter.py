"""The emitter: writes the instructions of one instrumented function."""

from urtrace.kernels.probes import TAINT_COMPUTED, Probe
from urtrace.kernels.rewrite.builder import Builder, instruction
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.spirv.names import ENUMERANTS


class Emitter:
    """Operands and results are ids. Unless a type is named, they are words of 64 bits."""

    def __init__(self, builder: Builder) -> None:
        self.builder, self.number, self.zero = builder, builder.number, builder.number(0)
        self.instructions: list[Instruction] = []
        self.variables: list[Instruction] = []  # which belong at the start of the first block

    def add(self, name: str, *operands: int) -> None:
        self.instructions.append(instruction(name, *operands))

    def typed(self, name: str, type: int, *operands: int) -> int:
        self.add(name, type, id := self.builder.new_id(), *operands)
        return id

    def word(self, name: str, *operands: int) -> int:
        return self.typed(name, self.builder.word, *operands)

    def variable(self, type: int) -> int:
        builder, storage = self.builder, ENUMERANTS["StorageClass"]["Function"]
        id = builder.new_id()
        self.variables.append(instruction("Variable", builder.pointer_to(type), id, storage))
        return id

    def label(self, id: int = 0) -> int:
        self.add("Label", id := id or self.builder.new_id())
        return id

    def address(self, pointer: int) -> int:
        return self.word("ConvertPtrToU", pointer)

    def name(self, variable: int) -> int:
        return self.number(self.builder.name(variable))

    def probe(self, which: Probe, **given: int) -> int:
        """Calls the probe, with its arguments by name. Those that are not given are 0."""
        arguments = [self.zero] * len(which.parameters)
        for name, id in given.items():
            arguments[which.parameters.index(name)] = id
        return self.word("FunctionCall", self.builder.thunks[which], *arguments)

    def shifted(self, word: int, bits: int) -> int:
        return self.word("ShiftLeftLogical", word, self.number(bits)) if bits else word

    def test(self, name: str, *operands: int) -> int:
        return self.typed(name, self.builder.bool, *operands)

    def is_set(self, word: int) -> int:
        return self.typed("INotEqual", self.builder.bool, word, self.zero)

    def masked(self, word: int, bits: int) -> int:
        return self.word("BitwiseAnd", word, self.number(bits))

    def has(self, word: int, flag: int) -> int:
        return self.is_set(self.masked(word, flag))

    def lacks(self, word: int, flag: int) -> int:
        return self.test("IEqual", self.masked(word, flag), self.zero)

    def first_set(self, *words: int) -> int:
        """The first that is not 0."""
        *others, result = [each for each in words if each != self.zero] or [self.zero]
        for each in reversed(others):
            result = self.word("Select", self.is_set(each), each, result)
        return result

    def if_all_set(self, *words: int) -> int:
        """The first of them, or 0 if any of them is 0."""
        result, *others = [self.zero] if self.zero in words else words
        for each in others:
            result = self.word("Select", self.is_set(each), result, self.zero)
        return result

    def computed(self, taint: int) -> int:
        """The taint with TAINT_COMPUTED set, if it has TAINTED."""
        if taint == self.zero:
            return taint
        shifted = self.word("ShiftRightLogical", taint, self.number(1))
        flag = self.masked(shifted, TAINT_COMPUTED)
        return self.word("BitwiseOr", taint, flag)

    def built_in(self, name: str) -> int:
        """The value of a built-in variable that is a single number."""
        integer = self.builder.type("TypeInt", 32, 0)
        value = self.typed("Load", integer, self.builder.built_in(name, integer))
        return self.word("UConvert", value)

    def axes(self, name: str) -> list[int]:
        vector = self.builder.type("TypeVector", self.builder.word, 3)
        value = self.typed("Load", vector, self.builder.built_in(name, vector))
        return [self.word("CompositeExtract", value, axis) for axis in range(3)]
