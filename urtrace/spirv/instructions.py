"""What each instruction does to integers and pointers. The numbers are SPIR-V's opcodes."""

from collections.abc import Sequence

from urtrace.spirv import terms
from urtrace.spirv.flow import under
from urtrace.spirv.memory import Memory
from urtrace.spirv.module import Module
from urtrace.spirv.terms import Node, Term, combine
from urtrace.spirv.types import GLOBAL_STORAGE, OPAQUE, Form, Type
from urtrace.spirv.values import (
    NULL,
    STRAY,
    UNFOLLOWED,
    Pointer,
    Target,
    Value,
    Variable,
    as_pointer,
    cells_of,
    changed,
    either,
    term,
)

# fmt: off
_ARITHMETIC = {
    128: "+", 130: "-", 132: "*", 134: "u/", 135: "/", 137: "u%", 138: "%", 164: "==", 165: "!=",
    166: "or", 167: "and", 170: "==", 171: "!=", 172: "u>", 173: ">", 174: "u>=", 175: ">=",
    176: "u<", 177: "<", 178: "u<=", 179: "<=", 194: "u>>", 195: ">>", 196: "<<", 197: "|",
    198: "^", 199: "&", 401: "==", 402: "!=", 180: "f==", 181: "f==", 182: "f!=", 183: "f!=",
    184: "f<", 185: "f<", 186: "f>", 187: "f>", 188: "f<=", 189: "f<=", 190: "f>=", 191: "f>=",
}
# fmt: on
_OF_TWO_POINTERS = {"-", "==", "!=", "u<", "u<=", "u>", "u>=", "<", "<=", ">", ">="}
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
    **dict.fromkeys((6231, 6232, 6233), ((4, _READ), (9, _WRITE))),  # 2D block loads
    6235: ((4, _READ), (5, _WRITE)),  # and the store
}
# These take coordinates beside the pointer, so the place is not known.
_UNPLACED = {6193, 6194, 6231, 6232, 6233, 6235}
# Broadcasts and shuffles, and where the values stand that they take from other work-items.
_EXCHANGES = {
    **dict.fromkeys((263, 337, 338, 345, 346, 347, 348, 365, 366, 4431), (3,)),
    **dict.fromkeys((4422, 4432, 5571, 5574), (2,)),
    **dict.fromkeys((5572, 5573), (2, 3)),
}
# PtrDiff, prefetches, and hints for loops.
_HARMLESS = {403, 4426, 5887, 6221, 6234, 6449}
_PIPES_AND_LAUNCHES = {274, 275, 276, 277, 292}
_FIRST_EXTENSION = 4096
_MAX_CELLS = 64  # of a variable whose layout is known before it is stored to

# OpenCL's extended instructions.
_EXTREMES = {156: "max", 157: "umax", 158: "min", 159: "umin"}
_SECOND_RESULTS = {30, 31, 36, 45, 52, 58}  # as of frexp, through the last operand
_VECTOR_LOADS, _VECTOR_STORES = {171, 173, 174, 179}, {172, 175, 176, 177, 178, 180, 181}
_ALIGNED_HALVES = {179, 180, 181}


class Frame:
    """The values of one activation of a function."""

    def __init__(self, module: Module, memory: Memory, constants: "Frame | None") -> None:
        self._module, self._memory, self._constants = module, memory, constants
        self.values: dict[int, Value] = {}
        self.variables: list[Variable] = []
        self._level = len(memory.loops)
        self._types: dict[int, Type] = {}

    def value(self, id: int) -> Value:
        if id in self.values or not self._constants:
            return self.values.get(id)
        return self._constants.value(id)

    def define(self, operands: Sequence[int], value: Value) -> None:
        defined = self._types[operands[1]] = self._module.types.get(operands[0], OPAQUE)
        if defined.form is Form.POINTER and type(value) is not Pointer:
            value = as_pointer(value) if defined.storage in GLOBAL_STORAGE else UNFOLLOWED
        self.values[operands[1]] = value

    def escape(self, ids: Sequence[int]) -> None:
        """They go to code that is not read, where any unknown 64 bits may be an address."""
        for id in filter(self.values.__contains__, ids):
            cells = cells_of(self.values[id], self._type(id))
            for at, leaf in self._type(id).leaves:
                is_unknown = cells[at] == (8, None) and leaf.form is not Form.FLOAT
                self._memory.escape(STRAY if is_unknown else cells[at][1])

    def execute(self, opcode: int, operands: Sequence[int]) -> None:
        result = self._effect(opcode, operands)
        if len(operands) > 1 and operands[0] in self._module.types:
            self.define(operands, result)

    def _type(self, id: int) -> Type:
        if id in self._types or id not in self._module.declared:
            return self._types.get(id, OPAQUE)
        return self._module.types.get(self._module.declared[id][1][0], OPAQUE)

    def _pointee(self, id: int) -> Type:
        return self._type(id).element or OPAQUE

    def _effect(self, opcode: int, operands: Sequence[int]) -> Value:
        memory, value = self._memory, self.value
        result = self._module.types.get(operands[0], OPAQUE) if operands else OPAQUE
        if opcode in _IDENTITIES:
            same, layout = value(operands[2]), self._type(operands[2])
            if (layout.is_composite, layout.count) == (result.is_composite, result.count):
                return same
            memory.lose(same)
            return None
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
                return self._variable(result.element or OPAQUE)
            case 113 | 114 if type(converted := value(operands[2])) in (Pointer, dict):
                if type(converted) is Pointer:  # ESIMD names a buffer by part of its address
                    return converted
                memory.lose(converted)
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
            case _ if opcode in _EXCHANGES:
                sent = [changed(value(operands[at]), _if_uniform) for at in _EXCHANGES[opcode]]
                return either(under((), None, True) or (), sent[0], sent[-1])
            case _:
                self._other(opcode, operands, result)
        return None

    def _variable(self, held: Type) -> Pointer:
        if len(self._memory.loops) > self._level:
            raise ValueError("a variable that is not in its function's first block")
        leaves = held.leaves if len(held.leaves) <= _MAX_CELLS else []
        cells = {at: (t.size, NULL if t.form is Form.POINTER else None) for at, t in leaves}
        self.variables.append(Variable(dict(cells)))
        return Pointer([Target(self.variables[-1])])

    def _other(self, opcode: int, operands: Sequence[int], result: Type) -> None:
        memory = self._memory
        if opcode in _ATOMICS:
            at, writes = _ATOMICS[opcode]
            memory.access(self.value(operands[at]), self._pointee(operands[at]).size, writes, True)
            for operand in operands[at + 1 :]:
                memory.lose(self.values.get(operand), is_stored=True)
        elif opcode in _TRANSFERS:
            for at, writes in _TRANSFERS[opcode]:
                pointer = as_pointer(self.value(operands[at]))
                moved = pointer.moved(None if opcode in _UNPLACED else 0)
                memory.access(moved, 1, writes, is_partial=True)
        elif opcode in _HARMLESS:
            pass
        elif opcode >= _FIRST_EXTENSION or opcode in _PIPES_AND_LAUNCHES:
            self.escape(operands)
        elif result.leaves and result.form is not Form.FLOAT:
            self._lose(operands[2:])

    def _lose(self, ids: Sequence[int]) -> None:
        for id in ids:
            if type(value := self.values.get(id)) in (Pointer, dict):
                self._memory.lose(value)

    def _arithmetic(self, operation: str, left: int, right: int, result: Type) -> Value:
        a, b = self.value(left), self.value(right)
        if type(b) is Pointer and operation == "+":
            a, b = b, a
        if type(a) is Pointer and type(b) is Pointer and operation in _OF_TWO_POINTERS:
            if len(a) == len(b) == 1 and a[0].base == b[0].base:
                return combine(operation.removeprefix("u"), a[0].offset, b[0].offset)
            return None
        if type(a) is Pointer and type(b) is not Pointer and result.size == 8:
            # An address as an integer. Masks align it, which moves it by an unknown amount.
            distance = combine("*", term(b), -1) if operation == "-" else term(b)
            if operation in "+-&|":
                return a.moved(distance if operation in "+-" else None)
        if result.size >= 8:
            self._lose((left, right))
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
        if result.size >= 8 and result.leaves and number not in _VECTOR_LOADS:
            self._lose(operands)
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
            moved = as_pointer(self.value(pointer)).moved(distance)
            self._memory.access(moved, element * count, writes)
        return None


def _if_uniform(value: Term) -> Term:
    return None if type(value) is Node and value.varies else value


def _locate(composite: Type, indexes: Sequence[int]) -> tuple[int, Type]:
    start = 0
    for index in indexes:
        offset, composite = composite.part(index)
        start += offset
    return start, composite
