"""Header conditions: parses the errors that are listed under each function into data."""

import contextlib
import re
from collections.abc import Iterator, Mapping

from urtrace.api.c_text import tree_of
from urtrace.api.model import Condition

_DOCUMENTED = re.compile(r"((?:^///.*\n)+)UR_\w*EXPORT\s+\w+\s+UR_APICALL\s+(ur\w+)\(", re.M)
_ITEM = re.compile(r"^///\s+(?:- ::(UR_RESULT_\w+)|\+ (.*(?:\n///\s{9,}[^\s+].*)*))", re.M)
_MASK = re.compile(r"^#define (UR_\w+_MASK) (0x[0-9a-f]+)$", re.M)
_EXPRESSION = re.compile(r"`([^`]+)`")


class Conditions:
    def __init__(self, text: str) -> None:
        self._masks = {name: int(value, 16) for name, value in _MASK.findall(text)}
        self._comments = {name: comment for comment, name in _DOCUMENTED.findall(text)}

    def listed(self, function: str) -> Iterator[tuple[str, str]]:
        """Pairs of a result and one condition for it, which may be C or prose."""
        result = ""
        for new_result, text in _ITEM.findall(self._comments.get(function, "")):
            result = new_result or result
            if text and result:
                yield result, " ".join(text.replace("///", " ").split())

    def errors(self, function: str, constants: Mapping[str, int]) -> tuple[int, ...]:
        names = (name for name, _ in _ITEM.findall(self._comments.get(function, "")))
        return tuple(dict.fromkeys(filter(None, map(constants.get, names))))

    def parsed(self, function: str, constants: Mapping[str, int]) -> Iterator[Condition]:
        known = {**constants, **self._masks}
        for result, text in self.listed(function):
            if (match := _EXPRESSION.fullmatch(text)) and result in constants:
                code = match[1].replace("::", "")
                with contextlib.suppress(ValueError):  # prose in backticks
                    yield Condition(constants[result], code, tree_of(code, known))
