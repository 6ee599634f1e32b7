"""Header conditions: parses the errors that are listed under each function into data."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from pycparser import CParser, c_ast
from pycparser.c_parser import ParseError

from urtrace.api.model import Condition

_DOCUMENTED = re.compile(r"((?:^///.*\n)+)UR_\w*EXPORT\s+\w+\s+UR_APICALL\s+(ur\w+)\(", re.M)
_ITEM = re.compile(r"^///\s+(?:- ::(UR_RESULT_\w+)|\+ (.*(?:\n///\s{9,}[^\s+].*)*))", re.M)
_MASK = re.compile(r"^#define (UR_\w+_MASK) (0x[0-9a-f]+)$", re.M)
_EXPRESSION = re.compile(r"`([^`]+)`")
_PARSER = CParser()


class Conditions:
    def __init__(self, text: str) -> None:
        self._masks = {name: int(value, 16) for name, value in _MASK.findall(text)}
        self._comments = {name: comment for comment, name in _DOCUMENTED.findall(text)}

    def listed(self, function: str) -> Iterator[tuple[str, str]]:
        """Each result with one of its conditions, in prose or not."""
        result = ""
        for new_result, text in _ITEM.findall(self._comments.get(function, "")):
            result = new_result or result
            if text and result:
                yield result, " ".join(text.replace("///", " ").split())

    def parsed(self, function: str, constants: Mapping[str, int]) -> Iterator[Condition]:
        for result, text in self.listed(function):
            if (match := _EXPRESSION.fullmatch(text)) and result in constants:
                code = match[1].replace("::", "")
                try:
                    yield Condition(constants[result], code, self._tree(_syntax(code), constants))
                except (ParseError, ValueError):  # prose in backticks
                    continue

    def _tree(self, node: Any, constants: Mapping[str, int]) -> Any:
        match node:
            case c_ast.Constant():
                return int(node.value, 0)
            case c_ast.ID(name="NULL" | "nullptr"):
                return 0
            case c_ast.ID():
                return self._masks.get(node.name, constants.get(node.name, node.name))
            case c_ast.StructRef():
                return [node.type, self._tree(node.name, constants), node.field.name]
            case c_ast.BinaryOp() | c_ast.UnaryOp() | c_ast.TernaryOp() | c_ast.ArrayRef():
                operator = "[]" if isinstance(node, c_ast.ArrayRef) else getattr(node, "op", "?")
                return [operator, *(self._tree(child, constants) for child in node)]
        raise ValueError("not an expression")


@cache
def _syntax(code: str) -> Any:
    return _PARSER.parse(f"int condition = ({code});").ext[0].init
