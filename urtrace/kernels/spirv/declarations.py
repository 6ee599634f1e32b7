"""Declarations: a SPIR-V module's types, constants, variables and entry points."""

import itertools
from collections.abc import Iterable
from functools import cached_property

from urtrace.kernels import ir, types
from urtrace.kernels.spirv.binary import Binary, Operands, bytes_of, text_of
from urtrace.kernels.spirv.kinds import TYPES
from urtrace.kernels.spirv.lines import DebugInfo
from urtrace.kernels.spirv.names import OPCODES, name_of
from urtrace.kernels.types import OPAQUE, Form, IrType, Storage

VALUES = ("Undef", "Constant", "SpecConstant", "Variable", "UntypedVariableKHR")  # as prefixes
_GLOBAL = ("UniformConstant", "CrossWorkgroup", "Generic", "DeviceOnlyINTEL", "HostOnlyINTEL")
_STORAGE: dict[str, Storage] = {"Workgroup": "local", "Function": "private"}
_HOST_ACCESS = (6147, 6188)  # the decoration's number in its first extension, and in its second
_GROUP_CAPABILITIES = {18, 61, 5568}  # Groups, GroupNonUniform and SubgroupShuffleINTEL
_SAME_AS = {"EnqueuedWorkgroupSize": "WorkgroupSize", "SubgroupMaxSize": "SubgroupSize"}


class SpirvDeclarations:
    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.types: dict[int, IrType] = {}
        self.numbers: dict[int, int] = {}  # the constants, with the defaults of specialized ones
        self.declared: dict[int, tuple[str, Operands]] = {}  # every constant and variable
        self.by_value: set[int] = set()
        self.imports: dict[int, bytes] = {}
        self.exports: dict[bytes, int] = {}
        self.host_names: dict[int, bytes] = {}  # by which the host reads and writes a variable
        self.read_only: set[int] = set()
        self.has_sub_groups = False
        self.opencl_set = 0  # the id under which OpenCL's extended instructions are imported
        self.new_ids = itertools.count(-1, -1)  # which the binary cannot have
        self._literals: dict[int, int] = {}
        self.spec_ids: dict[int, int] = {}
        self.built_ins: dict[int, ir.BuiltIn] = {}
        self.entry_points: dict[bytes, int] = {}
        self._subgroup_sizes: dict[int, int] = {}
        self._group_sizes: dict[int, Operands] = {}
        self._packed: set[int] = set()
        self._languages: set[str] = set()
        self.global_pointers: set[int] = set()  # the types that can point only to global memory
        self.type_ids: set[int] = set()  # `types` lacks those that the analysis has no use for
        for opcode, operands in binary.declarations():
            if opcode in TYPES:
                self.type_ids.add(operands[0])
            if (name := name_of("Op", opcode)) not in ("", "ExtInst"):
                self._declare(name, operands)

    @cached_property
    def debug(self) -> DebugInfo:
        return DebugInfo(self.binary.declarations(), self.numbers)

    @cached_property
    def names(self) -> dict[int, bytes]:
        """Of the functions and the module's variables, as far as the compiler has kept them."""
        named = (given for opcode, given in self.binary.declarations() if opcode == OPCODES["Name"])
        is_kept = self.binary.functions.keys() | self.declared.keys()
        return {given[0]: text_of(given[1:]) for given in named if given[0] in is_kept}

    @property
    def is_sycl(self) -> bool:
        """SYCL leaves a few things undefined that OpenCL C allows. DPC++ calls it OpenCL C++."""
        return bool(self._languages) and self._languages <= {"OpenCL_CPP", "SYCL"}

    def storage_of(self, variable: int) -> str:
        return name_of("StorageClass", self.declared[variable][1][2])

    def is_program_scope(self, id: int) -> bool:
        """Whether it is a variable that keeps what a kernel stores in it, for later launches."""
        if self.declared.get(id, ("",))[0] != "Variable" or id in self.built_ins:
            return False
        return self.storage_of(id) == "CrossWorkgroup" and id not in self.read_only

    def variables_in(self, ids: Iterable[int]) -> list[int]:
        """The module's variables among these ids, and those that their constants point to."""
        declared = self.declared
        seen = {id for id in ids if id in declared}
        waiting = list(seen)
        while waiting:
            name, operands = declared[waiting.pop()]
            has_literal = name in ("Variable", "SpecConstantOp")
            parts = operands[3:] if has_literal else operands[2:] if "Composite" in name else ()
            waiting += (new := {id for id in parts if id in declared} - seen)
            seen |= new
        return sorted(id for id in seen if declared[id][0] == "Variable")

    def entry_point(self, name: bytes) -> ir.EntryPoint | None:
        if (id := self.entry_points.get(name)) is None:
            return None
        return ir.EntryPoint(id, self._subgroup_sizes.get(id), self._group_sizes.get(id, ()))

    def literal(self, number: int) -> int:
        """An id that has this value."""
        if number not in self._literals:
            self._literals[number] = id = next(self.new_ids)
            self.numbers[id] = number
        return self._literals[number]

    def _declare(self, name: str, operands: Operands) -> None:
        if name.startswith(VALUES):
            self.declared[operands[1]] = name, operands
            type = self.types.get(operands[0], OPAQUE)
            if type.form not in (Form.INTEGER, Form.FLOAT):
                return
            if name in ("Constant", "SpecConstant"):
                data = bytes_of(operands[2:])[: type.size]
                self.numbers[operands[1]] = int.from_bytes(data, "little", signed=True)
            elif name.endswith(("True", "False", "Null")):
                self.numbers[operands[1]] = int(name.endswith("True"))
        elif name == "ExtInstImport" and text_of(operands[1:]) == b"OpenCL.std":
            self.opencl_set = operands[0]
        elif name == "Source":
            self._languages.add(name_of("SourceLanguage", operands[0]))
        elif name == "Capability":
            self.has_sub_groups |= operands[0] in _GROUP_CAPABILITIES
        elif name == "EntryPoint":
            self.entry_points[text_of(operands[2:])] = operands[1]
        elif name in ("ExecutionMode", "ExecutionModeId"):
            self._set_mode(operands[0], name_of("ExecutionMode", operands[1]), operands[2:])
        elif name == "Decorate" and operands[1] in _HOST_ACCESS:
            self.host_names[operands[0]] = text_of(operands[3:])
        elif name == "Decorate":
            self._decorate(operands[0], name_of("Decoration", operands[1]), operands[2:])
        elif name == "GroupDecorate":
            for decorated in (self._packed, self.by_value, self.read_only):
                decorated.update(operands[1:] if operands[0] in decorated else ())
        elif declared := self._type(name, operands):
            self.types[operands[0]] = declared

    def _set_mode(self, function: int, mode: str, values: Operands) -> None:
        if mode == "SubgroupSize":
            self._subgroup_sizes[function] = values[0]
        elif mode == "LocalSize":
            self._group_sizes[function] = list(map(self.literal, values))
        elif mode == "LocalSizeId":
            self._group_sizes[function] = values

    def _decorate(self, target: int, decoration: str, values: Operands) -> None:
        match decoration:
            case "CPacked":
                self._packed.add(target)
            case "Constant":
                self.read_only.add(target)
            case "SpecId":
                self.spec_ids[target] = values[0]
            case "BuiltIn":
                name = name_of("BuiltIn", values[0])
                self.has_sub_groups |= "Subgroup" in name
                self.built_ins[target] = _SAME_AS.get(name, name)
            case "FuncParamAttr" if name_of("FunctionParameterAttribute", values[0]) == "ByVal":
                self.by_value.add(target)
            case "LinkageAttributes" if name_of("LinkageType", values[-1]) == "Import":
                self.imports[target] = text_of(values)
            case "LinkageAttributes":
                self.exports[text_of(values)] = target

    def _type(self, name: str, operands: Operands) -> IrType | None:
        def named(position: int) -> IrType:
            return self.types.get(operands[position], OPAQUE)

        match name:
            case "TypeBool":
                return types.BOOL
            case "TypeInt" | "TypeFloat":
                return types.scalar(Form.INTEGER if name == "TypeInt" else Form.FLOAT, operands[1])
            case "TypeVector":
                return types.vector(named(1), operands[2])
            case "TypeImage":
                access = [name_of("AccessQualifier", each) for each in operands[8:]]
                return IrType(Form.IMAGE, is_written="WriteOnly" in access)
            case "TypeSampler":
                return IrType(Form.SAMPLER)
            case "TypeArray":
                count = 0 if operands[2] in self.spec_ids else self.numbers.get(operands[2], 0)
                return types.array(named(1), max(count, 0))
            case "TypeStruct":
                parts = [named(position) for position in range(1, len(operands))]
                return types.struct(parts, operands[0] in self._packed)
            case "TypePointer" | "TypeForwardPointer" | "TypeUntypedPointerKHR":
                where = name_of("StorageClass", operands[1])
                storage = "global" if where in _GLOBAL else _STORAGE.get(where, "other")
                if storage == "global" and where != "Generic":
                    self.global_pointers.add(operands[0])
                pointee = named(2) if name == "TypePointer" else OPAQUE
                return types.pointer(pointee, storage, where == "UniformConstant")
        return None
