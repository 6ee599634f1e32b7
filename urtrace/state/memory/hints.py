"""Hints: what a launch's arguments show, where the kernel's code is silent or missing."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from urtrace.effects.kinds import Argument
from urtrace.kernels.analysis.values import Slot
from urtrace.kernels.kernel import Hints, Kernel
from urtrace.state.memory.allocations import Allocations
from urtrace.state.memory.spaces import Allocation
from urtrace.state.objects.handles import Objects

_LOWEST_POINTER = 1 << 16


def pointers_in(value: bytes, allocations: Allocations) -> Iterator[tuple[int, int, Allocation]]:
    """Each word that leads into an allocation, after its offset."""
    for number, word in enumerate(memoryview(value)[: len(value) // 8 * 8].cast("Q")):
        if word >= _LOWEST_POINTER and (allocation := allocations.meant_by(word)):
            yield 8 * number, word, allocation


def hints_for(
    code: Kernel, given: Sequence[Argument], objects: Objects, allocations: Allocations
) -> tuple[Hints, list[Argument]]:
    """With the arguments, of which a buffer of constants has those as its value."""
    pointers, constants, arguments = set[Slot](), None, list(given)
    for place, each in enumerate(given):
        if each.kind == "value" and code.may_hide_pointers and each.index < len(code.parameters):
            pointers |= {Slot(each.index, at) for at, _, _ in pointers_in(each.value, allocations)}
        elif (buffer := objects.live.get(each.handle)) and buffer.constants:
            constants = each.index, len(buffer.constants)
            arguments[place] = structs.replace(each, value=buffer.constants)
    return Hints(frozenset(pointers), constants), arguments
