"""Pointer uses: through which pointers a statement reads and writes memory."""

from collections.abc import Sequence
from typing import NamedTuple

from urtrace.kernels.rewrite.atomics import only_reads
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.link import ASSERT_FAILED
from urtrace.kernels.rewrite.values import Values
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.module import SpirvModule


class PointerUse(NamedTuple):
    pointer: int
    reads: bool
    writes: bool
    size: int = 0  # in bytes, or 0 if that is not a constant
    placed_by: Sequence[int] = ()  # the other operands that decide which bytes are used


def pointer_uses(module: SpirvModule, values: Values, statement: Statement) -> list[PointerUse]:
    name, inputs, extended = statement.name, statement.inputs, statement.extended

    def whole(pointer: int, reads: bool, writes: bool) -> PointerUse:
        return PointerUse(pointer, reads, writes, values.pointee(pointer).accessed_size)

    if name in ("Load", "Store"):
        return [whole(inputs[0], name == "Load", name == "Store")]
    if name.startswith("Atomic"):
        return [whole(inputs[0], True, not only_reads(module, statement))]
    if name == "CopyMemory":
        return [whole(inputs[0], False, True), whole(inputs[1], True, False)]
    if name in ("CopyMemorySized", "GroupAsyncCopy"):
        target, source, *rest = inputs[name == "GroupAsyncCopy" :]
        return [PointerUse(target, False, True, 0, rest), PointerUse(source, True, False, 0, rest)]
    if extended.startswith(("vload", "vstore")):
        writes = extended.startswith("vstore")
        index, pointer = inputs[writes : writes + 2]
        size, _ = vector_layout(values, statement)
        return [PointerUse(pointer, not writes, writes, size, [index])]
    if extended in kinds.SECOND_RESULTS:
        return [whole(inputs[-1], False, True)]
    if name in ("SubgroupBlockReadINTEL", "SubgroupBlockWriteINTEL"):
        return [PointerUse(inputs[0], bool(statement.result), not statement.result)]
    if not _is_opaque(module, statement):
        return []
    return [PointerUse(id, True, True, 0, inputs) for id in filter(values.is_pointer, inputs)]


def vector_layout(values: Values, statement: Statement) -> tuple[int, int]:
    """The bytes that a `vload` or a `vstore` touches, and how far its index moves them."""
    name, inputs = statement.extended, statement.inputs
    writes = name.startswith("vstore")
    count = values.type(inputs[0] if writes else statement.result).count or 1
    element = values.pointee(inputs[writes + 1]).accessed_size
    return element * count, element * (4 if count == 3 and "a_half" in name else count)


def _is_opaque(module: SpirvModule, statement: Statement) -> bool:
    """Whether it may do anything with its pointers."""
    name = statement.name
    if name == "FunctionCall":
        return module.imports.get(statement.inputs[0], ASSERT_FAILED) != ASSERT_FAILED
    is_unknown = not name and statement.opcode >= kinds.FIRST_EXTENSION
    return is_unknown or name in kinds.TRANSFERS or name in kinds.ESCAPES
