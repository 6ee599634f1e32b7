"""The builder: an instrumented kernel's declarations, which are its module's and the probes'."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from urtrace.kernels.line_numbers import LineNumbers
from urtrace.kernels.probes import Probe
from urtrace.kernels.reasons import NotInstrumented, Reason
from urtrace.kernels.spirv.binary import Instruction, encoded, text_of, words_of
from urtrace.kernels.spirv.kinds import TYPES
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import ENUMERANTS, OPCODES, name_of
from urtrace.kernels.types import OPAQUE

_MAX_BOUND = 1 << 22
_OPENCL_C_2 = (3, 200_000)  # a source's language and version. The later languages are C++.
_HAS_SUBGROUP_SIZES = 0x10100  # the first version of SPIR-V that has them
_HEAD = ("Capability", "Extension", "ExtInstImport", "MemoryModel")
_MODES = ("ExecutionMode", "ExecutionModeId")
_ANNOTATIONS = ("Decorate", "MemberDecorate")  # how the names of those instructions begin
# fmt: off
_DROPPED = {
    "EntryPoint", "SourceContinued", "SourceExtension", "Name", "MemberName", "String",
    "Line", "NoLine", "ModuleProcessed", "ExtInst", "ExtInstWithForwardRefsKHR",
    "AliasDomainDeclINTEL", "AliasScopeDeclINTEL", "AliasScopeListDeclINTEL",
}
# fmt: on
_REFUSED = {
    "ConstantFunctionPointerINTEL": Reason.FUNCTION_POINTER,
    "DecorationGroup": Reason.UNSUPPORTED_CODE,
    "TypeUntypedPointerKHR": Reason.UNSUPPORTED_CODE,
}


def instruction(name: str, *operands: int) -> Instruction:
    return Instruction(OPCODES[name], operands)


class Builder:
    def __init__(
        self,
        module: SpirvModule,
        functions: Sequence[int],
        constants: Mapping[int, bytes],
        probes_copy: bool = True,
    ) -> None:
        """`functions` are the kernel's, and `constants` are the values of specialization constants.
        With `probes_copy`, probes make the group copies in place of the driver."""
        self.module, self._functions, self._probes_copy = module, functions, probes_copy
        self.thunks: dict[Probe, int] = defaultdict(self.new_id)  # the function that calls each
        self.lines = LineNumbers()
        self.decorations: dict[int, list[Instruction]] = defaultdict(list)  # by target
        self.modes: list[Instruction] = []
        self.type_names: dict[int, str] = {}
        self.built_ins: dict[str, int] = {}  # the variables
        self.used_built_ins: dict[int, None] = {}  # by the probes
        self.own_variables: dict[int, None] = {}
        self.needs_subgroup_size = False  # the kernel's results may depend on it
        self._bound = module.binary.bound
        self._head: dict[str, list[Instruction]] = {name: [] for name in _HEAD}
        self._sources: list[Instruction] = []
        self._derived = {id for id, (name, _) in module.declared.items() if name.startswith("Spec")}
        self._pointees: dict[int, int] = {}  # by the type of a pointer
        self._declared: list[Instruction] = []
        self._ids: dict[tuple[object, ...], int] = {}  # of types and numbers, by what they are
        if self._bound > _MAX_BOUND:
            raise NotInstrumented(Reason.TOO_LARGE)
        for each in module.binary.declarations():
            self._take(name_of("Op", each.opcode), each, constants)
        if name_of("AddressingModel", self._head["MemoryModel"][0].operands[0]) != "Physical64":
            raise ValueError("its pointers are not of 64 bits")
        for capability in ("Linkage", "Int64"):
            self.require(capability)
        self.word, self.bool = self.type("TypeInt", 64, 0), self.type("TypeBool")

    def new_id(self) -> int:
        self._bound += 1
        return self._bound - 1

    def require(self, capability: str) -> None:
        self._add_to_head("Capability", [ENUMERANTS["Capability"][capability]])

    def type(self, name: str, *operands: int) -> int:
        if (key := (name, *operands)) not in self._ids:
            self._ids[key] = self.new_id()
            self._declared.append(instruction(name, self._ids[key], *operands))
        return self._ids[key]

    def pointer_to(self, type: int, storage: str = "Function") -> int:
        return self.type("TypePointer", ENUMERANTS["StorageClass"][storage], type)

    def number(self, value: int) -> int:
        if (key := ("Constant", value)) not in self._ids:
            self._ids[key] = id = self.new_id()
            high, low = divmod(value % (1 << 64), 1 << 32)
            self._declared.append(instruction("Constant", self.word, id, low, high))
        return self._ids[key]

    def small_number(self, value: int) -> int:
        return self._constant("Constant", self.type("TypeInt", 32, 0), value)

    def null(self, type: int) -> int:
        return self._constant("ConstantNull", type)

    def own_array(self, element: int, length: int) -> int:
        """A program-scope variable of zeros, which is the same for the same operands."""
        type, storage = self.type("TypeArray", element, self.number(length)), "CrossWorkgroup"
        given = ENUMERANTS["StorageClass"][storage], self.null(type)
        id = self._constant("Variable", self.pointer_to(type, storage), *given)
        self.own_variables[id] = None
        return id

    def as_generic(self, type: int) -> int | None:
        """For a pointer to local or private memory, in a module that has generic pointers."""
        generic = [ENUMERANTS["Capability"]["GenericPointer"]]
        has_them = any(list(each.operands) == generic for each in self._head["Capability"])
        is_cast = self.module.types[type].storage in ("local", "private") and has_them
        return self.pointer_to(self._pointees[type], "Generic") if is_cast else None

    def name(self, variable: int) -> int:
        """The number for a variable's name, or 0."""
        name = self.module.variable_names.of_variable(variable, self._functions)
        return self.lines.of(name)

    def built_in(self, name: str, type: int) -> int:
        if name not in self.built_ins:
            self.built_ins[name] = id = self.new_id()
            storage, numbers = ENUMERANTS["StorageClass"]["Input"], ENUMERANTS["Decoration"]
            variable = instruction("Variable", self.pointer_to(type, "Input"), id, storage)
            self._declared.append(variable)
            symbol = words_of(f"__spirv_BuiltIn{name}".encode())
            linkage = *symbol, ENUMERANTS["LinkageType"]["Import"]
            self.decorations[id] = [
                instruction("Decorate", id, numbers["LinkageAttributes"], *linkage),
                instruction("Decorate", id, numbers["Constant"]),
                instruction("Decorate", id, numbers["BuiltIn"], ENUMERANTS["BuiltIn"][name]),
            ]
        self.used_built_ins[self.built_ins[name]] = None
        return self.built_ins[name]

    def by_value(self, parameter: int) -> None:
        kind = ENUMERANTS["Decoration"]["FuncParamAttr"]
        by_value = ENUMERANTS["FunctionParameterAttribute"]["ByVal"]
        self.decorations[parameter] = [instruction("Decorate", parameter, kind, by_value)]

    def decoration(self, id: int, name: str) -> Sequence[int] | None:
        """Its operands, or None if the id does not have it."""
        wanted = OPCODES["Decorate"], ENUMERANTS["Decoration"][name]
        found = self.decorations.get(id, ())
        return next((given[2:] for opcode, given in found if (opcode, given[1]) == wanted), None)

    @property
    def allows_short_groups(self) -> bool:
        """In OpenCL C before 2.0 all groups have one size, and only that size can be asked."""
        return any(tuple(each.operands) >= _OPENCL_C_2 for each in self._sources)

    def finish(
        self, entry: Sequence[Instruction], code: Sequence[Instruction], ids: Iterable[int]
    ) -> bytes:
        """`entry` is the entry point with its modes, and `ids` are those that `code` defines."""
        if self.thunks:
            self.require("FunctionPointersINTEL")
            self._add_to_head("Extension", words_of(b"SPV_INTEL_function_pointers"))
        kept = {*ids, *self.type_names, *self.module.declared, *self.used_built_ins}
        decorations = (found for id, found in self.decorations.items() if id in kept)
        head = chain(*self._head.values())
        whole = [*head, *entry, *self._sources, *chain(*decorations), *self._declared, *code]
        return encoded(max(self.module.binary.version, _HAS_SUBGROUP_SIZES), self._bound, whole)

    def _constant(self, name: str, type: int, *operands: int) -> int:
        if (key := (name, type, *operands, None)) not in self._ids:
            self._ids[key] = self.new_id()
            self._declared.append(instruction(name, type, self._ids[key], *operands))
        return self._ids[key]

    def _add_to_head(self, name: str, operands: Sequence[int]) -> None:
        if all(list(each.operands) != operands for each in self._head[name]):
            self._head[name].append(instruction(name, *operands))

    def _take(self, name: str, each: Instruction, constants: Mapping[int, bytes]) -> None:
        opcode, operands = each
        if name in _REFUSED:
            raise NotInstrumented(_REFUSED[name])
        if name in _DROPPED or (name == "ExtInstImport" and b"DebugInfo" in text_of(operands[1:])):
            return
        if name in _HEAD:
            self._head[name].append(each)
        elif name == "Source":  # the driver picks its built-in functions by the language
            self._sources.append(instruction(name, *operands[:2]))
        elif name in _MODES:
            self.modes.append(each)
        elif name.startswith(_ANNOTATIONS):
            self._annotate(name, each)
        elif (
            name == "TypeEvent"
            and self._probes_copy
            and b"ocl_event" not in b"".join(self.module.imports.values())
        ):
            # The probes make the events, and Intel's vectorizer may crash on values of this type.
            storage = ENUMERANTS["StorageClass"]["CrossWorkgroup"]
            pointer = operands[0], storage, self.type("TypeOpaque", *words_of(b"event"))
            self._take("TypePointer", instruction("TypePointer", *pointer), constants)
        elif opcode in TYPES:
            self.type_names[operands[0]] = name
            self._ids.setdefault((name, *operands[1:]), operands[0])
            self._declared.append(each)
            if name == "TypePointer":
                self._pointees[operands[0]] = operands[2]
        elif name == "SpecConstantOp" and operands[2] == OPCODES["PtrCastToGeneric"]:
            self._cast_to_generic(*operands[:4])
        elif name == "Undef" and self.module.types.get(operands[0], OPAQUE).is_laid_out:
            self._declared.append(instruction("ConstantNull", *operands))  # the same in each run
        elif name == "ConstantComposite" and not self._derived.isdisjoint(operands[2:]):
            self._derived.add(operands[1])  # compilers call it a plain constant, which is not valid
            self._declared.append(instruction("SpecConstantComposite", *operands))
        else:
            spec_id = self.module.spec_ids.get(operands[1]) if name.startswith("Spec") else None
            given = None if spec_id is None else constants.get(spec_id)
            self._declared.append(each if given is None else specialized(name, operands, given))

    def _cast_to_generic(self, type: int, id: int, cast: int, pointer: int) -> None:
        """Compilers also change a constant's pointee type in such a cast, which is not valid."""
        pointee = self._pointees[self.module.declared[pointer][1][0]]
        if pointee != self._pointees[type]:
            alike, between = self.pointer_to(pointee, "Generic"), self.new_id()
            self._declared.append(instruction("SpecConstantOp", alike, between, cast, pointer))
            cast, pointer = OPCODES["Bitcast"], between
        self._declared.append(instruction("SpecConstantOp", type, id, cast, pointer))

    def _annotate(self, name: str, each: Instruction) -> None:
        target, number, *values = each.operands
        decoration = name_of("Decoration", number) if name.startswith("Decorate") else ""
        if decoration == "BuiltIn":
            self.built_ins[name_of("BuiltIn", values[0])] = target
        if not _is_untrue(decoration, values):
            self.decorations[target].append(each)


def _is_untrue(decoration: str, values: Sequence[int]) -> bool:
    """Whether the decoration is an export, or a promise about pointers that probes break."""
    if decoration == "FuncParamAttr":
        return not name_of("FunctionParameterAttribute", values[0])
    if decoration == "LinkageAttributes":
        return name_of("LinkageType", values[-1]) != "Import"
    return decoration in ("Restrict", "AliasScopeINTEL", "NoAliasINTEL")


def specialized(name: str, operands: Sequence[int], given: bytes) -> Instruction:
    if not given:
        raise NotInstrumented(Reason.UNKNOWN_CONSTANTS)
    if name != "SpecConstant":
        return instruction("SpecConstantTrue" if any(given) else "SpecConstantFalse", *operands)
    count = len(operands) - 2
    return instruction(name, *operands[:2], *words_of(given + bytes(4 * count))[:count])
