"""A call: an ENTER record, and its EXIT once that comes."""

from typing import Any

from msgspec import Struct

from urtrace.api.model import Function


class Call(Struct, gc=False, eq=False):
    number: int
    thread: int
    function: Function
    stack: int
    values: list[Any]  # one for each parameter; an output is its address until the call returns
    time: int
    duration: int | None = None
    result: int | None = None

    @property
    def is_open(self) -> bool:
        return self.duration is None
