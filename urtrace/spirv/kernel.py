"""A kernel's signature, and what its code does with each pointer that it is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from urtrace.spirv import terms
from urtrace.spirv.memory import Use
from urtrace.spirv.module import Module
from urtrace.spirv.types import FUNCTION, GLOBAL_STORAGE, OPAQUE, WORKGROUP, Form, Type
from urtrace.spirv.values import Pointer, Slot, Target, Value, Variable
from urtrace.spirv.walk import Walk

_MALFORMED = (LookupError, ValueError, RecursionError)
_USUAL_SUBGROUP = 16


class Passing(StrEnum):
    GLOBAL = "a global pointer"
    LOCAL = "local memory"
    VALUE = "a value"
    IMAGE = "an image"
    SAMPLER = "a sampler"
    OTHER = "something else"


class Parameter(NamedTuple):
    passing: Passing
    size: int = 0  # of a value
    pointers: tuple[int, ...] = ()  # where its bytes hold them

    def pointers_in(self, value: bytes) -> list[tuple[int, int]]:
        """Each that is not null, with its offset, if the value is of the right size."""
        if not self.pointers or len(value) != (self.size or 8):
            return []
        found = ((at, int.from_bytes(value[at : at + 8], "little")) for at in self.pointers)
        return [(at, pointer) for at, pointer in found if pointer]


@dataclass
class Kernel:
    parameters: list[Parameter]
    # By the slot of each pointer that it uses. None if its code is not read.
    uses: dict[tuple[int, int], list[Use]] | None
    writes_elsewhere: bool
    subgroup_size: int

    @cached_property
    def written(self) -> set[tuple[int, int]]:
        every = (self.uses or {}).items()
        return {slot for slot, uses in every if any(use.writes for use in uses)}


def read_module(binary: bytes) -> Module | None:
    try:
        return Module(binary)
    except _MALFORMED:
        return None


def read_kernel(modules: Sequence[Module], name: bytes) -> Kernel | None:
    """`modules` are those of one program, which may call each other."""
    module = next((each for each in modules if name in each.entry_points), None)
    if not module:
        return None
    entry, walk = module.entry_points[name], Walk(modules)
    try:
        declared = [
            _parameter(index, module.types.get(type, OPAQUE), id in module.by_value)
            for index, (type, id) in enumerate(walk.function(module, entry).parameters)
        ]
    except _MALFORMED:
        return None
    subgroup_size = module.subgroup_sizes.get(entry) or _USUAL_SUBGROUP
    kernel = Kernel([parameter for parameter, _ in declared], None, True, subgroup_size)
    try:
        walk.call(module, entry, [value for _, value in declared])
    except _MALFORMED:
        return kernel
    kernel.uses = dict(walk.memory.uses.items())
    kernel.writes_elsewhere = walk.memory.writes_elsewhere
    for index, (type, _) in enumerate(walk.function(module, entry).parameters):
        if (image := module.types.get(type, OPAQUE)).form is Form.IMAGE:
            kernel.uses[Slot(index)] = [Use(None, 1, (), image.is_written)]
    return kernel


def _parameter(index: int, type: Type, is_by_value: bool) -> tuple[Parameter, Value]:
    if type.form is Form.POINTER and type.storage in GLOBAL_STORAGE and not is_by_value:
        return Parameter(Passing.GLOBAL, 0, (0,)), Pointer([Target(Slot(index))])
    if type.form is Form.POINTER and type.storage == WORKGROUP:
        return Parameter(Passing.LOCAL), Pointer([Target(Variable(None))])
    is_copy = type.form is Form.POINTER and (is_by_value or type.storage == FUNCTION)
    held = (type.element or OPAQUE) if is_copy else type
    if not held.size or (held.form is Form.POINTER and not is_copy):
        passing = {Form.IMAGE: Passing.IMAGE, Form.SAMPLER: Passing.SAMPLER}
        return Parameter(passing.get(held.form, Passing.OTHER)), None

    cells = {at: (leaf.size, _leaf(index, at, leaf)) for at, leaf in held.leaves}
    pointers = tuple(at for at, (_, value) in cells.items() if isinstance(value, Pointer))
    parameter = Parameter(Passing.VALUE, held.size, pointers)
    if is_copy:
        return parameter, Pointer([Target(Variable(cells))])
    leaves = {at: value for at, (_, value) in cells.items()}
    return parameter, leaves if held.is_composite else leaves.get(0)


def _leaf(index: int, offset: int, type: Type) -> Value:
    if type.form is Form.INTEGER:
        return terms.Node(terms.ARGUMENT, (index, offset), 8 * type.size)
    return Pointer([Target(Slot(index, offset))]) if type.storage != WORKGROUP else None
