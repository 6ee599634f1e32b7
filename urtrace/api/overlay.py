"""The overlay: what an API's header leaves unsaid, from the YAML files in the API's folder.

docs/contributing/development.md says how to describe a function.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import msgspec
from msgspec import Struct

from urtrace.api.model import Field, Function, Type

FOLDERS = {folder.parent.name: folder for folder in Path(__file__).parent.glob("*/overlay")}

Ownership = Literal[
    "owned",  # the caller gains a reference
    "wrapped",  # owned, and made of a native object that may have a handle already
    "uncounted",  # lives as long as its adapter
    "borrowed",  # lives as long as the object that was asked
    "reusable",  # owned, and a later call may fill it again
    "reused",  # a reusable object that is filled again, or else a new one
]
Purpose = Literal["poll", "query", "flush", "clock", "wait", "finish", "build", "housekeeping"]
WAITS = ("wait", "finish")
Operand: TypeAlias = "str | bool | tuple[int, ...] | Description | list[Description]"


class Traits(Struct, frozen=True, forbid_unknown_fields=True):
    """The ways in which APIs differ, for the state and the rules to ask about."""

    has_bare_nouns: bool = False  # its objects are named `queue#1`. Only one API may do that.
    has_unseen_calls: bool = False  # by an adapter, or to functions that its headers lack
    has_limited_groups: bool = False  # a GPU's limit on the number of work-groups applies to it
    counts_references: bool = False  # as a backend, so that an object may have several owners
    allows_empty_launches: bool = False  # a launch with no range is valid, and runs nothing
    allows_late_arguments: bool = False  # a launch in a graph may get them after it is recorded
    allows_writes_behind_buffers: bool = False  # by the host, if it then enqueues a write of them


_USUAL = Traits()


class HandleType(str):
    """A handle is a pair of such a type and a value. The type's text is unique among APIs."""

    api: str
    noun: str  # which all APIs share: `mem` for `cl_mem`
    traits: Traits

    def __new__(cls, text: str, api: str = "", noun: str = "", traits: Traits = _USUAL) -> Self:
        made = super().__new__(cls, text)
        made.api, made.noun, made.traits = api, noun or text, traits
        return made


class Description(NamedTuple):
    """An effect: the name of its class in effects/kinds.py, and where each field comes from."""

    kind: str
    operands: dict[str, Operand]

    def parts(self) -> "list[Description]":
        """This effect, and all the effects inside it."""
        found = [self]
        for operand in self.operands.values():
            for each in operand if isinstance(operand, list) else [operand]:
                found += each.parts() if isinstance(each, Description) else []
        return found


class Meaning(Struct, frozen=True, forbid_unknown_fields=True):
    effect: Any = None  # a `Description`
    outputs: Ownership = "owned"
    creates_on_failure: bool = False  # a failed call may still return a handle
    any_context: bool = False  # its handles may belong to different contexts
    unused: str | None = None  # a parameter that may be anything, whatever the header says
    needs_memory: bool = False  # any failure may mean that memory has run out
    counts_memory: str | bool = False  # it reports memory in use, always or on this condition

    def part(self, *kinds: str) -> Description | None:
        parts = self.effect.parts() if self.effect else ()
        return next((each for each in parts if each.kind in kinds), None)


class Results(Struct, frozen=True, forbid_unknown_fields=True):
    """What an API's result codes mean. Most fields are patterns for their names."""

    prefix: str = ""
    expected: str = ""  # a feature is missing, or a search has found nothing
    expected_of_query: str = ""
    bad_value: str = ""
    no_memory: str = ""
    adapter_specific: str = ""
    has_build_log: str = ""
    bad_handle: dict[str, str] = {}  # by noun, and "" for the rest
    breach: str = ""  # only a program that breaks the specification gets one of these
    breach_of_command: str = ""
    uneven_groups: str = ""  # the result if a work-group does not divide the range
    cures: dict[str, str] = {}  # the help for a breach, by the name of its result
    refusals: dict[str, str] = {}  # its own name for each `refusal` of a rule, where that differs
    forced: dict[str, list[str]] = {}  # by function: --fail takes the first that its header lists


class Comparing(Struct, frozen=True, forbid_unknown_fields=True):
    """For `urtrace diff`: patterns for the names of parameters and queries."""

    wait_lists: str = ""
    exact_bytes: str = ""
    native_values: str = ""
    unsteady_queries: str = ""
    polling_queries: str = ""


class Overlay(Struct, frozen=True, forbid_unknown_fields=True):
    handle_types: str  # a pattern whose group is the noun
    functions: dict[str, Any]
    commands: list[set[str]] = []
    command: dict[str, str] = {}
    handles_only: frozenset[str] = frozenset()
    trace_only: frozenset[str] = frozenset()
    words: dict[str, dict[str, str | int]] = {}
    purposes: dict[Purpose, str] = {}
    traits: Traits = _USUAL
    phrases: dict[str, str] = {}  # see layers/wording/apis.py
    results: Results = Results()
    comparing: Comparing = Comparing()
    renamed: dict[str, str] = {}
    lengths: dict[str, tuple[str, ...]] = {}
    written: dict[str, tuple[str, ...]] = {}
    indirect: dict[str, tuple[int, int] | None] = {}
    untyped: dict[str, tuple[str, ...]] = {}
    union_members: dict[str, str] = {}
    annotations: dict[str, Any] = {}  # what the header reader needs, if the header lacks it

    def is_indirect(self, owner: str, field: str, version: tuple[int, int]) -> bool:
        until = self.indirect.get(f"{owner}.{field}", (0, 0))
        return until is None or version < until

    def current(self, name: str) -> str:
        """Today's spelling of a function, a parameter or an enumerator."""
        return self.renamed.get(name, name)

    def knows(self, function: str) -> bool:
        lists = self.functions, self.handles_only, self.trace_only
        return any(self.current(function) in each for each in lists)


@cache
def overlay(api: str) -> Overlay:
    merged: dict[str, Any] = {}
    for path in sorted(FOLDERS[api].glob("*.yaml")):
        for key, value in msgspec.yaml.decode(path.read_bytes()).items():
            old = merged.setdefault(key, value)
            if old is not value:
                merged[key] = old | value if isinstance(old, dict) else old + value
    return msgspec.convert(merged, Overlay)


def meaning_of(function: Function) -> Meaning:
    return _meaning(function.api, function.name, function.params)


def purpose_of(function: Function) -> Purpose | None:
    return _purpose(function.api, function.name)


def handle_type(name: str, type: Type) -> HandleType:
    return _handle_type(type.api, name)


def word_for(type_name: str, type: Type, value: int) -> str | int | None:
    """An enumerator, in the words that all APIs share."""
    return overlay(type.api).words.get(type_name, {}).get(type.name_of(value))


@cache
def _meaning(api: str, name: str, params: tuple[Field, ...]) -> Meaning:
    """For a function that is newer than the overlay, only its header's annotations count."""
    known = overlay(api)
    entry = known.functions.get(known.current(name), {})
    effect = _description({key: value for key, value in entry.items() if key[0].isupper()})
    names = {param.name for param in params}
    if not known.knows(name):
        handles = (param for param in params if re.fullmatch(known.handle_types, param.type))
        counted = (param for param in handles if param.ownership in ("retain", "release"))
        effect = _description({str(each.ownership).title(): each.name for each in counted})
    is_deferred = any(signature <= names for signature in known.commands)
    if not effect and is_deferred:
        effect = Description("Submit", {})
    if effect and effect.kind == "Submit":
        at_once = {} if is_deferred else {"is_blocking": True}
        effect = Description("Submit", {**known.command, **at_once, **effect.operands})
    settings = {key: value for key, value in entry.items() if key[0].islower()}
    return msgspec.convert({**settings, "effect": effect}, Meaning)


@cache
def _purpose(api: str, function: str) -> Purpose | None:
    patterns = overlay(api).purposes.items()
    return next((purpose for purpose, names in patterns if re.fullmatch(names, function)), None)


@cache
def _handle_type(api: str, name: str) -> HandleType:
    match = re.fullmatch(overlay(api).handle_types, name)
    noun, traits = match[1] if match else name, overlay(api).traits
    return HandleType(noun if traits.has_bare_nouns else name, api, noun, traits)


def _description(entry: dict[str, Any]) -> Description | None:
    """`Release: hEvent` is short for `Release: {handle: hEvent}`."""
    for kind, given in entry.items():
        operands = given if isinstance(given, dict) else {"handle": given}
        return Description(kind, {key: _operand(value) for key, value in operands.items()})
    return None


def _operand(given: Any) -> Any:
    if isinstance(given, list) and all(type(each) is int for each in given):
        return tuple(given)
    if isinstance(given, list):
        return [_description(each) for each in given]
    return _description(given) if isinstance(given, dict) else given
