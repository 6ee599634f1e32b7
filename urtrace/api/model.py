"""One release of the API as data. The shim is generated from it and every trace carries it."""

from enum import StrEnum
from typing import Any

from msgspec import Struct


class Kind(StrEnum):
    UNSIGNED = "unsigned"
    SIGNED = "signed"
    FLOAT = "float"
    BOOL = "bool"
    ENUM = "enum"
    FLAGS = "flags"
    HANDLE = "handle"  # an opaque pointer
    TOKEN = "token"  # a handle that is a plain integer, so that zero and repeats mean nothing
    ADDRESS = "address"  # a pointer that is never followed
    STRING = "string"
    STRUCT = "struct"


class Shape(StrEnum):
    """How a field holds values of its type."""

    VALUE = "value"
    INLINE = "inline"  # an array of `count` values inside the struct
    POINTER = "pointer"  # to one value
    ARRAY = "array"  # a pointer to `length` values
    BYTES = "bytes"  # a pointer to `length` bytes, or else to `count` of them
    CHAIN = "chain"  # a pointer to a struct that names its own type


class Field(Struct, frozen=True, omit_defaults=True):
    """A parameter or a struct member. A union's members stand in the struct that holds it."""

    name: str
    type: str
    shape: Shape = Shape.VALUE
    output: bool = False
    optional: bool = False
    ownership: str | None = None  # the header's "alloc", "retain" or "release"
    count: int = 0
    length: str | None = None  # the sibling that holds the length
    written: str | None = None  # the output that says how much of the length was filled
    typed_by: str | None = None  # the sibling whose enumerator gives the type of the bytes
    when: tuple[str, int] | None = None  # a union member's tag, and the value that selects it
    offset: int = 0


class Enumerator(Struct, frozen=True, omit_defaults=True):
    name: str
    answer: str | None = None  # the type of this query's answer
    is_list: bool = False


class Type(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    size: int
    fields: tuple[Field, ...] = ()
    enumerators: dict[int, Enumerator] = {}
    stype: int | None = None

    @property
    def is_handle(self) -> bool:
        return self.kind in (Kind.HANDLE, Kind.TOKEN)

    def name_of(self, value: int) -> str:
        enumerator = self.enumerators.get(value)
        return enumerator.name if enumerator else str(value)


class Condition(Struct, frozen=True, array_like=True):
    """When a call is to fail with this result."""

    result: int
    text: str
    tree: Any  # a number, a parameter's name, or a list of a C operator and its operands


class Function(Struct, frozen=True):
    name: str
    params: tuple[Field, ...]
    conditions: tuple[Condition, ...] = ()

    @property
    def outputs(self) -> tuple[Field, ...]:
        return tuple(param for param in self.params if param.output)


class Api(Struct, frozen=True):
    version: tuple[int, int]
    functions: tuple[Function, ...]
    types: dict[str, Type]

    def result_name(self, result: int) -> str:
        return self.types["ur_result_t"].name_of(result)

    def result_named(self, name: str) -> int | None:
        results = self.types["ur_result_t"].enumerators
        return next((value for value, each in results.items() if each.name == name), None)

    def chained_types(self) -> dict[int, str]:
        """The structs that a `pNext` may point to, by the number each one starts with."""
        return {type.stype: name for name, type in self.types.items() if type.stype is not None}


def index_of(fields: tuple[Field, ...], name: str) -> int:
    return [field.name for field in fields].index(name)


def noun(handle_type: str) -> str:
    """`ur_exp_command_buffer_handle_t` is a `command_buffer`."""
    return handle_type.removeprefix("ur_").removeprefix("exp_").removesuffix("_handle_t")
