"""What ur_api.h leaves unsaid, for every release at once, in the YAML files of this folder.

The shim forwards and records a function whether or not it is named here.
Every call uses the handles that it is given, and creates those that it returns. Beyond that:

  retains, releases    the parameter that gains or loses a reference
  outputs              how returned handles are held: an `Ownership` of effects/kinds.py
  creates_on_failure   a failed call may still return a handle
  any_context          its handles may belong to different contexts
  unused               a parameter that may be anything, whatever the header's conditions say
  command              the role of the command that it submits: a `Role` of state/commands.py.
                       Whatever takes a queue and can return an event submits one.
  effects              classes of effects/kinds.py. An operand is a parameter, with `.member`
                       to look inside and `a|b` where releases differ, or an `=constant`.
                       `a|` may be missing. `each` repeats the effect for every struct of an
                       array, and `when` asks for an enumerator.
  shim                 C for the function's wrapper, declared in shim/native/hooks.h: run
                       `before` the call, `skip_if` true, `retry_if` true after a failure,
                       `after` success, or once it has `returned`. With no `retry_if`, a call
                       that ran out of memory is made again once the put-off frees are made up.
"""

from collections import ChainMap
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
    unused: str | None = None
    command: str | None = None
    effects: tuple[dict[str, Operands], ...] = ()
    shim: Hooks = Hooks()

    def has(self, *effects: str) -> bool:
        return any(name in effects for entry in self.effects for name in entry)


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
    parts = [
        msgspec.yaml.decode(path.read_bytes()) for path in Path(__file__).parent.glob("*.yaml")
    ]
    merged = {key: value for part in parts for key, value in part.items()}
    merged["functions"] = dict(ChainMap(*(part.get("functions", {}) for part in parts)))
    return msgspec.convert(merged, Overlay)
