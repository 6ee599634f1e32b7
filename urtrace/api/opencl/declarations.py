"""Declarations: what the text of OpenCL's headers says of functions, structs and constants."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from urtrace.api.c_text import preprocessed
from urtrace.api.opencl.discover import header_files

_ALL_APIS = {
    "CL_ENABLE_BETA_EXTENSIONS": 1,
    **{f"CL_USE_DEPRECATED_OPENCL_{each}_APIS": 1 for each in ("1_0", "1_1", "1_2", "2_2")},
}
_TARGET = re.compile(r"CL_TARGET_OPENCL_VERSION >= (\d+)")
_FUNCTION = re.compile(r"\bextern ([\w *]+?) ?\b(cl[A-Z]\w+) ?\(([^;]*)\) ?;")
_TYPEDEF = re.compile(r"\btypedef (?:[^;{}()]*|struct \w* ?\{[^{}()]*\} ?\w+ ?);")
_VECTOR_OR_FUNCTION = re.compile(r"cl_[a-z]+\d+\b|\bcl[A-Z]")
_ANONYMOUS_UNION = re.compile(r"\bunion ?\{([^{};]*;)[^{}]*\} ?;")  # its first member will do
_STRUCT = re.compile(r"\{([^{}]*)\} ?(\w+) ?;")
_FUNCTION_POINTER = re.compile(r"\w+ ?\( ?\* ?(\w+) ?\) ?\([^()]*\)")
_DECLARATOR = re.compile(r"(?:unsigned )?(\w+)[ *]+(\w+) ?(?:\[\])?")
_HEADING_OR_CONSTANT = re.compile(r"^/\*(.*)|^#define +(CL_\w+) +(\S.*)", re.M)
_NUMBER = re.compile(r"(-?(?:0[xX][\da-fA-F]+|\d+))[uUlL]*(?:<<(\d+))?")
_SLOT = re.compile(r"\b(cl[A-Z][A-Za-z0-9]+);")


class Declarator(NamedTuple):
    """A parameter or a struct member, as written."""

    name: str
    type: str
    stars: int = 0
    is_const: bool = False


class Prototype(NamedTuple):
    returned: Declarator
    params: list[Declarator]


class OpenclDeclarations:
    def __init__(self, folder: Path, compiler: Sequence[str], own_typedefs: str) -> None:
        *texts, table = (path.read_text(errors="replace") for path in header_files(folder))
        text = "\n".join(texts)
        newest = max(map(int, _TARGET.findall(text)), default=300)
        self.macros = {"CL_TARGET_OPENCL_VERSION": newest, **_ALL_APIS}
        # Without the compiler's predefined macros, the headers reduce to C that cffi can parse.
        flags = ["-w", "-undef", *(f"-D{name}={value}" for name, value in self.macros.items())]
        code = " ".join(preprocessed(text + own_typedefs, compiler, *flags).split())
        code = _ANONYMOUS_UNION.sub(r"\1", code)
        self.typedefs = "\n".join(filterfalse(_VECTOR_OR_FUNCTION.search, _TYPEDEF.findall(code)))
        self.structs = {name: _declarators(body, ";") for body, name in _STRUCT.findall(code)}
        self.functions = {
            name: Prototype(_declarators(f"{returned} returned", ",")[0], _declarators(params, ","))
            for returned, name, params in _FUNCTION.findall(code)
        }
        self.dispatched = set(_SLOT.findall(table.partition("_cl_icd_dispatch")[2]))
        self.groups: dict[str, dict[str, int]] = defaultdict(dict)  # of constants, by their heading
        for heading, name, value in _constants(text):
            self.groups[heading][name] = value
        self.constants = {name: n for group in self.groups.values() for name, n in group.items()}


def _declarators(listed: str, separator: str) -> list[Declarator]:
    found = []
    for code in _FUNCTION_POINTER.sub(r"const void *\1", listed).split(separator):
        if match := _DECLARATOR.fullmatch(" ".join(re.sub(r"\bconst\b", " ", code).split())):
            type = "uint8_t" if "unsigned char" in code else match[1]
            stars = code.count("*") + code.count("[")
            found.append(Declarator(match[2], type, stars, "const " in code))
    return found


def _constants(text: str) -> Iterator[tuple[str, str, int]]:
    """Each with its heading, the comment above its group. Nothing else gives a constant's type."""
    heading = ""
    for comment, name, value in _HEADING_OR_CONSTANT.findall(text):
        plain = re.sub(r"/[*/].*|\(cl_\w+\)|[()\s]", "", value)
        if not name and "reserved" not in comment:  # such a comment is no heading
            heading = comment.removesuffix("*/").strip()
        elif number := _NUMBER.fullmatch(plain):
            yield heading, name, int(number[1], 0) << int(number[2] or 0)
