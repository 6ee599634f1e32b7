"""The excerpt: the functions and variables of a module that one kernel needs."""

from collections.abc import Callable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from urtrace.kernels.ir import Lines
from urtrace.kernels.reasons import NotInstrumented, Reason
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.spirv.kinds import SHUFFLES
from urtrace.kernels.spirv.lines import Cursor
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import ENUMERANTS, OPCODES, name_of
from urtrace.kernels.spirv.operands import GROUP_OPERATIONS
from urtrace.kernels.types import OPAQUE

_MAX_INSTRUCTIONS = 600_000
# Hints about loops, which the probes make untrue.
_DROPPED = {"LoopMerge", "SelectionMerge", "LoopControlINTEL"}
# These would run code that has no probes, or need memory that the probes cannot tell apart.
_REFUSED = {
    "FunctionPointerCallINTEL": Reason.FUNCTION_POINTER,
    "AsmCallINTEL": Reason.ASSEMBLY,
    "EnqueueKernel": Reason.ENQUEUES_KERNELS,
    "VariableLengthArrayINTEL": Reason.UNSUPPORTED_CODE,
}
# How many operands come before the literals of an instruction that ends in some.
_LITERALS_FROM = {
    **dict.fromkeys(("Function", "Variable"), 2),
    **dict.fromkeys(("Switch", "BranchConditional", "LifetimeStart", "LifetimeStop"), 1),
    **dict.fromkeys(("Load", "CompositeExtract", "CopyMemorySized"), 3),
    **dict.fromkeys(("Store", "CopyMemory"), 2),
    **dict.fromkeys(("CompositeInsert", "VectorShuffle"), 4),
}
# Opcodes whose first input is the scope of the work-items that take part.
COLLECTIVES = {*range(OPCODES["GroupAsyncCopy"], OPCODES["GroupSMax"] + 1), *range(333, 367)}
COLLECTIVES |= {OPCODES["GroupNonUniformRotateKHR"], *range(6401, 6409)}


class Statement(NamedTuple):
    """An instruction, taken apart."""

    name: str
    opcode: int
    operands: Sequence[int]
    type: int  # 0 if it has no result
    result: int
    inputs: Sequence[int]  # ids, as far as the kind of instruction is known
    lines: Lines

    @property
    def instruction(self) -> Instruction:
        return Instruction(self.opcode, self.operands)

    @property
    def extended(self) -> str:
        """Its name among OpenCL's own functions, if it is one."""
        return name_of("OpenCL", self.operands[3]) if self.name == "ExtInst" else ""


class Excerpt:
    """A kernel that cannot be instrumented raises a ValueError."""

    def __init__(self, module: SpirvModule, entry: int) -> None:
        self._module = module
        bodies: dict[int, list[Statement]] = {}
        callers: dict[int, set[int]] = {entry: set()}
        waiting, room = [entry], _MAX_INSTRUCTIONS
        while waiting:
            bodies[id] = statements = self._statements(id := waiting.pop())
            if (room := room - len(statements)) < 0:
                raise NotInstrumented(Reason.TOO_LARGE)
            for callee in (each.inputs[0] for each in statements if each.name == "FunctionCall"):
                waiting += [callee] * (callee not in callers)
                callers.setdefault(callee, set()).add(id)
        try:  # each comes after its callers
            self.functions = {id: bodies[id] for id in TopologicalSorter(callers).static_order()}
        except CycleError:
            raise NotInstrumented(Reason.RECURSION) from None
        self.statements = [each for body in self.functions.values() for each in body]
        self.variables = module.variables_in(id for each in self.statements for id in each.inputs)
        self._callers = callers
        self.synchronizing = self.leading_to(_is_synchronizing)  # where work-items wait for others
        self.with_built_ins = self.leading_to(self._reads_built_in)
        self.with_local_arrays = self.leading_to(self._names_local_array)
        self.prints = any(map(is_printf, self.statements))
        self.kernel, body = next(iter(self.functions.items()))
        self.parameters = parameters_of(body)
        self.defined = [id for id in self.functions if id not in module.imports]
        self.shuffles = any(each.name in SHUFFLES for each in self.statements)

    @property
    def uses_sub_groups(self) -> bool:
        """Whether it may, other than by reading a built-in variable."""
        module, group = self._module, ENUMERANTS["Scope"]["Workgroup"]
        if any(b"ubgroup" in module.imports.get(id, b"") for id in self.functions):
            return True
        meetings = filter(_is_synchronizing, self.statements)
        return any(module.numbers.get(each.inputs[0]) != group for each in meetings)

    def synchronizes(self, statement: Statement) -> bool:
        """Whether work-items wait for others there, or in the function that it calls."""
        is_call = statement.name == "FunctionCall"
        return (
            statement.inputs[0] in self.synchronizing if is_call else _is_synchronizing(statement)
        )

    def leading_to(self, is_wanted: Callable[[Statement], bool]) -> set[int]:
        """The functions that have such a statement, and all that call them."""
        found: set[int] = set()
        for id, statements in reversed(self.functions.items()):
            if id in found or any(map(is_wanted, statements)):
                found |= {id, *self._callers[id]}
        return found

    def _reads_built_in(self, statement: Statement) -> bool:
        built_ins, imports = self._module.built_ins, self._module.imports
        return any(id in built_ins or b"BuiltIn" in imports.get(id, b"") for id in statement.inputs)

    def _names_local_array(self, statement: Statement) -> bool:
        declared, types = self._module.declared, self._module.types
        constants = (declared[id][1] for id in statement.inputs if id in declared)
        return any(types.get(type, OPAQUE).storage == "local" for type, *_ in constants)

    def _statements(self, function: int) -> list[Statement]:
        module, statements = self._module, []
        cursor = Cursor(module.debug)
        for opcode, operands in module.binary.functions[function]:
            name = name_of("Op", opcode)
            if cursor.takes(name, operands) or name in _DROPPED:
                continue
            if name in _REFUSED or name.startswith("Untyped"):
                raise NotInstrumented(_REFUSED.get(name, Reason.UNSUPPORTED_CODE))
            has_result = len(operands) > 1 and operands[0] in module.type_ids
            type, result = operands[:2] if has_result else (0, 0)
            inputs = operands[2 * has_result : _LITERALS_FROM.get(name)]
            if name in ("ExtInst", "Variable"):
                inputs = operands[4 if name == "ExtInst" else 3 :]
            elif opcode in GROUP_OPERATIONS:
                inputs = [operands[2], *operands[4:]]
            statements.append(Statement(name, opcode, operands, type, result, inputs, cursor.lines))
        return statements


def parameters_of(function: Sequence[Statement]) -> list[Statement]:
    return [each for each in function if each.name == "FunctionParameter"]


def is_printf(statement: Statement) -> bool:
    return statement.extended == "printf"


def _is_synchronizing(statement: Statement) -> bool:
    name = statement.name
    return statement.opcode in COLLECTIVES or name.startswith(("ControlBarrier", "Subgroup"))
