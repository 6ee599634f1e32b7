"""The kernel IR: what a reader makes of a kernel's code, and all that the analysis sees of it.

It keeps what bears on addresses: integers, pointers, memory and control flow. Operands are ids.
Each id is defined once, by an operation or a parameter, or else by the module.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from urtrace.kernels.types import IrType

Id = int
Ids = Sequence[Id]
BuiltIn = str  # as SPIR-V names it, such as "GlobalInvocationId"
SOURCE_FILE = "<kernel source>"  # stands for the strings that a program is made of


class SourceLine(NamedTuple):
    function: str
    file: str
    line: int


Lines = tuple[SourceLine, ...]  # an instruction's line, then those of the calls around it


def without_entry(lines: Lines) -> Lines:
    """clang gives a kernel of OpenCL C an entry of the same name, which only calls its body."""
    has_entry = len(lines) > 1 and lines[-1][:2] == lines[-2][:2] and lines[-1].file == SOURCE_FILE
    return lines[:-1] if has_entry else lines


class Operation(Struct, gc=False):
    """The base of all operations. A bare one has a result that is not followed."""

    result: Id  # 0 if it has none
    type: IrType


class Constant(Operation):
    """A constant. Each number in it has this value, unless the program has specialized it."""

    value: int | None
    spec_id: int | None = None
    is_bool: bool = False


class Global(Operation):
    """A pointer to a variable outside any function."""

    built_in: BuiltIn | None


class Local(Operation):
    """A pointer to a new private variable."""


class Copy(Operation):
    value: Id


class Arithmetic(Operation):
    operator: str  # see analysis/terms.py
    left: Id
    right: Id
    bits: int


class Convert(Operation):
    value: Id
    kept_bits: int | None  # None if the sign is extended


class Offset(Operation):
    pointer: Id
    steps: Sequence[tuple[Id, int | None]]  # an index, and the bytes for each


class Select(Operation):
    condition: Id
    chosen: Id
    otherwise: Id


class Extract(Operation):
    composite: Id
    offset: Id


class Insert(Operation):
    composite: Id | None
    parts: Sequence[tuple[int, Id]]  # each at its offset


class Exchange(Operation):
    """One of these values, as another work-item has it."""

    values: Ids


class Load(Operation):
    pointer: Id


class Store(Operation):
    pointer: Id
    value: Id


class CopyMemory(Operation):
    target: Id
    source: Id
    size: Id


class Touch(Operation):
    """An access whose values are not followed."""

    pointer: Id
    size: int
    writes: bool
    is_atomic: bool = False
    is_partial: bool = False  # it touches more bytes than `size`
    step: tuple[Id, int | None] | None = None  # an index from the pointer, and its stride
    is_update: bool = False  # an atomic that reads what it then writes


class Order(Operation):
    """An atomic or a fence. Both operands are as SPIR-V numbers them."""

    scope: Id
    semantics: Id


class Lose(Operation):
    """These values go into something that the analysis does not follow."""

    values: Ids
    is_stored: bool = False


class Escape(Operation):
    """These values are passed to code that cannot be read."""

    values: Ids


class Phi(Operation):
    sources: Sequence[tuple[Id, int]]  # a value, and the block that it comes from


class FunctionCall(Operation):
    function: Id
    arguments: Ids


class Return(Operation):
    value: Id | None


class Locate(Operation):
    """The source lines of the next operation."""

    lines: Lines


class Malformed(Operation):
    """A kernel that gets here is not read."""


class Block(Struct, eq=False):
    label: int
    code: list[Operation] = []
    # It goes to the label of the first condition that holds, and None always does.
    branches: list[tuple[Id | None, int]] = []


class IrParameter(NamedTuple):
    id: Id
    type: IrType
    is_by_value: bool  # a pointer to a copy of the argument


class IrFunction(NamedTuple):
    parameters: list[IrParameter]
    blocks: list[Block]  # the entry comes first; none if the function is only declared


class EntryPoint(NamedTuple):
    function: Id
    subgroup_size: int | None
    group_size: Ids  # the size that it requires, if any
    # As in PTX: its parameters are untyped bytes, and it computes its global id from its group's.
    is_lowered: bool = False


class IrModule(Protocol):
    """What a reader gives. Malformed code raises a ValueError or a LookupError."""

    @property
    def imports(self) -> Mapping[Id, bytes]: ...
    @property
    def exports(self) -> Mapping[bytes, Id]: ...
    def entry_point(self, name: bytes) -> EntryPoint | None: ...
    def function(self, id: Id) -> IrFunction: ...
    def definition(self, id: Id) -> Sequence[Operation]:
        """The operations that define an id outside any function."""
