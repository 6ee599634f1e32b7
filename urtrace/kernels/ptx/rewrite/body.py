"""A function's body: its statements, what each sets, and which of them access memory."""

import re
from collections import Counter
from typing import NamedTuple

from urtrace.files.paths import is_runtime_header
from urtrace.kernels.analysis.provenance import Provenance
from urtrace.kernels.ir import Lines
from urtrace.kernels.ptx.accesses import HARMLESS, MOVES, is_understood
from urtrace.kernels.ptx.module import PtxModule
from urtrace.kernels.ptx.numbers import number_type
from urtrace.kernels.ptx.reader import PtxReader
from urtrace.kernels.ptx.syntax import (
    PtxStatement,
    PtxVariable,
    names_in,
    number_in,
    operands_in,
    variables_in,
)
from urtrace.kernels.reasons import NotInstrumented, Reason

GENERIC = "generic"  # a global address is the same number as its generic one
_SPACE = re.compile(r"\.(shared|const|local|param)\b")
_ADDRESS = re.compile(r"\[\s*+([%\w$]++)\s*+(?:\+\s*+(-?\w++)\s*+)?\]")
_MAX_STEPS = 32  # back from an access, in search of its line
_FRAME = ("%SP", "%SPL")  # LLVM reaches its own slots on the stack through these


class PtxAccess(NamedTuple):
    base: str  # a register or a variable
    offset: int
    size: int
    space: str
    writes: bool
    is_atomic: bool


class Body:
    def __init__(self, module: PtxModule, name: str) -> None:
        self.name, self.declared = name, (function := module.text.functions[name])
        assert function.body
        self.statements = list(module.text.statements(function.body))
        reader = PtxReader(module, self.statements)
        self.provenance = Provenance(module, reader.function(function), function.is_entry)
        self.operands, self.readings = reader.code, reader.readings
        self.parameters = [e.strip() for e in function.parameters.split(",") if e.strip()]
        self.names = {name for each in self.statements for name in names_in(each)}
        self.assignments = Counter(name for each in self.readings for name, _ in each.assigned)
        self.made_at = {name: at for at, e in enumerate(self.readings) for name, _ in e.assigned}
        self.callees = [*filter(None, map(self._callee_of, self.statements))]
        # Its code begins here, after the declarations that hold for all of it.
        code = (at for at, each in enumerate(self.statements) if self._is_code(each))
        self.start = next(code, len(self.statements))
        # One that is declared after the start is None, since it cannot be named there.
        self.variables: dict[str, PtxVariable | None] = {
            one.name: one if at < self.start else None
            for at, each in enumerate(self.statements)
            if each.name in (".shared", ".local")
            for one in variables_in(str(each))
        }
        self.accesses: dict[int, PtxAccess] = {}  # by the statement's position
        self.has_unknown_accesses = False
        for at, each in enumerate(self.statements):
            self._note_access(at, each)

    def lines_of(self, at: int) -> Lines:
        """PTX may not say where a function of SYCL's was inlined. For an access in one, the latest
        of the program's own lines that has a part in its address stands in."""
        places = [at]
        for _ in range(_MAX_STEPS):
            if not places:
                break
            place = max(places)
            if own := tuple(e for e in self.readings[place].lines if not is_runtime_header(e.file)):
                return own
            names = names_in(self.statements[place]) if place < at else [self.accesses[at].base]
            places += (self.made_at[each] for each in names if each in self.made_at)
            places = [each for each in places if each < place]
        return ()

    def is_for_debugging(self, statement: PtxStatement) -> bool:
        """A line, or a label that no instruction names."""
        name, operands, _ = statement
        return name == ".loc" or (name == ":" and operands not in self.names)

    def _is_code(self, statement: PtxStatement) -> bool:
        return not statement.name.startswith(".") and not self.is_for_debugging(statement)

    def _callee_of(self, statement: PtxStatement) -> str:
        if statement.name.partition(".")[0] != "call":
            return ""
        callee = next(each for each in operands_in(statement.operands) if each[0] != "(")
        if self.operands.width_of(callee):
            raise NotInstrumented(Reason.FUNCTION_POINTER)
        return callee

    def _note_access(self, at: int, statement: PtxStatement) -> None:
        words = statement.name.split(".")
        space = space_in(statement.name)
        if "[" not in statement.operands or words[0] in ("", *HARMLESS) or space == "param":
            return
        address, types = (
            _ADDRESS.search(statement.operands),
            [*filter(None, map(number_type, words))],
        )
        offset = number_in(address[2] or "0") if address else None
        is_plain = words[0] in MOVES and is_understood(words) and "::cluster" not in statement.name
        if not (is_plain and address and types) or offset is None:
            self.has_unknown_accesses = True
        elif address[1] not in _FRAME:
            count = next((int(each[1]) for each in words if each in ("v2", "v4", "v8")), 1)
            size, is_atomic = count * types[-1].bits // 8, words[0] in ("atom", "red")
            writes = not words[0].startswith("ld")
            self.accesses[at] = PtxAccess(address[1], offset, size, space, writes, is_atomic)


def space_in(text: str) -> str:
    """The state space that an instruction or a declaration names."""
    return found[1] if (found := _SPACE.search(text)) else GENERIC
