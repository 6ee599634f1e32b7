"""Kernels: the signature of one, and what its code does with each pointer that it is given."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from urtrace.kernels.analysis import terms, values
from urtrace.kernels.analysis.addresses import pointers_among
from urtrace.kernels.analysis.flow import Flow
from urtrace.kernels.analysis.memory import ASSUMED_READ, HostSharing, KernelAccess, Memory
from urtrace.kernels.analysis.values import ELSEWHERE, UNFOLLOWED, Pointer, Slot, Value, Variable
from urtrace.kernels.analysis.walk import Modules, Walk
from urtrace.kernels.bytes.bounds import deciding_bytes, provable
from urtrace.kernels.ir import IrModule, IrParameter
from urtrace.kernels.spirv.binary import Binary
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.needs import Needs, needs_of
from urtrace.kernels.symbols import KernelSymbols
from urtrace.kernels.types import GLOBAL_POINTER, OPAQUE, Form, IrType, pointer, struct

_MALFORMED = (LookupError, ValueError, RecursionError)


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
    pointers: tuple[int, ...] = ()  # the offsets of the pointers in its bytes

    def pointers_in(self, value: bytes) -> list[tuple[int, int]]:
        """The offset and value of each non-null pointer, if the value is of the right size."""
        if not self.pointers or len(value) != (self.size or 8):
            return []
        found = ((at, int.from_bytes(value[at : at + 8], "little")) for at in self.pointers)
        return [(at, address) for at, address in found if address]


class ArgumentLayout(NamedTuple):
    """What a launch's argument values reveal that the kernel's code does not."""

    pointers: frozenset[Slot] = frozenset()  # the words that point into an allocation
    # The argument and the size of SYCL's buffer of specialization constants. Code that is built
    # ahead of time loads them from there, and a launch gives its bytes as the argument's value.
    constants: tuple[int, int] | None = None


NO_LAYOUT = ArgumentLayout()


@dataclass(eq=False)
class Kernel:
    parameters: list[Parameter]
    subgroup_size: int  # the size that it requires, or 0
    group_size: tuple[int, ...]  # the size that it requires, if any
    # The accesses through each pointer that it uses or stores. None if its code could not be read.
    accesses: dict[tuple[int, int], tuple[KernelAccess, ...]] | None = None
    writes_elsewhere: bool = True
    is_partly_read: bool = False  # it gives an address to code that is not read
    has_stray_pointers: bool = False  # it uses a pointer that may not come from an argument
    host_sharing: HostSharing = HostSharing.EVERYTHING
    is_lowered: bool = False  # see `EntryPoint`
    needs: Needs = field(default_factory=Needs)
    symbols: KernelSymbols = field(default_factory=KernelSymbols)

    @cached_property
    def slots(self) -> dict[tuple[int, int], tuple[tuple[KernelAccess, ...], bool]]:
        """The accesses through each pointer, and whether any of them writes."""
        every = (self.accesses or {}).items()
        return {slot: (found, any(each.writes for each in found)) for slot, found in every}

    @cached_property
    def provable(self) -> dict[tuple[int, int], list[KernelAccess]]:
        """By slot, the accesses whose bounds may be certain in some launch."""
        every = (self.accesses or {}).items()
        return {at: found for at, each in every if (found := provable(each, self.subgroup_size))}

    @cached_property
    def deciding_bytes(self) -> dict[int, list[slice]]:
        """The bytes of each argument on which the certain bounds depend."""
        return deciding_bytes(chain(*self.provable.values()))

    @cached_property
    def addressing_bytes(self) -> dict[int, list[slice]]:
        """Likewise for all the bytes that it may touch."""
        return deciding_bytes(chain(*(self.accesses or {}).values()))

    @cached_property
    def may_wait(self) -> bool:
        """Whether it has an atomic in a loop, and so may spin until another command ends."""
        every = chain(*(self.accesses or {}).values())
        return any(access.is_atomic and access.loops for access in every)

    @cached_property
    def may_hide_pointers(self) -> bool:
        """Whether its arguments may hold pointers that its parameters do not show."""
        return self.is_lowered and (self.has_stray_pointers or self.is_partly_read)

    @cached_property
    def takes_limited_memory(self) -> bool:
        """Whether any parameter is local or constant memory, of which a GPU has little."""
        is_local = (each.passing is Passing.LOCAL for each in self.parameters)
        return bool(self.needs.constant_parameters) or any(is_local)

    @cached_property
    def pointer_holders(self) -> set[int]:
        """The parameters whose bytes may hold pointers."""
        return {index for index, each in enumerate(self.parameters) if each.pointers}


def read_module(binary: bytes) -> SpirvModule | None:
    try:
        return SpirvModule(Binary(binary))
    except _MALFORMED:
        return None


def read_kernel(modules: Modules, name: bytes, layout: ArgumentLayout = NO_LAYOUT) -> Kernel | None:
    entries = ((each, found) for each in modules if (found := each.entry_point(name)))
    if not (first := next(entries, None)):
        return None
    (module, entry), walk = first, Walk(modules)
    try:
        function = walk.function(module, entry.function)
        parameters = function.parameters
        if entry.is_lowered:
            parameters = _with_pointers(walk, module, function, layout)
            walk.restart()
            walk.memory.has_guessed_pointers = bool(layout.pointers)
        declared = _declared(parameters)
        sizes = map(walk.globals[module].value, entry.group_size)
        group_size = tuple(n for n in sizes if type(n) is int and n > 0)
    except _MALFORMED:
        return None
    group_size = group_size if len(group_size) == 3 else ()
    signature = [parameter for parameter, _ in declared]
    if entry.is_lowered:
        signature = [each._replace(passing=Passing.OTHER) for each in signature]
    kernel = Kernel(signature, entry.subgroup_size or 0, group_size, is_lowered=entry.is_lowered)
    with suppress(*_MALFORMED):
        kernel.needs = needs_of([module, *modules], name)
    if layout.constants:
        walk.memory.fix(*layout.constants)
    try:
        walk.run(module, function, [value for _, value in declared])
    except _MALFORMED:
        return kernel
    for index, image in enumerate(each.type for each in parameters):
        if image.form is Form.IMAGE:
            walk.memory.accesses.append((Slot(index), KernelAccess(None, 1, (), image.is_written)))
    _take_accesses(kernel, walk.memory)
    return kernel


def _declared(parameters: Sequence[IrParameter]) -> list[tuple[Parameter, Value]]:
    return [_parameter(at, each.type, each.is_by_value) for at, each in enumerate(parameters)]


def _with_pointers(
    walk: Walk, module: IrModule, function: Flow, layout: ArgumentLayout
) -> list[IrParameter]:
    """Types for untyped parameters: a first analysis shows which words are used as addresses."""
    walk.run(module, function, [value for _, value in _declared(function.parameters)])
    slots = pointers_among(walk.memory.made_of_numbers) | layout.pointers
    typed = list(function.parameters)
    for index in {slot.argument for slot in slots}:
        held, parts, at = typed[index].type.element or OPAQUE, [], 0
        if not held.is_composite:
            continue
        while at < held.size:
            is_pointer = (index, at) in slots and at + GLOBAL_POINTER.size <= held.size
            parts.append(GLOBAL_POINTER if is_pointer else held.part(at)[1])
            at += parts[-1].size
        typed[index] = typed[index]._replace(type=pointer(struct(parts, is_packed=True)))
    return typed


def _take_accesses(kernel: Kernel, memory: Memory) -> None:
    accesses = defaultdict[Slot, dict[KernelAccess, None]](dict, {at: {} for at in memory.stored})
    if memory.has_unknown_constants:
        certain = set(provable((access for _, access in memory.accesses), kernel.subgroup_size))
        memory.accesses = [(s, e if e in certain else ASSUMED_READ) for s, e in memory.accesses]
    for slot, access in memory.accesses:
        accesses[slot][access] = None
    strays = accesses.pop(ELSEWHERE, {})
    for slot in memory.lost - {ELSEWHERE} if strays else ():
        accesses[slot][ASSUMED_READ] = None
    kernel.accesses = {slot: tuple(found) for slot, found in accesses.items()}
    kernel.host_sharing = memory.host_sharing
    kernel.is_partly_read = any(access.is_assumed for _, access in memory.accesses)
    kernel.has_stray_pointers = not all(access.is_assumed for access in strays)
    kernel.writes_elsewhere = kernel.is_partly_read or any(access.writes for access in strays)


def _parameter(index: int, type: IrType, is_by_value: bool) -> tuple[Parameter, Value]:
    if type.form is Form.POINTER and type.storage == "global" and not is_by_value:
        return Parameter(Passing.GLOBAL, 0, (0,)), Pointer.to(Slot(index))
    if type.form is Form.POINTER and type.storage == "local":
        return Parameter(Passing.LOCAL), UNFOLLOWED
    is_copy = type.form is Form.POINTER and (is_by_value or type.storage == "private")
    held = (type.element or OPAQUE) if is_copy else type
    if not held.size or (held.form is Form.POINTER and not is_copy):
        passing = {Form.IMAGE: Passing.IMAGE, Form.SAMPLER: Passing.SAMPLER}
        return Parameter(passing.get(held.form, Passing.OTHER)), None

    cells = {at: (leaf.size, _leaf(index, at, leaf)) for at, leaf in held.leaves}
    pointers = tuple(at for at, t in held.leaves if t.form is Form.POINTER and t.storage != "local")
    parameter = Parameter(Passing.VALUE, held.size, pointers)
    if is_copy:
        return parameter, Pointer.to(Variable(cells))
    leaves = {at: value for at, (_, value) in cells.items()}
    return parameter, values.value_of(leaves, held)


def _leaf(index: int, offset: int, type: IrType) -> Value:
    if type.form is not Form.POINTER:
        return terms.Node(terms.ARGUMENT, (index, offset), 8 * type.size)
    return Pointer.to(Slot(index, offset)) if type.storage != "local" else UNFOLLOWED
