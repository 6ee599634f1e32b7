"""PTX's syntax: a module's functions, and the statements in one."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from urtrace.kernels.reasons import NotInstrumented, Reason

Words = Sequence[str]  # an instruction's operands, or its name cut at the dots
_MAX_BODY = 8 << 20  # of one function, in characters
_COMMENT = re.compile(r'("[^"\n]*"?)|//[^\n]*|/\*(?:.*?\*/|.*)', re.S)
_FILE = re.compile(r'\.file[ \t]+(\d{1,9})[ \t]+"([^"\n]*)"(?:[ \t]+"([^"\n]*)")?')
_FUNCTION = re.compile(
    r"\.(entry|func)\b\s*+(?:\(([^()]*+)\))?\s*+([\w$]++)\s*+(?:\(([^()]*+)\))?"
    r"([^(){};]{0,999}+)([{;])"
)
_HEADER = re.compile(r"^[ \t]*+\.(?:version|target|address_size)\b.*", re.M)
_DECLARATION = re.compile(
    r"^[ \t]*+((?:\.(?:visible|weak|extern|common)[ \t]++)?\.(?:global|const|shared)\b[^;=]*+)"
    r"(=[^;]*+)?(;?)",
    re.M,
)
_FOR_DEBUGGING = re.compile(
    r"^[ \t]*+(?:\.(?:loc|file)\b.*|\$L__(?:tmp|func_)\w++:|\.section\b[^{}]{0,99}+\{[^}]*+.?)",
    re.M,
)
_BRACE = re.compile(r"[{}]")
_STATEMENT = re.compile(
    r"\.loc\b(?P<place>[^\n]*)|(?P<brace>[{}])|(?P<label>[\w$]++)\s*+:(?!:)"
    r"|(?:@(?P<guard>!?[%\w$]++)\s++)?(?P<name>[\w$.:]++)(?P<operands>[^;]*)"
)
_OPERAND = re.compile(r"[\[{(][^\]})]*+.?|[^,\s][^,]*+")
_TYPE = re.compile(r"\.(?:pred|[bsuf](8|16|32|64|128)(x2)?)\b")
_NAME = re.compile(r"(?<![.\w])[%$A-Za-z_][\w$]*+")
_VARIABLE = re.compile(r"(?<![.\w])([%$A-Za-z_][\w$]*+)\s*+(?:<(\d*+)>|\[(\d{0,9})\])?")


class PtxStatement(NamedTuple):
    """An instruction, a directive such as `.reg`, a brace, or a label, whose name is a colon."""

    name: str
    operands: str
    guard: str = ""  # the predicate under which it runs

    def __str__(self) -> str:
        if self.name in (":", "{", "}"):
            return self.operands + self.name
        return f"@{self.guard} " * bool(self.guard) + f"{self.name} {self.operands.strip()};"


class PtxVariable(NamedTuple):
    name: str
    bits: int  # of one element. A predicate has 1, and a texture or the like 0.
    length: int
    is_family: bool  # of numbered registers, whose names begin with this one
    text: str


class PtxFunction(NamedTuple):
    is_entry: bool
    results: str
    parameters: str
    directives: str  # such as `.maxntid`
    body: int | None  # where it begins in the module's text. None if it is only declared.


class Text:
    def __init__(self, ptx: bytes) -> None:
        self._text = text = _COMMENT.sub(r"\1", ptx.decode(errors="replace"))
        self.files = {
            int(number): f"{first}/{last}" if last and not last.startswith("/") else last or first
            for number, first, last in _FILE.findall(text)
        }
        self.functions: dict[str, PtxFunction] = {}
        for each in _FUNCTION.finditer(text):
            kind, results, name, parameters, directives, end = each.groups("")
            if end == "{" or name not in self.functions:
                body = each.end() if end == "{" else None
                declared = kind == "entry", results, parameters, directives
                self.functions[name] = PtxFunction(*declared, body)

    @cached_property
    def header(self) -> list[str]:
        return _HEADER.findall(self._text)

    @cached_property
    def variables(self) -> dict[str, PtxVariable]:
        """With their initializers. Those that a function declares for itself are among them."""
        declarations = (each for each in _DECLARATION.finditer(self._text) if each[3])
        named = ((each, variables_in(each[1])) for each in declarations)
        return {one.name: one._replace(text=each[0]) for each, every in named for one in every[:1]}

    def code(self) -> list[str]:
        """Its words, without its debug information."""
        return _FOR_DEBUGGING.sub("", self._text.rstrip("\0")).split()

    def statements(self, body: int) -> Iterator[PtxStatement]:
        for each in _STATEMENT.finditer(self._text, body, self._end_of(body)):
            if each["label"]:
                yield PtxStatement(":", each["label"])
            elif each["brace"]:
                yield PtxStatement(each["brace"], "")
            elif each["name"]:
                yield PtxStatement(each["name"], each["operands"], each["guard"] or "")
            else:
                yield PtxStatement(".loc", each["place"])

    def length_of(self, body: int) -> int:
        return self._end_of(body) - body

    def _end_of(self, body: int) -> int:
        depth = 1
        for brace in _BRACE.finditer(self._text, body, body + _MAX_BODY):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                return brace.start()
        if len(self._text) > body + _MAX_BODY:
            raise NotInstrumented(Reason.TOO_LARGE)
        raise ValueError("a function with no end")


def operands_in(text: str) -> list[str]:
    """An address, a vector or a list is one operand, with its brackets."""
    return [each.strip() for each in _OPERAND.findall(text)]


def items_of(operand: str) -> list[str]:
    """The items of a vector, a list or a pair of results. Any other operand is one item."""
    return [each.strip() for each in re.split("[,|]", operand.strip("{}()")) if each.strip()]


def words_in(text: str) -> list[str]:
    return _NAME.findall(text)


def names_in(statement: PtxStatement) -> list[str]:
    """The registers, variables and labels among its operands."""
    return [] if statement.name in (":", ".loc") else words_in(statement.operands)


def variables_in(declaration: str) -> list[PtxVariable]:
    type = _TYPE.search(declaration)
    bits = int(type[1] or 1) * (2 if type[2] else 1) if type else 0
    return [
        PtxVariable(each[1], bits, int(each[3] or 1), each[2] is not None, declaration)
        for each in _VARIABLE.finditer(declaration)
    ]


def number_in(operand: str) -> int | None:
    """A float is given by its bits."""
    if found := re.fullmatch(r"(-?)(?:0[xXfFdD]([0-9a-fA-F]{1,16})|(0|[1-9]\d{0,19}))U?", operand):
        return int(found[1] + found[2], 16) if found[2] else int(found[1] + found[3])
    return None
