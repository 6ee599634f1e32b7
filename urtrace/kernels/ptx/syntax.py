"""PTX's syntax: a module's functions, and the statements in one."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Words = Sequence[str]  # an instruction's operands, or its name cut at the dots
_MAX_BODY = 8 << 20  # of one function, in characters
_COMMENT = re.compile(r'("[^"\n]*"?)|//[^\n]*|/\*(?:.*?\*/|.*)', re.S)
_FILE = re.compile(r'\.file[ \t]+(\d{1,9})[ \t]+"([^"\n]*)"(?:[ \t]+"([^"\n]*)")?')
_FUNCTION = re.compile(
    r"\.(entry|func)\b\s*+(?:\(([^()]*+)\))?\s*+([\w$]++)\s*+(?:\(([^()]*+)\))?[^(){};]{0,999}+([{;])"
)
_BRACE = re.compile(r"[{}]")
_STATEMENT = re.compile(
    r"\.loc\b(?P<place>[^\n]*)|(?P<label>[\w$]++)\s*+:(?!:)"
    r"|(?:@(?P<guard>!?[%\w$]++)\s++)?(?P<name>[\w$.:]++)(?P<operands>[^;]*)"
)
_OPERAND = re.compile(r"[\[{(][^\]})]*+.?|[^,\s][^,]*+")
_TYPE = re.compile(r"\.(?:pred|[bsuf](8|16|32|64|128)(x2)?)\b")
_VARIABLE = re.compile(r"(?<![.\w])([%$A-Za-z_][\w$]*+)\s*+(?:<(\d*+)>|\[(\d{0,9})\])?")


class PtxStatement(NamedTuple):
    """An instruction, a directive such as `.reg` or `.loc`, or a label, whose name is a colon."""

    name: str
    operands: str
    guard: str = ""  # the predicate under which it runs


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
            kind, results, name, parameters, end = each.groups("")
            if end == "{" or name not in self.functions:
                body = each.end() if end == "{" else None
                self.functions[name] = PtxFunction(kind == "entry", results, parameters, body)

    def statements(self, body: int) -> Iterator[PtxStatement]:
        for each in _STATEMENT.finditer(self._text, body, self._end_of(body)):
            if each["label"]:
                yield PtxStatement(":", each["label"])
            elif each["name"]:
                yield PtxStatement(each["name"], each["operands"], each["guard"] or "")
            else:
                yield PtxStatement(".loc", each["place"])

    def _end_of(self, body: int) -> int:
        depth = 1
        for brace in _BRACE.finditer(self._text, body, body + _MAX_BODY):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                return brace.start()
        raise ValueError("a function with no end, or one that is too long")


def operands_in(text: str) -> list[str]:
    """An address, a vector or a list is one operand, with its brackets."""
    return [each.strip() for each in _OPERAND.findall(text)]


def items_of(operand: str) -> list[str]:
    """The items of a vector, a list or a pair of results. Any other operand is one item."""
    return [each.strip() for each in re.split("[,|]", operand.strip("{}()")) if each.strip()]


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
