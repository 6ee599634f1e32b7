"""The API model: functions and types as data. The shim is made from it, and traces carry it."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

_DEFAULT_API = "ur"  # saved traces leave out the defaults below, so those can never change
ADDRESS, STRING = "void *", "char *"  # the names of two types that every API has
STRUCT_TAG = "stype"  # the member with which a chained struct names its own type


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
    ARRAY = "array"  # a pointer to `length` values, or else to a list that ends with a zero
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
    written: str | None = None  # the output that says how many elements the call has written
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
    api: str = _DEFAULT_API

    @property
    def is_handle(self) -> bool:
        return self.kind in (Kind.HANDLE, Kind.TOKEN)

    def name_of(self, value: int) -> str:
        enumerator = self.enumerators.get(value)
        return enumerator.name if enumerator else str(value)


class Condition(Struct, frozen=True, array_like=True):
    """A condition under which the specification says that a call fails, and with which result."""

    result: int
    text: str
    tree: Any  # a number, a parameter's name, or a list of a C operator and its operands


class Function(Struct, frozen=True, omit_defaults=True):
    name: str
    params: tuple[Field, ...]
    conditions: tuple[Condition, ...] = ()
    api: str = _DEFAULT_API
    result: str = "ur_result_t"  # the name of its type
    variant: str = ""  # a suffix that tells two signatures of one function apart
    errors: tuple[int, ...] = ()  # the results that the header lists for it, if any

    @property
    def symbol(self) -> str:
        """Its name in the shim's generated C."""
        return self.name + self.variant

    @property
    def outputs(self) -> tuple[Field, ...]:
        return tuple(param for param in self.params if param.output)


class Api(Struct, frozen=True, eq=False):
    """One release of an API, or several APIs that one shim serves."""

    version: tuple[int, int]
    functions: tuple[Function, ...]
    types: dict[str, Type]

    def __add__(self, other: "Api") -> "Api":
        return Api(self.version, self.functions + other.functions, other.types | self.types)

    def chained_types(self) -> dict[int, str]:
        """The structs that a `pNext` may point to, by the `stype` that each one starts with."""
        return {type.stype: name for name, type in self.types.items() if type.stype is not None}


class Binding(Struct, frozen=True):
    """One API's part of a shim."""

    api: Api
    parameters: dict[str, list[str]]  # of each function, as C declares them, by its symbol
    prologue: str  # C that declares the API
    epilogue: str  # C that hands out `wrap_NAME`, and puts the real ones in `real_functions`
    takes_real: bool = False  # a wrapper's first parameter is `real`, the function to forward to


def index_of(fields: tuple[Field, ...], name: str) -> int:
    return [field.name for field in fields].index(name)
