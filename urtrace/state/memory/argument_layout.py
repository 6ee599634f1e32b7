"""Argument layout: finds the pointers and constants in arguments whose code gives no types."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from urtrace.effects.kinds import Argument
from urtrace.kernels.analysis.values import Slot
from urtrace.kernels.kernel import ArgumentLayout, Kernel
from urtrace.state.memory.allocations import Allocations
from urtrace.state.model import Allocation
from urtrace.state.objects.handles import Objects

_LOWEST_POINTER = 1 << 16


def pointers_in(value: bytes, allocations: Allocations) -> Iterator[tuple[int, int, Allocation]]:
    """Each word that points into an allocation: its offset, its value and the allocation."""
    for number, word in enumerate(memoryview(value)[: len(value) // 8 * 8].cast("Q")):
        if word >= _LOWEST_POINTER and (allocation := allocations.meant_by(word)):
            yield 8 * number, word, allocation


def layout_of(
    code: Kernel, given: Sequence[Argument], objects: Objects, allocations: Allocations
) -> tuple[ArgumentLayout, list[Argument]]:
    """The layout, and the arguments with the bytes of a buffer of constants filled in."""
    pointers, constants, arguments = set[Slot](), None, list(given)
    for place, each in enumerate(given):
        if each.kind == "value" and code.may_hide_pointers and each.index < len(code.parameters):
            pointers |= {Slot(each.index, at) for at, _, _ in pointers_in(each.value, allocations)}
        elif (buffer := objects.live.get(each.handle)) and buffer.constants:
            constants = each.index, len(buffer.constants)
            arguments[place] = structs.replace(each, value=buffer.constants)
    return ArgumentLayout(frozenset(pointers), constants), arguments
