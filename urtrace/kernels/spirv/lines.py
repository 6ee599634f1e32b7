"""Source lines: where each instruction came from, by a module's debug information."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from urtrace.files.paths import is_runtime_header
from urtrace.kernels.ir import SOURCE_FILE, Lines, SourceLine, without_entry
from urtrace.kernels.spirv.binary import Instruction, Operands, text_of
from urtrace.kernels.spirv.names import DEBUG, OPCODES, name_of

_MAX_DEPTH = 256  # of scopes, and of inlined calls
_KEPT = set(DEBUG.values())
# Where a scope has its source, and the scope around it.
_SOURCE = {"DebugFunction": 2, "DebugLexicalBlock": 0, "DebugLexicalBlockDiscriminator": 0}
_PARENT = {"DebugLexicalBlock": 3, "DebugLexicalBlockDiscriminator": 2}


class DebugInfo:
    """It reads NonSemantic.Shader.DebugInfo and OpenCL.DebugInfo, which number things alike."""

    def __init__(self, declarations: Iterable[Instruction], numbers: Mapping[int, int]) -> None:
        self.sets: dict[int, bytes] = {}  # their names, by id
        self._numbers = numbers
        self._strings: dict[int, Operands] = {}
        self._entities: dict[int, tuple[str, Operands]] = {}
        self._known: dict[tuple[int, ...], Lines] = {}
        for opcode, operands in declarations:
            if opcode == OPCODES["String"]:
                self._strings[operands[0]] = operands[1:]
            elif opcode == OPCODES["ExtInstImport"] and b"DebugInfo" in text_of(operands[1:]):
                self.sets[operands[0]] = text_of(operands[1:])
            elif opcode == OPCODES["ExtInst"] and operands[2] in self.sets and operands[3] in _KEPT:
                name, given = name_of("Debug", operands[3]), list(operands[4:])
                if name == "DebugInlinedAt":
                    has_column = self.sets[operands[2]].endswith(b".200")
                    given[: 1 + has_column] = [self.number(operands[2], given[0])]
                self._entities[operands[1]] = name, given
        self.may_have_lines = bool(self._strings)
        self.is_opencl = any(name.startswith(b"OpenCL") for name in self.sets.values())

    def entity(self, id: int) -> tuple[str, Operands]:
        """The name and the operands of the instruction that describes it."""
        return self._entities.get(id, ("", ()))

    def entities(self, kind: str) -> Iterator[tuple[int, Operands]]:
        return ((id, given) for id, (name, given) in self._entities.items() if name == kind)

    def constant(self, id: int) -> int:
        return self._numbers.get(id, 0)

    def number(self, set: int, operand: int) -> int:
        is_literal = self.sets[set].startswith(b"OpenCL")
        return operand if is_literal else self.constant(operand)

    def lines(self, source: int, line: int, scope: int, inlined_at: int) -> Lines:
        """The program's own source lines, innermost first. SYCL's headers are left out."""
        key = source, line, scope, inlined_at
        if key not in self._known:
            found = [SourceLine(self._function(scope), self.file(source), line)]
            while inlined_at in self._entities and len(found) < _MAX_DEPTH:
                line, scope, inlined_at, *_ = *self._entities[inlined_at][1], 0, 0, 0
                found.append(SourceLine(self._function(scope), self.file(scope), line))
            self._known[key] = tuple(
                each
                for each in without_entry(tuple(found))
                if each.line > 0 and each.file and not is_runtime_header(each.file)
            )
        return self._known[key]

    def text(self, id: int) -> str:
        return text_of(self._strings.get(id, ())).decode(errors="replace")

    def file(self, id: int) -> str:
        """The file of a scope, a source or a string."""
        name, given = self.entity(id)
        if name in _SOURCE:
            name, given = self.entity(given[_SOURCE[name]])
        path = self.text(given[0] if name == "DebugSource" else id)
        return SOURCE_FILE if path.endswith(SOURCE_FILE) else path

    def _function(self, scope: int) -> str:
        for _ in range(_MAX_DEPTH):
            name, given = self.entity(scope)
            if name not in _PARENT:
                return self.text(given[0]) if name == "DebugFunction" else ""
            scope = given[_PARENT[name]]
        return ""


class Cursor:
    """Follows the instructions of one function."""

    def __init__(self, debug: DebugInfo) -> None:
        self._debug = debug
        self._line = self._scope = (0, 0)

    @property
    def lines(self) -> Lines:
        return self._debug.lines(*self._line, *self._scope)

    def takes(self, name: str, operands: Operands) -> bool:
        """Whether this instruction is only debug information."""
        if name == "ExtInst" and operands[2] in self._debug.sets:
            match name_of("Debug", operands[3]):
                case "DebugLine":
                    self._line = operands[4], self._debug.number(operands[2], operands[5])
                case "DebugScope":
                    self._scope = operands[4], operands[5] if len(operands) > 5 else 0
                case "DebugNoLine":
                    self._line = 0, 0
                case "DebugNoScope":
                    self._scope = 0, 0
            return True
        if name in ("Line", "NoLine", "Label"):
            self._line = (operands[0], operands[1]) if name == "Line" else (0, 0)
        return name in ("Line", "NoLine")


class ListedLines(DebugInfo):
    """For a module that has only `Line` instructions, whose numbers are positions in a list."""

    def __init__(self, lines: Sequence[Lines]) -> None:
        super().__init__((), {})
        self._listed, self.may_have_lines = lines, any(lines)

    def lines(self, source: int, line: int, scope: int, inlined_at: int) -> Lines:
        return self._listed[line]
