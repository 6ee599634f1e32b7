"""A kernel's signature, and what its code does with each pointer that it is given."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from urtrace.spirv import terms
from urtrace.spirv.memory import ASSUMED_READ, Memory, Use
from urtrace.spirv.module import Module
from urtrace.spirv.types import FUNCTION, GLOBAL_STORAGE, OPAQUE, WORKGROUP, Form, Type
from urtrace.spirv.values import (
    ELSEWHERE,
    UNFOLLOWED,
    Pointer,
    Slot,
    Target,
    Value,
    Variable,
    value_of,
)
from urtrace.spirv.walk import Modules, Walk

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
    subgroup_size: int
    group_size: tuple[int, ...]  # that it requires, if any
    # By the slot of each pointer that it uses, or only stores. None if its code is not read.
    uses: dict[tuple[int, int], tuple[Use, ...]] | None = None
    writes_elsewhere: bool = True
    is_partly_read: bool = False  # it gives an address to code that is not read
    has_stray_pointers: bool = False  # it uses one that is not known to be an argument

    @cached_property
    def written(self) -> set[tuple[int, int]]:
        every = (self.uses or {}).items()
        return {slot for slot, uses in every if any(use.writes for use in uses)}


def read_module(binary: bytes) -> Module | None:
    try:
        return Module(binary)
    except _MALFORMED:
        return None


def read_kernel(modules: Modules, name: bytes) -> Kernel | None:
    module = next((each for each in modules if name in each.entry_points), None)
    if not module:
        return None
    entry, walk = module.entry_points[name], Walk(modules)
    try:
        function = walk.function(module, entry)
        types = [module.types.get(type, OPAQUE) for type, _ in function.parameters]
        declared = [
            _parameter(index, types[index], id in module.by_value)
            for index, (_, id) in enumerate(function.parameters)
        ]
        group_size = _group_size(module, entry, walk)
    except _MALFORMED:
        return None
    subgroup_size = module.subgroup_sizes.get(entry) or _USUAL_SUBGROUP
    kernel = Kernel([parameter for parameter, _ in declared], subgroup_size, group_size)
    try:
        walk.run(module, function, [value for _, value in declared])
    except _MALFORMED:
        return kernel
    for index, type in enumerate(types):
        if type.form is Form.IMAGE:
            walk.memory.uses.append((Slot(index), Use(None, 1, (), type.is_written)))
    _take_uses(kernel, walk.memory)
    return kernel


def _group_size(module: Module, entry: int, walk: Walk) -> tuple[int, ...]:
    named = map(walk.constants[module].value, module.group_size_ids.get(entry, ()))
    sizes = tuple(n for n in module.group_sizes.get(entry, named) if type(n) is int and n > 0)
    return sizes if len(sizes) == 3 else ()


def _take_uses(kernel: Kernel, memory: Memory) -> None:
    uses: dict[Slot, dict[Use, None]] = defaultdict(dict, {slot: {} for slot in memory.stored})
    for slot, use in memory.uses:
        uses[slot][use] = None
    strays = uses.pop(ELSEWHERE, {})
    for slot in memory.lost - {ELSEWHERE} if strays else ():
        uses[slot][ASSUMED_READ] = None
    kernel.uses = {slot: tuple(found) for slot, found in uses.items()}
    kernel.is_partly_read = any(use.is_assumed for _, use in memory.uses)
    kernel.has_stray_pointers = not all(use.is_assumed for use in strays)
    kernel.writes_elsewhere = kernel.is_partly_read or any(use.writes for use in strays)


def _parameter(index: int, type: Type, is_by_value: bool) -> tuple[Parameter, Value]:
    if type.form is Form.POINTER and type.storage in GLOBAL_STORAGE and not is_by_value:
        return Parameter(Passing.GLOBAL, 0, (0,)), Pointer([Target(Slot(index))])
    if type.form is Form.POINTER and type.storage == WORKGROUP:
        return Parameter(Passing.LOCAL), UNFOLLOWED
    is_copy = type.form is Form.POINTER and (is_by_value or type.storage == FUNCTION)
    held = (type.element or OPAQUE) if is_copy else type
    if not held.size or (held.form is Form.POINTER and not is_copy):
        passing = {Form.IMAGE: Passing.IMAGE, Form.SAMPLER: Passing.SAMPLER}
        return Parameter(passing.get(held.form, Passing.OTHER)), None

    cells = {at: (leaf.size, _leaf(index, at, leaf)) for at, leaf in held.leaves}
    pointers = tuple(
        at for at, t in held.leaves if t.form is Form.POINTER and t.storage != WORKGROUP
    )
    parameter = Parameter(Passing.VALUE, held.size, pointers)
    if is_copy:
        return parameter, Pointer([Target(Variable(cells))])
    leaves = {at: value for at, (_, value) in cells.items()}
    return parameter, value_of(leaves, held)


def _leaf(index: int, offset: int, type: Type) -> Value:
    if type.form is not Form.POINTER:
        return terms.Node(terms.ARGUMENT, (index, offset), 8 * type.size)
    return Pointer([Target(Slot(index, offset))]) if type.storage != WORKGROUP else UNFOLLOWED
