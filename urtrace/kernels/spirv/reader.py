"""The SPIR-V reader: translates instructions into the kernel IR."""

from collections.abc import Iterable, Iterator

from urtrace.kernels import ir
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.binary import Instruction, Operands
from urtrace.kernels.spirv.declarations import SpirvDeclarations
from urtrace.kernels.spirv.lines import Cursor
from urtrace.kernels.spirv.names import OPCODES, name_of
from urtrace.kernels.types import BOOL, OPAQUE, WORD, Form, IrType

Code = Iterator[ir.Operation]
_LOCATED = {ir.Load, ir.Store, ir.CopyMemory, ir.Touch, ir.FunctionCall}


class Reader:
    """Reads one function, and remembers the types of its ids."""

    def __init__(self, module: SpirvDeclarations) -> None:
        self._module = module
        self._types: dict[int, IrType] = {}
        self._cursor = Cursor(module.debug)

    def function(self, instructions: Iterable[Instruction]) -> ir.IrFunction:
        module, function = self._module, ir.IrFunction([], [])
        for opcode, operands in instructions:
            name = name_of("Op", opcode)
            if self._cursor.takes(name, operands):
                pass
            elif name == "Label":
                function.blocks.append(ir.Block(operands[0]))
            elif name == "FunctionParameter":
                id, type = self._define(operands)
                function.parameters.append(ir.IrParameter(id, type, id in module.by_value))
            elif function.blocks and (name != "ExtInst" or operands[2] == module.opencl_set):
                try:
                    self._add(function.blocks[-1], name, opcode, operands)
                except LookupError:
                    function.blocks[-1].code.append(ir.Malformed(0, OPAQUE))
        return function

    def operations(self, name: str, operands: Operands, opcode: int = 0) -> list[ir.Operation]:
        id, type = self._define(operands)
        code = list(self._translate(name, opcode or OPCODES.get(name, 0), operands, id, type))
        is_defined = not id or (code and code[-1].result == id)
        return code if is_defined else [*code, ir.Operation(id, type)]

    def _define(self, operands: Operands) -> tuple[int, IrType]:
        if len(operands) < 2 or operands[0] not in self._module.types:
            return 0, OPAQUE
        type = self._types[operands[1]] = self._module.types[operands[0]]
        return operands[1], type

    def _type(self, id: int) -> IrType:
        if id in self._types or id not in self._module.declared:
            return self._types.get(id, OPAQUE)
        return self._module.types.get(self._module.declared[id][1][0], OPAQUE)

    def _pointee(self, id: int) -> IrType:
        return self._type(id).element or OPAQUE

    def _own(self, operands: Operands) -> list[int]:
        """The operands that may be ids of this function. Some may really be literals."""
        return [id for id in operands if id in self._types]

    def _add(self, block: ir.Block, name: str, opcode: int, operands: Operands) -> None:
        if name == "Branch":
            block.branches = [(None, operands[0])]
        elif name == "BranchConditional":
            block.branches = [(operands[0], operands[1]), (None, operands[2])]
        elif name == "Switch":
            ids, literal = self._module.new_ids, self._module.literal
            low, step = next(ids), 3 if self._type(operands[0]).size > 4 else 2
            block.code.append(ir.Arithmetic(low, WORD, "u&", operands[0], literal(0xFFFFFFFF), 64))
            for value, label in zip(operands[2::step], operands[1 + step :: step], strict=True):
                test = next(ids)
                block.code.append(ir.Arithmetic(test, BOOL, "==", low, literal(value), 64))
                block.branches.append((test, label))
            block.branches.append((None, operands[1]))
        else:
            code = self.operations(name, operands, opcode)
            if self._module.debug.may_have_lines and any(type(each) in _LOCATED for each in code):
                block.code.append(ir.Locate(0, OPAQUE, self._cursor.lines))
            block.code += code

    def _translate(self, name: str, opcode: int, given: Operands, id: int, type: IrType) -> Code:
        literal = self._module.literal
        match name:
            case "Load":
                yield ir.Load(id, type, given[2])
            case "Store":
                yield ir.Store(0, self._type(given[1]), given[0], given[1])
            case _ if name in kinds.IDENTITIES:
                old = self._type(given[2])
                is_alike = (old.is_composite, old.count) == (type.is_composite, type.count)
                yield ir.Copy(id, type, given[2]) if is_alike else ir.Lose(id, type, given[2:3])
            case _ if "AccessChain" in name:
                yield self._chain(name, given[2:], id, type)
            case _ if name in kinds.ARITHMETIC:
                size = self._type(given[2]).size or self._type(given[3]).size or type.size
                yield ir.Arithmetic(id, type, kinds.ARITHMETIC[name], given[2], given[3], 8 * size)
            case _ if name in kinds.WITH_A_CONSTANT:
                operator, number = kinds.WITH_A_CONSTANT[name]
                yield ir.Arithmetic(id, type, operator, given[2], literal(number), 8 * type.size)
            case "Phi":
                sources = list(zip(given[2::2], given[3::2], strict=True))
                yield ir.Phi(given[1], type, sources)
            case "FunctionCall":
                yield ir.FunctionCall(given[1], type, given[2], given[3:])
            case "Return" | "ReturnValue":
                yield ir.Return(0, OPAQUE, given[0] if name == "ReturnValue" else None)
            case "CopyMemory" | "CopyMemorySized":
                size = literal(self._pointee(given[0]).size) if name == "CopyMemory" else given[2]
                yield ir.CopyMemory(0, OPAQUE, given[0], given[1], size)
            case "Variable" | "UntypedVariableKHR":
                yield ir.Local(id, type)
            case "UConvert" | "SConvert":
                bits = 8 * min(self._type(given[2]).size or 8, type.size or 8)
                yield ir.Convert(id, type, given[2], bits if name == "UConvert" else None)
            case "Select":
                yield ir.Select(id, type, given[2], given[3], given[4])
            case "ExtInst":
                yield from self._opencl(name_of("OpenCL", given[3]), given[4:], id, type)
            case _ if name in kinds.EXCHANGES:
                yield ir.Exchange(id, type, [given[at] for at in kinds.EXCHANGES[name]])
            case _ if name.startswith(("Composite", "VectorExtract")):
                yield from self._composite(name, given[2:], id, type)
            case _:
                yield from self._other(name, opcode, given, type)

    def _other(self, name: str, opcode: int, given: Operands, type: IrType) -> Code:
        if name.startswith("Atomic"):
            at = 0 if name in ("AtomicStore", "AtomicFlagClear") else 2
            size, writes = self._pointee(given[at]).size, name != "AtomicLoad"
            is_update = writes and at > 0
            yield ir.Touch(0, OPAQUE, given[at], size, writes, is_atomic=True, is_update=is_update)
            yield ir.Order(0, OPAQUE, given[at + 1], given[at + 2])
            yield ir.Lose(0, OPAQUE, self._own(given[at + 1 :]), is_stored=True)
        elif name in ("MemoryBarrier", "ControlBarrier"):
            yield ir.Order(0, OPAQUE, given[-2], given[-1])
        elif name in kinds.TRANSFERS:
            step = (self._module.literal(1), None) if name in kinds.UNPLACED else None
            for writes, place in zip((False, True), kinds.TRANSFERS[name], strict=True):
                if place is not None:
                    yield ir.Touch(0, OPAQUE, given[place], 1, writes, False, True, step)
        elif name in kinds.HARMLESS:
            pass
        elif opcode >= kinds.FIRST_EXTENSION or name in kinds.ESCAPES:
            yield ir.Escape(0, OPAQUE, self._own(given))
        elif type.leaves and type.form is not Form.FLOAT:
            yield ir.Lose(0, OPAQUE, self._own(given[2:]))

    def _chain(self, name: str, given: Operands, id: int, type: IrType) -> ir.Offset:
        is_untyped = name.startswith("Untyped")
        base, *indexes = given[is_untyped:]
        part = self._module.types[given[0]] if is_untyped else self._pointee(base)
        steps = [(indexes.pop(0), part.size or None)] if "PtrAccess" in name and indexes else []
        for index in indexes:
            if part.form is Form.STRUCT and index in self._module.numbers:
                offset, part = part.part(self._module.numbers[index])
                steps.append((self._module.literal(offset), 1))
            else:
                part = part.element or OPAQUE
                steps.append((index, part.size or None))
        return ir.Offset(id, type, base, steps)

    def _composite(self, name: str, given: Operands, id: int, type: IrType) -> Code:
        literal = self._module.literal
        if name == "VectorExtractDynamic":
            offset = next(self._module.new_ids)
            yield ir.Arithmetic(offset, WORD, "*", given[1], literal(type.size), 64)
            yield ir.Extract(id, type, given[0], offset)
        elif name == "CompositeExtract" and (whole := self._type(given[0])).is_composite:
            yield ir.Extract(id, type, given[0], literal(whole.offset_of(given[1:])))
        elif name == "CompositeConstruct" and type.is_composite:
            parts = [(type.part(n)[0], part) for n, part in enumerate(given)]
            yield ir.Insert(id, type, None, parts)
        elif name == "CompositeInsert" and type.is_composite:
            yield ir.Insert(id, type, given[1], [(type.offset_of(given[2:]), given[0])])

    def _opencl(self, name: str, given: Operands, id: int, type: IrType) -> Code:
        if type.size >= 8 and type.leaves and not name.startswith("vload"):
            yield ir.Lose(0, OPAQUE, self._own(given))
        if name in kinds.EXTREMES:
            yield ir.Arithmetic(id, type, kinds.EXTREMES[name], given[0], given[1], 8 * type.size)
        elif name in kinds.SECOND_RESULTS:
            yield ir.Store(0, self._pointee(given[-1]), given[-1], next(self._module.new_ids))
        elif name.startswith(("vload", "vstore")):
            writes = name.startswith("vstore")
            index, pointer = given[writes], given[writes + 1]
            count = (self._type(given[0]) if writes else type).count or 1
            element = self._pointee(pointer).size
            stride = element * (4 if count == 3 and "a_half" in name else count)
            step = index, stride or None
            yield ir.Touch(0, OPAQUE, pointer, element * count, writes, step=step)
