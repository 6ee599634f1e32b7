"""What each instruction does to integers and pointers. The numbers are SPIR-V's opcodes."""

from collections.abc import Sequence

from urtrace.spirv import terms
from urtrace.spirv.flow import under
from urtrace.spirv.memory import Memory
from urtrace.spirv.module import Module
from urtrace.spirv.terms import Term, combine
from urtrace.spirv.types import OPAQUE, Form, Type
from urtrace.spirv.values import Pointer, Target, Value, Variable, either, term

# fmt: off
_ARITHMETIC = {
    128: "+", 130: "-", 132: "*", 134: "u/", 135: "/", 137: "u%", 138: "%", 164: "==", 165: "!=",
    166: "or", 167: "and", 170: "==", 171: "!=", 172: "u>", 173: ">", 174: "u>=", 175: ">=",
    176: "u<", 177: "<", 178: "u<=", 179: "<=", 194: "u>>", 195: ">>", 196: "<<", 197: "|",
    198: "^", 199: "&",
}
# fmt: on
_UNARY = {126: ("*", -1), 168: ("==", 0), 200: ("^", -1)}  # SNegate, LogicalNot, Not
# CopyObject, the pointer casts, Bitcast, CopyLogical, FreezeKHR, ExpectKHR and Intel's casts.
_IDENTITIES = {83, 117, 120, 121, 122, 123, 124, 400, 5159, 5631, 5934, 5938}
# Whether each access chain names its base's type, and whether its first index steps over those.
_CHAINS = {
    **dict.fromkeys((65, 66), (False, False)),
    **dict.fromkeys((67, 70), (False, True)),
    **dict.fromkeys((4419, 4420), (True, False)),
    **dict.fromkeys((4423, 4424), (True, True)),
}
_READ, _WRITE = False, True
# Where the pointers stand among the operands of an instruction that touches at least one byte.
_ATOMICS = {
    227: (2, _READ),
    **dict.fromkeys((228, 319), (0, _WRITE)),
    **dict.fromkeys((*range(229, 243), 318, 5614, 5615, 6035), (2, _WRITE)),
}
_TRANSFERS = {
    **dict.fromkeys((259, 4434), ((3, _WRITE), (4, _READ))),  # group copies
    **dict.fromkeys((4457, 6120, 6193), ((2, _READ),)),  # cooperative and joint matrix loads
    **dict.fromkeys((4458, 6121, 6194), ((0, _WRITE),)),  # and their stores
    **dict.fromkeys((5575, 6258), ((2, _READ),)),  # sub-group block and predicated reads
    **dict.fromkeys((5576, 6259), ((0, _WRITE),)),  # and their writes
}
# These take coordinates beside the pointer, so the place is not known.
_BLOCKS_2D = {**dict.fromkeys((6231, 6232, 6233), (4, _READ)), 6235: (5, _WRITE)}
_CHECKED_MATRICES = (6193, 6194)
_PREFETCHES = {4426, 6221, 6234, 6449}
_FIRST_EXTENSION = 4096

# OpenCL's extended instructions.
_EXTREMES = {156: "max", 157: "umax", 158: "min", 159: "umin"}
_SECOND_RESULTS = {30, 31, 36, 45, 52, 58}  # as of frexp, through the last operand
_VECTOR_LOADS, _VECTOR_STORES = {171, 173, 174, 179}, {172, 175, 176, 177, 178, 180, 181}
_ALIGNED_HALVES = {179, 180, 181}


class Frame:
    """The values of one activation of a function."""

    def __init__(self, module: Module, memory: Memory, shared: dict[int, Value]) -> None:
        self._module, self._memory, self._shared = module, memory, shared
        self.values: dict[int, Value] = {}
        self._types: dict[int, Type] = {}

    def value(self, id: int) -> Value:
        return self.values[id] if id in self.values else self._shared.get(id)

    def define(self, operands: Sequence[int], value: Value) -> None:
        self._types[operands[1]] = self._module.types.get(operands[0], OPAQUE)
        self.values[operands[1]] = value

    def execute(self, opcode: int, operands: Sequence[int]) -> None:
        result = self._effect(opcode, operands)
        if len(operands) > 1 and operands[0] in self._module.types:
            self.define(operands, result)

    def _type(self, id: int) -> Type:
        return self._types.get(id) or self._module.type_of.get(id, OPAQUE)

    def _pointee(self, id: int) -> Type:
        return self._type(id).element or OPAQUE

    def _effect(self, opcode: int, operands: Sequence[int]) -> Value:
        memory, value = self._memory, self.value
        result = self._module.types.get(operands[0], OPAQUE) if operands else OPAQUE
        if opcode in _IDENTITIES:
            same = value(operands[2])
            return same if (type(same) is dict) == result.is_composite else None
        if opcode in _CHAINS:
            return self._chain(operands[2:], *_CHAINS[opcode])
        if opcode in _ARITHMETIC:
            return self._arithmetic(_ARITHMETIC[opcode], operands[2], operands[3], result)
        match opcode:
            case 61:  # Load
                return memory.load(value(operands[2]), result)
            case 62:  # Store
                memory.store(value(operands[0]), value(operands[1]), self._type(operands[1]))
            case 63 | 64:  # CopyMemory, CopyMemorySized
                size = term(value(operands[2])) if opcode == 64 else self._pointee(operands[0]).size
                memory.copy(value(operands[0]), value(operands[1]), size)
            case 59 | 4418:  # Variable, UntypedVariableKHR
                return Pointer([Target(Variable(guards=len(memory.guards)))])
            case 113:  # UConvert
                bits = 8 * min(self._type(operands[2]).size or 8, result.size or 8)
                return combine(
                    "u&", term(value(operands[2])), (1 << bits) - 1, 8 * result.size or 64
                )
            case 114:  # SConvert
                return combine("+", term(value(operands[2])), 0, 8 * result.size or 64)
            case 169:  # Select
                condition = term(value(operands[2]))
                guards = under((), condition, True)
                chosen, otherwise = value(operands[3]), value(operands[4])
                return otherwise if guards is None else either(guards, chosen, otherwise)
            case 77 if type(index := value(operands[3])) is int:  # VectorExtractDynamic
                return self._extract(operands[2], [index])
            case 80 | 81 | 82:  # CompositeConstruct, CompositeExtract, CompositeInsert
                return self._composite(opcode, operands[2:], result)
            case 12:  # ExtInst
                return self._opencl(operands[3], operands[4:], result)
            case _ if opcode in _UNARY:
                operation, constant = _UNARY[opcode]
                return combine(operation, term(value(operands[2])), constant, 8 * result.size or 64)
            case _:
                self._other_access(opcode, operands)
        return None

    def _other_access(self, opcode: int, operands: Sequence[int]) -> None:
        memory = self._memory
        if opcode in _ATOMICS:
            at, writes = _ATOMICS[opcode]
            memory.touch(self.value(operands[at]), self._pointee(operands[at]).size, writes, True)
        elif opcode in _TRANSFERS or opcode in _BLOCKS_2D:
            is_placed = opcode not in _BLOCKS_2D and opcode not in _CHECKED_MATRICES
            for at, writes in _TRANSFERS.get(opcode) or [_BLOCKS_2D[opcode]]:
                pointer = _moved(self.value(operands[at]), 0 if is_placed else None)
                memory.touch(pointer, 1, writes)
        elif opcode >= _FIRST_EXTENSION and opcode not in _PREFETCHES:
            for operand in operands:
                memory.escape(self.values.get(operand))

    def _arithmetic(self, operation: str, left: int, right: int, result: Type) -> Value:
        a, b = self.value(left), self.value(right)
        if type(b) is Pointer and operation == "+":
            a, b = b, a
        if type(a) is Pointer and type(b) is not Pointer and result.size == 8:
            # An address as an integer. Masks align it, which moves it by an unknown amount.
            distance = combine("*", term(b), -1) if operation == "-" else term(b)
            if operation in "+-&|":
                return a.moved(distance if operation in "+-" else None)
        if result.form is not Form.INTEGER:
            return None
        size = self._type(left).size or self._type(right).size or result.size
        return combine(operation, term(a), term(b), 8 * size)

    def _chain(self, operands: Sequence[int], is_untyped: bool, steps_over: bool) -> Value:
        base, *indexes = operands[is_untyped:]
        pointer = self.value(base)
        if type(pointer) is not Pointer:
            return None
        part = self._module.types[operands[0]] if is_untyped else self._pointee(base)
        distance: Term = 0
        for position, index in enumerate(map(term, map(self.value, indexes))):
            step: Term = None
            if position == 0 and steps_over:
                step = combine("*", index, part.size or None)
            elif part.form is Form.STRUCT and type(index) is int:
                step, part = part.part(index)
            else:
                part = part.element or OPAQUE
                step = combine("*", index, part.size or None)
            distance = step if distance == 0 else combine("+", distance, step)
        return pointer.moved(distance)

    def _extract(self, composite: int, indexes: Sequence[int]) -> Value:
        leaves = self.value(composite)
        if type(leaves) is not dict or not self._type(composite).is_composite:
            return None
        start, part = _locate(self._type(composite), indexes)
        found = {at: leaves.get(start + at) for at, _ in part.leaves}
        return found if part.is_composite else found.get(0)

    def _composite(self, opcode: int, operands: Sequence[int], result: Type) -> Value:
        if opcode == 81:
            return self._extract(operands[0], operands[1:])
        if not result.is_composite:
            return None
        if opcode == 80:
            whole, parts = None, [(id, [index]) for index, id in enumerate(operands)]
        else:
            whole, parts = self.value(operands[1]), [(operands[0], list(operands[2:]))]
        leaves = dict(whole) if type(whole) is dict else {}
        for id, indexes in parts:
            start, inserted = _locate(result, indexes)[0], self.value(id)
            added = inserted if type(inserted) is dict else {0: inserted}
            leaves |= {start + at: leaf for at, leaf in added.items()}
        return leaves

    def _opencl(self, number: int, operands: Sequence[int], result: Type) -> Value:
        if number in _EXTREMES and result.form is Form.INTEGER:
            a, b = (term(self.value(operand)) for operand in operands[:2])
            return terms.combine(_EXTREMES[number], a, b, 8 * result.size)
        if number in _SECOND_RESULTS:
            self._memory.store(self.value(operands[-1]), None, self._pointee(operands[-1]))
        elif number in _VECTOR_LOADS or number in _VECTOR_STORES:
            writes = number in _VECTOR_STORES
            index, pointer = operands[writes : writes + 2]
            count = (self._type(operands[0]) if writes else result).count or 1
            element = self._pointee(pointer).size
            stride = element * (4 if count == 3 and number in _ALIGNED_HALVES else count)
            distance = combine("*", term(self.value(index)), stride or None)
            self._memory.touch(_moved(self.value(pointer), distance), element * count, writes)
        return None


def _moved(pointer: Value, distance: Term) -> Value:
    return pointer.moved(distance) if type(pointer) is Pointer else None


def _locate(composite: Type, indexes: Sequence[int]) -> tuple[int, Type]:
    start = 0
    for index in indexes:
        offset, composite = composite.part(index)
        start += offset
    return start, composite
