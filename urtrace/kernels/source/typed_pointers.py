"""Typed pointers: takes SPV_KHR_untyped_pointers out of a module, so that it can be instrumented.

The front end of Intel's runtime 2025.3 cannot be told to do without that extension. Each untyped
pointer becomes a pointer to bytes, which is cast wherever an instruction depends on its pointee.
"""

from collections.abc import Sequence
from itertools import chain

from urtrace.kernels.source.by_value import types_by_value
from urtrace.kernels.spirv.binary import Binary, Instruction, Operands, encoded, text_of
from urtrace.kernels.spirv.kinds import SECOND_RESULTS
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import ENUMERANTS, OPCODES, name_of

_EXTENSION = b"SPV_KHR_untyped_pointers"
_CAPABILITY, _INT8 = 4473, 39
_RESULT_BY_POINTER = [ENUMERANTS["Decoration"]["FuncParamAttr"], 3]  # a hint that needs a type
_TYPES = {*range(19, 39), 322, 327}  # opcodes
_COPIES = ("CopyMemory", "GroupAsyncCopy")
_OF_INTEGERS = ("frexp", "lgamma_r", "remquo")  # their second results


def with_typed_pointers(spirv: bytes) -> bytes:
    """The module is returned as it is if a type that matters cannot be told any more."""
    if _EXTENSION not in spirv:
        return spirv
    try:
        return _Typing(SpirvModule(Binary(spirv))).rewritten()
    except (LookupError, ValueError):
        return spirv


class _Typing:
    def __init__(self, module: SpirvModule) -> None:
        self._module, self._bound = module, module.binary.bound
        self._declared: list[Instruction] = []
        self._code = self._declared  # where the next instruction goes
        self._types: dict[int, tuple[str, Operands]] = {}  # by id
        self._ids: dict[tuple[object, ...], int] = {}  # of those types
        self._untyped: set[int] = set()  # the types that were
        self._type_of: dict[int, int] = {}  # each value's
        self._by_value = types_by_value(module)
        self._parameters: dict[int, list[int]] = {}  # each function's types

    def rewritten(self) -> bytes:
        binary, code = self._module.binary, list[Instruction]()
        for each in binary.declarations():
            self._declare(each)
        for id, function in binary.functions.items():
            given = (each for op, each in function if op == OPCODES["FunctionParameter"])
            self._parameters[id] = [self._type_of_parameter(*each) for each in given]
        self._code = code
        for id, function in binary.functions.items():
            for opcode, operands in function:
                self._take(id, opcode, list(operands))
        return encoded(binary.version, self._bound, chain(self._declared, code))

    def _declare(self, each: Instruction) -> None:
        name, (opcode, operands) = name_of("Op", each.opcode), each
        if name == "Capability" and operands[0] == _CAPABILITY:
            self._declared.append(Instruction(opcode, [_INT8]))
        elif name == "TypeUntypedPointerKHR":
            self._untyped.add(operands[0])
            self._type("TypePointer", operands[1], self._type("TypeInt", 8, 0), id=operands[0])
        elif name == "TypeInt" and ("TypeInt", *operands[1:]) in self._ids:
            return  # the byte, which a pointer has needed earlier
        elif opcode in _TYPES:
            self._type(name or str(opcode), *operands[1:], id=operands[0], opcode=opcode)
        elif name == "SpecConstantOp" and name_of("Op", operands[2]).startswith("Untyped"):
            raise ValueError("the front end gives such a constant the wrong offset")
        elif name == "UntypedVariableKHR":
            self._take(0, opcode, list(operands))
        elif not (
            (name == "Extension" and text_of(operands) == _EXTENSION)
            or (name == "Decorate" and list(operands[1:]) == _RESULT_BY_POINTER)
        ):
            self._add(each)

    def _take(self, function: int, opcode: int, operands: list[int]) -> None:
        name = name_of("Op", opcode)
        if name == "UntypedPrefetchKHR":
            return
        if name.startswith("Untyped") and "AccessChain" in name:
            self._chain(name.removeprefix("Untyped").removesuffix("KHR"), *operands)
            return
        if name == "UntypedVariableKHR":
            _, id, storage, held, *start = operands
            opcode = OPCODES["Variable"]
            operands = [self._type("TypePointer", storage, held), id, storage, *start]
        elif name == "Function":
            operands[3] = self._type("TypeFunction", operands[0], *self._parameters[function])
        elif name == "FunctionParameter":
            operands[0] = self._type_of_parameter(*operands)
        elif name == "FunctionCall":
            wanted = self._parameters[operands[2]]
            operands[3:] = map(self._cast, operands[3:], wanted)
        elif access := self._access(name, operands):
            at, pointee = access
            operands[at] = self._pointing_to(operands[at], pointee)
        elif name.startswith("Untyped") or (
            name in _COPIES and any(map(self._is_untyped, operands))
        ):
            raise ValueError("the size of an element is lost")
        self._add(Instruction(opcode, operands))

    def _access(self, name: str, operands: Operands) -> tuple[int, int] | None:
        """Where an instruction's pointer stands, and the type that it must point to."""
        if name == "ExtInst" and operands[2] == self._module.opencl_set:
            return self._access_of_call(name_of("OpenCL", operands[3]), operands)
        if name.startswith("AtomicFlag"):
            return 2 * name.endswith("Set"), self._type("TypeInt", 32, 0)
        if name in ("Store", "AtomicStore"):
            return 0, self._type_of[operands[1 if name == "Store" else 3]]
        if name == "Load" or name.startswith("Atomic"):
            return 2, operands[0]
        if name == "SubgroupBlockReadINTEL":
            return 2, self._scalar(operands[0])
        if name == "SubgroupBlockWriteINTEL":
            return 0, self._scalar(self._type_of[operands[1]])
        return None

    def _access_of_call(self, name: str, operands: Operands) -> tuple[int, int] | None:
        if name.startswith(("vload", "vstore")):
            moved = operands[0] if name.startswith("vload") else self._type_of[operands[4]]
            element = self._type("TypeFloat", 16) if "half" in name else self._scalar(moved)
            return 5 if name.startswith("vload") else 6, element
        if name not in SECOND_RESULTS:
            return None
        type, (kind, shape) = operands[0], self._types[operands[0]]
        if name in _OF_INTEGERS:
            type = self._type("TypeInt", 32, 0)
            type = self._type(kind, type, shape[1]) if kind == "TypeVector" else type
        return len(operands) - 1, type

    def _chain(self, name: str, type: int, id: int, held: int, base: int, *indexes: int) -> None:
        base = self._pointing_to(base, held)
        for index in indexes["Ptr" in name :]:
            kind, parts = self._types[held]
            held = parts[self._module.numbers[index] if kind == "TypeStruct" else 0]
        typed = self._type("TypePointer", self._types[type][1][0], held)
        self._compute("Bitcast", type, id, self._compute(name, typed, 0, base, *indexes))

    def _type_of_parameter(self, type: int, id: int) -> int:
        held = self._by_value.get(id)
        return self._type("TypePointer", self._types[type][1][0], held) if held else type

    def _pointing_to(self, pointer: int, pointee: int) -> int:
        storage, _ = self._types[self._type_of[pointer]][1]
        return self._cast(pointer, self._type("TypePointer", storage, pointee))

    def _cast(self, value: int, type: int) -> int:
        is_alike = self._types[self._type_of[value]] == self._types[type]
        return value if is_alike else self._compute("Bitcast", type, 0, value)

    def _is_untyped(self, id: int) -> bool:
        return self._type_of.get(id) in self._untyped

    def _scalar(self, type: int) -> int:
        kind, parts = self._types[type]
        return parts[0] if kind == "TypeVector" else type

    def _type(self, name: str, *operands: int, id: int = 0, opcode: int = 0) -> int:
        """Declares it, unless no `id` is given and there is one like it."""
        if not id and (name, *operands) in self._ids:
            return self._ids[name, *operands]
        id = id or self._later_integer(name, operands) or self._new_id()
        self._types[id] = name, operands
        self._ids.setdefault((name, *operands), id)
        self._declared.append(Instruction(opcode or OPCODES[name], [id, *operands]))
        return id

    def _later_integer(self, name: str, operands: Sequence[int]) -> int:
        """The module may declare that type further on, and must not have it twice."""
        later = self._module.binary.declarations() if name == "TypeInt" else ()
        alike = (each for op, each in later if op == OPCODES[name] and (*each[1:],) == operands)
        return next(alike, [0])[0]

    def _compute(self, name: str, type: int, id: int, *inputs: int) -> int:
        id = id or self._new_id()
        self._add(Instruction(OPCODES[name], [type, id, *inputs]))
        return id

    def _add(self, each: Instruction) -> None:
        self._code.append(each)
        if len(each.operands) > 1 and each.operands[0] in self._types:
            self._type_of[each.operands[1]] = each.operands[0]

    def _new_id(self) -> int:
        self._bound += 1
        return self._bound - 1
