"""Calls: an ENTER record, and its EXIT once that comes."""

from typing import Any, ClassVar

from urtrace.api.model import Api, Function, index_of
from urtrace.trace.location import Location


class Call(Location):
    kind: ClassVar[str] = "call"
    function: Function
    values: list[Any]  # one for each parameter; an output is its address until the call returns
    time: int
    duration: int | None = None
    result: int | None = None
    is_invalid: bool = False  # it meets one of its header's conditions for failing
    is_forced: bool = False  # --fail has made it fail
    launches: bytes | None = None  # the name of the kernel that it launches

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def kernel(self) -> bytes | None:
        return self.launches

    @property
    def api(self) -> str:
        return self.function.api

    @property
    def is_open(self) -> bool:
        return self.duration is None

    def result_name(self, api: Api) -> str | None:
        """None until it has returned, and if an exception has passed through it."""
        return None if self.result is None else api.types[self.function.result].name_of(self.result)

    def argument(self, name: str) -> Any:
        """As it was recorded: docs/contributing/trace-format.md says how."""
        return self.values[index_of(self.function.params, name)]
