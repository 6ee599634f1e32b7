"""What the header leaves unsaid. `overlay.yaml` explains each key."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

Operands = dict[str, str | bool]


class Hooks(Struct, frozen=True, forbid_unknown_fields=True):
    before: str | None = None
    skip_if: str | None = None
    retry_if: str | None = None
    after: str | None = None
    returned: str | None = None


class Meaning(Struct, frozen=True, forbid_unknown_fields=True):
    retains: str | None = None
    releases: str | None = None
    outputs: str = "owned"
    creates_on_failure: bool = False
    any_context: bool = False
    command: str | None = None
    effects: tuple[dict[str, Operands], ...] = ()
    shim: Hooks = Hooks()


class Overlay(Struct, frozen=True, forbid_unknown_fields=True):
    lengths: dict[str, tuple[str, ...]]
    written: dict[str, tuple[str, ...]]
    indirect: dict[str, tuple[int, int] | None]
    union_members: dict[str, str]
    functions: dict[str, Meaning]
    handles_only: frozenset[str]
    trace_only: frozenset[str]

    def is_indirect(self, owner: str, field: str, version: tuple[int, int]) -> bool:
        until = self.indirect.get(f"{owner}.{field}", (0, 0))
        return until is None or version < until

    def knows(self, function: str) -> bool:
        return any(
            function in part for part in (self.functions, self.handles_only, self.trace_only)
        )

    def meaning(self, function: str) -> Meaning:
        return self.functions.get(function, Meaning())


@cache
def overlay() -> Overlay:
    return msgspec.yaml.decode(Path(__file__).with_suffix(".yaml").read_bytes(), type=Overlay)
