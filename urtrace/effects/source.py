"""Generated Python source, which is several times as fast as interpreting the API's model.

A trace describes its own API, so none of its text may become code. Only numbers and the names that
`constant` gives out ever go into the source.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from types import CodeType
from typing import Any

Values = list[Any]  # a call's recorded arguments. In source they are `v`, and its outputs `o`.
LEAVE_FAST_PATH = "raise LookupError"  # how generated code says that a call needs the full checks


class Source:
    def __init__(self) -> None:
        self._names: dict[str, Any] = {}

    def constant(self, value: object) -> str:
        if value is None or type(value) in (bool, int):
            return repr(value)
        self._names[name := f"k{len(self._names)}"] = value
        return name

    def function(self, parameters: str, lines: Iterable[str]) -> Callable[..., Any]:
        body = "".join(f"\n {line}" for line in lines) or " pass"
        exec(_compiled(f"def generated({parameters}):{body}"), self._names)
        function: Callable[..., Any] = self._names["generated"]
        return function


@lru_cache(4096)  # each process of a run needs the same source
def _compiled(text: str) -> CodeType:
    return compile(text, "<generated>", "exec")


def indented(lines: Iterable[str]) -> list[str]:
    return [f" {line}" for line in lines]
