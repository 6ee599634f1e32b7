"""The PTX reader: a function's parameters, blocks and calls, as kernel IR."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from urtrace.kernels import ir, types
from urtrace.kernels.ptx import accesses, copies, numbers, syntax
from urtrace.kernels.ptx.operands import PRIVATE, PtxOperands, integer
from urtrace.kernels.ptx.symbols import PtxSymbols
from urtrace.kernels.ptx.syntax import PtxFunction, PtxStatement, PtxVariable, items_of, operands_in
from urtrace.kernels.types import OPAQUE, WORD, IrType

_MAX_PARAMETER_BYTES = 1 << 15  # of a kernel, in all
_WITHOUT_RESULT = ("st", "red", "bra", "brx", "call", "nanosleep", "cp", "sust", "stackrestore")
_WITHOUT_ADDRESSES = ("vprintf", "__assertfail", "malloc", "free")  # that the driver supplies
_SOURCE = "/<kernel>"  # NVIDIA's OpenCL names a program's source so, in the working folder


class Reading(NamedTuple):
    assigned: list[tuple[str, ir.Id]]  # the registers that a statement sets, with their values
    lines: ir.Lines


class PtxReader:
    """Reads one function's statements."""

    def __init__(self, module: PtxSymbols, statements: Sequence[PtxStatement]) -> None:
        settings = Counter[str]()
        for each in statements:
            settings.update(results_of(each) * (2 if each.guard else 1))
        self.code, self._statements = PtxOperands(module, settings), statements
        self.readings: list[Reading] = []  # one for each statement
        self._module, self._new_id = module, module.new_id
        self._labels: dict[str, int] = defaultdict(module.new_id)
        self._tables: dict[str, list[str]] = {}  # of the labels to which a `brx` may lead
        self._last_label = ""
        self._blocks: dict[int, ir.Block] = {}
        self._lines: ir.Lines = ()

    def function(self, function: PtxFunction, takes_offset: bool = False) -> ir.IrFunction:
        code = self.code
        declared = f"{function.results},{function.parameters}".split(",")
        variables = [variable for each in declared for variable in syntax.variables_in(each)]
        if function.is_entry and sum(each.length for each in variables) > _MAX_PARAMETER_BYTES:
            raise ValueError("too many parameters")
        if takes_offset:
            code.symbols[variables.pop().name] = self._module.built_in("GlobalOffset")
        parameters = [self._parameter(each, function.is_entry) for each in variables]
        if function.body is None:
            return ir.IrFunction(parameters, [])
        self._continue_at(self._new_id())
        for each in self._statements:
            code.assigned = []
            self._take(each)
            self.readings.append(Reading(code.assigned, self._lines))
        code.do(ir.Return, None)
        return ir.IrFunction(parameters, [code.entry, *self._blocks.values()])

    def _parameter(self, variable: PtxVariable, is_of_kernel: bool) -> ir.IrParameter:
        """A parameter becomes a pointer to the argument's bytes, as does a function's result."""
        if ".reg" in variable.text:
            raise ValueError("a parameter that is passed in a register")
        self.code.symbols[variable.name] = id = self._new_id()
        return ir.IrParameter(id, types.pointer(_held_by(variable)), is_of_kernel)

    def _take(self, statement: PtxStatement) -> None:
        code, (name, operands, guard) = self.code, statement
        if name == ":":
            self._last_label = operands
            self._continue_at(self._labels[operands])
        elif name == ".loc":
            self._locate(operands)
        elif name == ".branchtargets":
            self._tables[self._last_label] = items_of(operands)
        elif name.startswith(".reg"):
            for each in syntax.variables_in(name + operands):
                code.declare_register(each)
        elif name.startswith((".param", ".local")):
            for each in syntax.variables_in(name + operands):
                code.declare_memory(each.name)
        elif guard:
            taken, passed = self._new_id(), self._new_id()
            self._end([(code.read(guard, 1), taken), (None, passed)], taken)
            self._instruction(statement)
            self._continue_at(passed)
        elif not name.startswith((".", "{", "}")):
            self._instruction(statement)

    def _instruction(self, statement: PtxStatement) -> None:
        code, words, given = self.code, statement.name.split("."), operands_in(statement.operands)
        if self._lines and (words[0] == "call" or "[" in statement.operands):
            code.do(ir.Locate, self._lines)
        match words[0]:
            case "bra":
                self._end([(None, self._labels[given[0]])])
            case "brx":
                index, labels = code.read(given[0], 32), self._tables[given[1]]
                tests = (code.with_number("==", index, n, 32) for n in range(len(labels)))
                self._end([*zip(tests, map(self._labels.__getitem__, labels), strict=True)])
            case "ret":
                code.do(ir.Return, None)
                self._end([])
            case "exit" | "trap":
                self._end([])
            case "call":
                self._call(given)
            case copies.COPY:
                size = code.compute("-", code.read(given[2]), code.read(given[3]), 64)
                code.do(ir.CopyMemory, code.address(given[0]), code.address(given[1]), size)
            case "shfl":
                value, *predicates = items_of(given[0])
                code.write(value, code.add(ir.Exchange, integer(32), [code.read(given[1], 32)]))
                for each in predicates:
                    code.write(each, code.unknown())
            case _:
                self._compute(statement, words, given)

    def _compute(self, statement: PtxStatement, words: list[str], given: list[str]) -> None:
        code, named = self.code, list(filter(None, map(numbers.number_type, words[1:])))
        if accesses.translate(code, words, named, given) or (
            named and len(given) > 1 and numbers.translate(code, words, named, given)
        ):
            return
        if results := results_of(statement):
            sources = (item for each in given[1:] for item in items_of(each))
            if wide := [code.read(each) for each in sources if code.width_of(each) == 64]:
                code.do(ir.Lose, wide)
        for each in results:
            code.write(each, code.unknown())

    def _call(self, given: Sequence[str]) -> None:
        code = self.code
        callee = next((each for each in given if not each.startswith("(")), "")
        passed = [code.read(item) for each in given if each[0] == "(" for item in items_of(each)]
        arguments = [code.add(ir.Copy, PRIVATE, each) for each in passed]
        function = self._module.text.functions.get(callee)
        if function and function.body:
            code.add(ir.FunctionCall, OPAQUE, self._module.function_ids[callee], arguments)
            return
        # What looks like a number here may be an address.
        code.do(ir.Escape, arguments + [code.unknown()] * (callee not in _WITHOUT_ADDRESSES))
        for result in arguments[: given[0].startswith("(")]:
            code.do(ir.Store, result, code.unknown(), type=WORD)

    def _locate(self, text: str) -> None:
        """A `.loc` gives a source line, and then perhaps that of the call it was inlined into."""
        places = re.findall(r"(?:^|inlined_at)\s+(\d{1,9})\s+(\d{1,9})", text)
        files = self._module.text.files
        self._lines = tuple(
            ir.SourceLine("", _file_named(files[int(file)]), int(line))
            for file, line in places
            if int(file) in files and int(line)
        )

    def _continue_at(self, label: int) -> None:
        self._end([(None, label)], label)

    def _end(self, branches: list[tuple[ir.Id | None, int]], following: int | None = None) -> None:
        label = following or self._new_id()
        if label in self._blocks:
            raise ValueError("a label that is used twice")
        self.code.block.branches = branches
        self.code.block = self._blocks[label] = ir.Block(label)


def _file_named(path: str) -> str:
    return ir.SOURCE_FILE if path.endswith(_SOURCE) else path


def _held_by(parameter: PtxVariable) -> IrType:
    if ".ptr" in parameter.text and parameter.bits == 64:
        return types.pointer(OPAQUE, "local" if ".shared" in parameter.text else "global")
    return types.array(integer(8), parameter.bits // 8 * parameter.length)


def results_of(statement: PtxStatement) -> list[str]:
    name = statement.name.partition(".")[0]
    is_barrier = name.startswith("bar") and ".red" not in statement.name
    if name in ("", ":", *_WITHOUT_RESULT) or is_barrier:
        return []
    return [item for each in operands_in(statement.operands)[:1] for item in items_of(each)]
