"""C text: preprocesses a header for cffi, and parses the error conditions that it states."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from pycparser import CParser, c_ast
from pycparser.c_parser import ParseError

_PARSER = CParser()


def preprocessed(text: str, compiler: Sequence[str], *flags: str) -> str:
    """Without its includes: cffi knows the standard types, and cannot parse system headers."""
    text = re.sub(r"^\s*#\s*include.*$|\[\[deprecated.*?\]\]", "", text, flags=re.M)
    command = [*compiler, "-E", "-P", "-D__attribute__(x)=", *flags, "-xc", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def tree_of(code: str, constants: Mapping[str, int]) -> Any:
    """The code as a `Condition.tree`. Raises ValueError if it is not a C expression."""
    try:
        return _tree(_syntax(code), constants)
    except ParseError as error:
        raise ValueError("not C") from error


def _tree(node: Any, constants: Mapping[str, int]) -> Any:
    match node:
        case c_ast.Constant():
            return int(node.value, 0)
        case c_ast.ID(name="NULL" | "nullptr"):
            return 0
        case c_ast.ID():
            return constants.get(node.name, node.name)
        case c_ast.StructRef():
            return [node.type, _tree(node.name, constants), node.field.name]
        case c_ast.BinaryOp() | c_ast.UnaryOp() | c_ast.TernaryOp() | c_ast.ArrayRef():
            operator = "[]" if isinstance(node, c_ast.ArrayRef) else getattr(node, "op", "?")
            return [operator, *(_tree(child, constants) for child in node)]
    raise ValueError("not an expression")


@cache
def _syntax(code: str) -> Any:
    return _PARSER.parse(f"int condition = ({code});").ext[0].init
