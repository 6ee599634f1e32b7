"""Variable names: what the source calls a kernel's parameters and variables.

OpenCL C's are in `Name` instructions. SYCL's are only in the debug information, which still lists
the parameters that the optimiser has dropped.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from urtrace.files.paths import is_runtime_header
from urtrace.kernels.spirv.binary import Operands, text_of
from urtrace.kernels.spirv.declarations import SpirvDeclarations
from urtrace.kernels.spirv.names import DEBUG, OPCODES
from urtrace.kernels.types import GLOBAL_POINTER, OPAQUE, Form

_MAX_DEPTH = 32  # of types, and of functions that only call another
_ALIASES = {"DebugTypedef": 1, "DebugTypeQualifier": 0, "DebugTypeTemplate": 0}  # where the type is
_BINDINGS = DEBUG["DebugDeclare"], DEBUG["DebugValue"]
_LAMBDAS = ("_arg_KernelFunc", "_arg__sycl_functor")  # SYCL's names for all that a kernel captures
_COPY = "__generated_"
_OWN_NAME = re.compile(r"(?!WGLocalMem|_Z|retval$|tmp\d*$)([A-Za-z_]\w*)(?:\.addr|(?:\.i\d*)*)")


class VariableNames:
    """A name is empty where the module has none."""

    def __init__(self, module: SpirvDeclarations) -> None:
        self._module, self._debug = module, module.debug
        self._declared: dict[int, str] = {}  # by the debug information of the functions read so far
        self._read: set[int] = set()

    def of_variable(self, id: int, functions: Sequence[int]) -> str:
        """A private, local or constant variable that one of these functions uses."""
        for function in (each for each in functions if each not in self._read):
            self._read.add(function)
            for variable, value in self._bindings(function):
                name, _, source, *_ = self._debug.entity(variable)[1]
                if not is_runtime_header(self._debug.file(source)):
                    # SYCL's group-local memory is named only by a pointer to it.
                    for each in self._module.variables_in([value]) or [value]:
                        self._declared.setdefault(each, self._debug.text(name))
        named, declared = self._names.get(id, ""), self._declared.get(id, "")
        if id in self._module.declared:  # clang puts a kernel's name before that of its local array
            return _own_name(named.rpartition(".")[2]) or declared
        return declared.removeprefix("_arg_") or _own_name(named)

    def of_parameters(self, kernel: bytes) -> dict[tuple[int, int], str]:
        """By a parameter's index and an offset in it. Each pointer in a struct has its own name."""
        function = self._body_of(self._module.entry_points[kernel])
        parameters = self._parameters_of(function)
        names = {
            (at, 0): _own_name(self._names.get(id, "")) for at, (_, id) in enumerate(parameters)
        }
        for at, (name, type, *_) in self._described(kernel, function, parameters):
            own = self._debug.text(name)
            names[at, 0] = root = "" if own in _LAMBDAS else own
            real = self._real_type(type, own.removeprefix("_arg_"), kernel)
            for offset, path in self._pointers_in(real, _MAX_DEPTH):
                names[at, offset] = ".".join(filter(None, (root, *path)))
        return {slot: name.removeprefix("_arg_") for slot, name in names.items()}

    @cached_property
    def _names(self) -> dict[int, str]:
        every = self._module.binary.declarations()
        named = (given for opcode, given in every if opcode == OPCODES["Name"])
        return {given[0]: text_of(given[1:]).decode(errors="replace") for given in named}

    def _instructions(self, function: int, name: str) -> list[Operands]:
        body = self._module.binary.functions[function]
        return [given for opcode, given in body if opcode == OPCODES[name]]

    def _parameters_of(self, function: int) -> list[tuple[int, int]]:
        """The type and the id of each."""
        return [(e[0], e[1]) for e in self._instructions(function, "FunctionParameter")]

    def _body_of(self, function: int) -> int:
        """An entry point may only hand its parameters on to the real kernel."""
        own, calls = self._parameters_of(function), self._instructions(function, "FunctionCall")
        is_wrapper = len(calls) == 1 and list(calls[0][3:]) == [id for _, id in own]
        is_named = any(id in self._names for _, id in own) or any(self._bindings(function))
        return calls[0][2] if is_wrapper and not is_named else function

    def _bindings(self, function: int) -> Iterator[tuple[int, int]]:
        """Each variable of the debug information, with an id that holds it or is its value."""
        for given in self._instructions(function, "ExtInst") if self._debug.sets else ():
            is_binding = given[2] in self._debug.sets and given[3] in _BINDINGS
            if is_binding and self._debug.entity(given[4])[0] == "DebugLocalVariable":
                yield given[4], given[5]

    def _described(
        self, kernel: bytes, function: int, parameters: list[tuple[int, int]]
    ) -> Iterator[tuple[int, Operands]]:
        """Each parameter's index and debug variable, where there is no doubt which that is."""
        listed, values = self._listed_parameters(kernel), dict(self._bindings(function))
        ids = {id for _, id in parameters}

        def fits(at: int, variable: int) -> bool:
            type, id = parameters[at]
            if values.get(variable) in ids:
                return values[variable] == id
            own = self._module.types.get(type, OPAQUE)
            own = (own.element or OPAQUE) if id in self._module.by_value else own
            name, given = self._resolved(self._debug.entity(variable)[1][1])
            if name == "DebugTypePointer" or own.form is Form.POINTER:
                return name == "DebugTypePointer" and own.form is Form.POINTER
            size = {"DebugTypeComposite": 7, "DebugTypeBasic": 1}.get(name)
            return size is None or self._module.numbers.get(given[size]) == 8 * own.size

        def matched(order: range, places: Iterator[int]) -> dict[int, int]:
            return {at: next((n for n in places if fits(at, listed[n])), -1) for at in order}

        indexes, places = range(len(parameters)), range(len(listed))
        firsts, lasts = matched(indexes, iter(places)), matched(indexes[::-1], reversed(places))
        for at in indexes if -1 not in firsts.values() else ():
            fitting = (each for each in listed[firsts[at] : lasts[at] + 1] if fits(at, each))
            variables = [self._debug.entity(each)[1] for each in fitting]
            if len({each[0] for each in variables}) == 1:
                yield at, variables[0]

    def _listed_parameters(self, kernel: bytes) -> list[int]:
        debug, name, found = self._debug, kernel.decode(errors="replace"), {}
        for id, given in debug.entities("DebugLocalVariable"):
            kind, parent = debug.entity(given[5])
            if given[7:] and kind == "DebugFunction" and debug.text(parent[0]) == name:
                found[given[7]] = id
        # Some translators write a parameter's number as a literal, and others as a constant.
        is_literal = max(found, default=0) == len(found)
        return [found[n] for n in sorted(found, key=None if is_literal else debug.constant)]

    def _real_type(self, type: int, name: str, kernel: bytes) -> int:
        """SYCL passes a captured struct as a copy whose type lists no members. The lambda's member
        of this name has the real type. Where several lambdas have one, the kernel's own counts."""
        debug, (kind, copy) = self._debug, self._resolved(type)
        if kind != "DebugTypeComposite" or not debug.text(copy[0]).startswith(_COPY):
            return type
        types: dict[int, bool] = {}  # with whether its lambda is named as the kernel
        for _, owner in debug.entities("DebugTypeComposite"):
            is_own = kernel.decode(errors="replace") in map(debug.text, (owner[0], owner[6]))
            for kind, member in map(debug.entity, owner[9:]):
                is_named = kind == "DebugTypeMember" and debug.text(member[0]) == name
                if is_named and debug.constant(member[6 + debug.is_opencl]) == debug.constant(
                    copy[7]
                ):
                    types[member[1]] = types.get(member[1]) or is_own
        found = [each for each, is_own in types.items() if is_own] or [*types]
        return found[0] if len(found) == 1 else type

    def _resolved(self, type: int) -> tuple[str, Operands]:
        for _ in range(_MAX_DEPTH):
            name, given = self._debug.entity(type)
            if name not in _ALIASES:
                break
            type = given[_ALIASES[name]]
        return name, given

    def _pointers_in(self, type: int, depth: int) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Each pointer's offset, and the members that lead to it outside SYCL's own types."""
        debug, (name, given) = self._debug, self._resolved(type)
        if name == "DebugTypePointer":
            yield 0, ()
        if name != "DebugTypeComposite" or not depth:
            return
        is_own, end = not is_runtime_header(debug.file(given[2])), 0
        for kind, part in map(debug.entity, given[9:]):
            if kind == "DebugTypeMember":
                member, inner, start = debug.text(part[0]), part[1], part[5 + debug.is_opencl]
            elif kind == "DebugTypeInheritance":
                member, (inner, start) = "", part[debug.is_opencl :][:2]
            else:
                continue
            # A union or a static member overlaps another, and could make this walk very long.
            if (start := debug.constant(start) // 8) >= end:
                for offset, path in self._pointers_in(inner, depth - 1):
                    end = start + offset + GLOBAL_POINTER.size
                    yield start + offset, (member, *path) if is_own else ()


def _own_name(name: str) -> str:
    """Without what the compiler has added. A variable of the compiler's own has none."""
    return found[1] if (found := _OWN_NAME.fullmatch(name)) else ""
