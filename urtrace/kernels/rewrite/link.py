"""Linking: makes one module of a kernel and all that it needs from its program's modules.

Each program-scope variable becomes a constant address on the way. A kernel that needs none of this
is not linked, since that takes time, and must understand every instruction.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain, count

from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import ProgramVariable
from urtrace.kernels.rewrite.builder import instruction, specialized
from urtrace.kernels.rewrite.excerpt import Excerpt
from urtrace.kernels.rewrite.variables import variable_of
from urtrace.kernels.spirv.binary import Binary, Instruction, encoded, words_of
from urtrace.kernels.spirv.declarations import VALUES
from urtrace.kernels.spirv.kinds import TYPES
from urtrace.kernels.spirv.lines import Cursor, ListedLines
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import ENUMERANTS, OPCODES, name_of
from urtrace.kernels.spirv.operands import renumbered
from urtrace.kernels.types import OPAQUE, Form

SpirvModules = Mapping[SpirvModule, Mapping[int, bytes]]  # each with its specialization constants
# SYCL's modules define this function, and a driver that supports `assert` replaces it by its name.
ASSERT_FAILED = b"__devicelib_assert_fail"
_CONTINUATIONS = range(6090, 6093)  # of a type or a constant with over 65,000 parts
_DECORATIONS = ENUMERANTS["Decoration"]


def needs_link(module: SpirvModule, excerpt: Excerpt, modules: SpirvModules) -> bool:
    symbols = {module.imports.get(id) for id in (*excerpt.functions, *excerpt.variables)}
    return (
        any(map(module.is_program_scope, excerpt.variables))
        or any(module.names.get(id) == ASSERT_FAILED for id in excerpt.functions)
        or any(not symbols.isdisjoint(other.exports) for other in modules)
    )


class _Source:
    """One module's declarations, by the id that each is about."""

    def __init__(self, module: SpirvModule) -> None:
        self.head: list[Instruction] = []
        self.definitions: dict[int, Instruction] = {}
        self.decorations: dict[int, list[Instruction]] = defaultdict(list)
        self.modes: dict[int, list[Instruction]] = defaultdict(list)
        self.forward_pointers: set[int] = set()
        for each in module.binary.declarations():
            name, (opcode, operands) = name_of("Op", each.opcode), each
            if name in ("Capability", "Extension", "MemoryModel", "Source"):
                self.head.append(
                    Instruction(opcode, tuple(operands[: 2 if name == "Source" else None]))
                )
            elif name in ("Decorate", "MemberDecorate", "DecorateString"):
                self.decorations[operands[0]].append(each)
            elif name.startswith("ExecutionMode"):
                self.modes[operands[0]].append(each)
            elif name == "TypeForwardPointer":
                self.forward_pointers.add(operands[0])
            elif name == "GroupDecorate":
                for target in operands[1:]:
                    self.decorations[target] += self.decorations[operands[0]]
            elif opcode in TYPES or name == "ExtInstImport":
                self.definitions[operands[0]] = each
            elif opcode in _CONTINUATIONS:
                raise ValueError("a declaration is split over several instructions")
            elif name.startswith(VALUES) or (not name and operands[0] in module.type_ids):
                self.definitions[operands[1]] = each


class Linker:
    """It copies each function and declaration when it is first needed, under a new id."""

    def __init__(self, modules: SpirvModules, addresses: Sequence[int]) -> None:
        """`addresses` are those of `variables`, as far as they are known."""
        self.variables: list[ProgramVariable] = []
        self._modules, self._addresses = modules, chain(addresses, count(1))
        self._source, self._new_ids = cache(_Source), count(1)
        # What each symbol stands for: its first definition, or else the first import of it.
        self._symbols = {
            name: (each, id) for each in reversed([*modules]) for name, id in each.exports.items()
        }
        self._ids: dict[tuple[SpirvModule, int], int] = {}
        self._unique: dict[tuple[object, ...], int] = {}  # types and constants, by what they are
        self._waiting: list[tuple[SpirvModule, int]] = []  # functions whose code is to be copied
        self._lines: dict[Lines, int] = {(): 0}
        self._decorations: list[Instruction] = []
        self._declared: list[Instruction] = []
        self._imported: list[Instruction] = []
        self._defined: list[Instruction] = []

    def linked(self, module: SpirvModule, kernel: bytes) -> SpirvModule:
        entry = self._id(module, old := module.entry_points[kernel])
        head = [
            instruction(
                "EntryPoint", ENUMERANTS["ExecutionModel"]["Kernel"], entry, *words_of(kernel)
            )
        ]
        for opcode, (_, mode, *given) in self._source(module).modes[old]:
            has_ids = opcode == OPCODES["ExecutionModeId"]
            values = [self._id(module, each) for each in given] if has_ids else given
            head.append(Instruction(opcode, [entry, mode, *values]))
        while self._waiting:
            self._defined += self._code_of(*self._waiting.pop())
        used = dict.fromkeys([module, *(each for each, _ in self._ids)])
        head += dict.fromkeys(each for source in map(self._source, used) for each in source.head)
        head += self._variable_names()
        whole = [*head, *self._decorations, *self._declared, *self._imported, *self._defined]
        version = max(each.binary.version for each in used)
        result = SpirvModule(Binary(encoded(version, next(self._new_ids), whole)))
        result.debug = ListedLines(list(self._lines))
        return result

    def _variable_names(self) -> Iterator[Instruction]:
        """The linked module has no debug information, so `Name` instructions keep these."""
        for module in dict.fromkeys(each for each, _ in self._ids):
            ids = {id: new for (owner, id), new in self._ids.items() if owner is module}
            functions = [id for id in ids if id in module.binary.functions]
            bodies = chain(*(module.binary.functions[id] for id in functions))
            own = [given[1] for opcode, given in bodies if opcode == OPCODES["Variable"]]
            for id in (*own, *module.variables_in(ids)):
                if id in ids and (name := module.variable_names.of_variable(id, functions)):
                    yield instruction("Name", ids[id], *words_of(name.encode()))

    def _id(self, module: SpirvModule, id: int) -> int:
        if (module, id) not in self._ids:
            self._ids[module, id] = self._copy(module, id)
        return self._ids[module, id]

    def _copy(self, module: SpirvModule, id: int) -> int:
        definition = self._source(module).definitions.get(id)
        is_assert = id in module.binary.functions and module.names.get(id) == ASSERT_FAILED
        if symbol := module.imports.get(id) or _exported_variable(module, id):
            meant = self._symbols.setdefault(symbol, (module, id))
            if meant != (module, id):
                return (self._alias if definition else self._forwarder)(module, id, *meant)
        if definition and module.is_program_scope(id) and id not in module.imports:
            return self._relocate(module, id)
        if definition:
            return self._declare(module, id, definition)
        new = self._ids[module, id] = self._decorated(module, id)
        if is_assert or id in module.imports:
            self._import(module, id, symbol or ASSERT_FAILED)
        elif id in module.binary.functions:
            self._waiting.append((module, id))
        return new

    def _decorated(self, module: SpirvModule, id: int) -> int:
        """A new id, with the old one's decorations. Those for linking have served their purpose."""
        new = next(self._new_ids)
        for opcode, (_, kind, *values) in self._source(module).decorations.get(id, ()):
            is_spent = kind in (_DECORATIONS["SpecId"], _DECORATIONS["LinkageAttributes"])
            if opcode != OPCODES["Decorate"] or not is_spent:
                self._decorations.append(Instruction(opcode, [new, kind, *values]))
        return new

    def _declare(self, module: SpirvModule, id: int, old: Instruction) -> int:
        source, name = self._source(module), name_of("Op", old.opcode)
        if (given := self._modules[module].get(module.spec_ids.get(id, -1))) is not None:
            old = specialized(name, old.operands, given)
        new = 0
        if id in source.forward_pointers:  # what it points to refers back to it
            new = self._ids[module, id] = next(self._new_ids)
            self._declared.append(instruction("TypeForwardPointer", new, old.operands[1]))
        opcode, operands = renumbered(
            old, lambda each: 0 if each == id else self._id(module, each), 0
        )
        at = 0 if opcode in TYPES or name == "ExtInstImport" else 1
        if not new and not name.startswith(("Variable", "Spec")):
            layout = (tuple(each.operands[1:]) for each in source.decorations.get(id, ()))
            if (key := (opcode, *operands, *layout)) in self._unique:
                return self._unique[key]
            new = self._unique[key] = self._decorated(module, id)
        new = new or self._decorated(module, id)
        self._declared.append(Instruction(opcode, [*operands[:at], new, *operands[at + 1 :]]))
        if id in module.imports:
            self._decorate_as_import(new, module.imports[id])
        return new

    def _relocate(self, module: SpirvModule, id: int) -> int:
        """The variable's address, as a constant."""
        self.variables.append(variable_of(module, id, list(self._modules).index(module)))
        high, low = divmod(next(self._addresses), 1 << 32)
        if (word := self._unique.get(key := (OPCODES["TypeInt"], 0, 64, 0))) is None:
            word = self._unique[key] = next(self._new_ids)
            self._declared.append(instruction("TypeInt", word, 64, 0))
        self._declared.append(
            instruction("Constant", word, address := next(self._new_ids), low, high)
        )
        new = self._ids[module, id] = self._cast("ConvertUToPtr", self._type(module, id), address)
        for each in module.variables_in([id]):  # those that it points to at first
            self._id(module, each)
        return new

    def _alias(self, module: SpirvModule, id: int, owner: SpirvModule, variable: int) -> int:
        """Another module's variable. The two may give it different types, as an array's length."""
        type, new = self._type(module, id), self._id(owner, variable)
        return new if type == self._type(owner, variable) else self._cast("Bitcast", type, new)

    def _cast(self, name: str, type: int, value: int) -> int:
        new = next(self._new_ids)
        self._declared.append(instruction("SpecConstantOp", type, new, OPCODES[name], value))
        return new

    def _type(self, module: SpirvModule, variable: int) -> int:
        return self._id(module, module.declared[variable][1][0])

    def _forwarder(self, module: SpirvModule, id: int, owner: SpirvModule, function: int) -> int:
        """Another module's function. Where the two give its pointers different types, as compilers
        do, a small function casts them and calls it."""
        callee, own, its = (
            self._id(owner, function),
            _head_of(module, id),
            _head_of(owner, function),
        )
        if self._id(module, own[0].operands[3]) == self._id(owner, its[0].operands[3]):
            return callee
        new = self._ids[module, id] = self._decorated(module, id)
        code = [renumbered(each, partial(self._id, module), 0) for each in own]
        code.append(instruction("Label", next(self._new_ids)))

        def cast(value: int, *types: tuple[SpirvModule, int]) -> int:
            given, wanted = (self._id(*each) for each in types)
            if given == wanted:
                return value
            if any(where.types.get(type, OPAQUE).form is not Form.POINTER for where, type in types):
                raise ValueError("two modules disagree on a function's type")
            code.append(instruction("Bitcast", wanted, result := next(self._new_ids), value))
            return result

        arguments = [
            cast(self._id(module, mine[1]), (module, mine[0]), (owner, theirs[0]))
            for (_, mine), (_, theirs) in zip(own[1:], its[1:], strict=True)
        ]
        returned, result = (owner, its[0].operands[0]), next(self._new_ids)
        code.append(instruction("FunctionCall", self._id(*returned), result, callee, *arguments))
        result = cast(result, returned, (module, own[0].operands[0]))
        is_void = self._source(owner).definitions[returned[1]].opcode == OPCODES["TypeVoid"]
        code.append(instruction("Return") if is_void else instruction("ReturnValue", result))
        self._defined += [*code, instruction("FunctionEnd")]
        return new

    def _import(self, module: SpirvModule, id: int, symbol: bytes) -> None:
        """A function that the driver provides."""
        head = [renumbered(each, partial(self._id, module), 0) for each in _head_of(module, id)]
        self._imported += [*head, instruction("FunctionEnd")]
        self._decorate_as_import(self._ids[module, id], symbol)

    def _decorate_as_import(self, id: int, symbol: bytes) -> None:
        linkage = _DECORATIONS["LinkageAttributes"], *words_of(symbol)
        self._decorations.append(
            instruction("Decorate", id, *linkage, ENUMERANTS["LinkageType"]["Import"])
        )

    def _code_of(self, module: SpirvModule, function: int) -> list[Instruction]:
        """Before each instruction is a `Line` with the number of its source lines."""
        code, cursor, new_id = [], Cursor(module.debug), partial(self._id, module)
        body = list(module.binary.functions[function])
        is_wide = {given[1] for _, given in body if given[1:] and _is_wide(module, given[0])}
        is_wide |= {id for id, (_, given) in module.declared.items() if _is_wide(module, given[0])}
        for each in body:
            if not cursor.takes(name := name_of("Op", each.opcode), each.operands):
                if name not in ("Function", "FunctionEnd"):
                    number = self._lines.setdefault(cursor.lines, len(self._lines))
                    code.append(instruction("Line", 0, number, 0))
                case_words = 1 + (name == "Switch" and each.operands[0] in is_wide)
                code.append(renumbered(each, new_id, case_words))
        return code


def _is_wide(module: SpirvModule, type: int) -> bool:
    return module.types.get(type, OPAQUE).size == 8


def _exported_variable(module: SpirvModule, id: int) -> bytes | None:
    """Its symbol. Several modules may define one variable, as they do an inline one."""
    exports = module.exports.items() if id in module.declared else ()
    return next((name for name, each in exports if each == id), None)


def _head_of(module: SpirvModule, function: int) -> list[Instruction]:
    """Its first instruction, and those for its parameters."""
    wanted = OPCODES["Function"], OPCODES["FunctionParameter"]
    return [each for each in module.binary.functions[function] if each.opcode in wanted]
