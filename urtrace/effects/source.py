"""Generated Python source, which is several times as fast as interpreting the API's model.

A trace describes its own API, so none of its text may become code. Only numbers and the names that
`constant` gives out ever go into the source.
"""

from collections.abc import Callable, Iterable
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
        exec(f"def generated({parameters}):{body}", self._names)
        function: Callable[..., Any] = self._names["generated"]
        return function


def indented(lines: Iterable[str]) -> list[str]:
    return [f" {line}" for line in lines]
