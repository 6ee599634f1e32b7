"""A call: an ENTER record, and its EXIT once that comes."""

from typing import Any

from msgspec import Struct

from urtrace.api.model import Function, index_of


class Call(Struct, gc=False, eq=False):
    number: int
    thread: int
    function: Function
    stack: int
    values: list[Any]  # one for each parameter; an output is its address until the call returns
    time: int
    duration: int | None = None
    result: int | None = None

    def argument(self, name: str) -> Any:
        """As it was recorded: docs/trace-format.md says how."""
        return self.values[index_of(self.function.params, name)]

    @property
    def is_open(self) -> bool:
        return self.duration is None
