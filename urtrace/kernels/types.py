"""The IR's types, laid out as OpenCL lays them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import Literal

_MAX_SIZE = 1 << 48
_MAX_LEAVES = 4096  # the rest are unknown, as if they were loaded from global memory

Storage = Literal["global", "local", "private", "other"]


class Form(Enum):
    INTEGER = auto()
    POINTER = auto()
    ARRAY = auto()  # or a vector
    STRUCT = auto()
    IMAGE = auto()
    SAMPLER = auto()
    FLOAT = auto()
    OPAQUE = auto()


@dataclass(eq=False)
class IrType:
    form: Form
    size: int = 0
    alignment: int = 1
    element: "IrType | None" = None  # of an array, or what a pointer points to
    count: int = 0
    members: tuple[tuple[int, "IrType"], ...] = ()  # each with its offset
    storage: Storage = "private"  # of a pointer
    is_constant: bool = False  # a pointer to constant memory, which counts as global
    is_written: bool = False  # an image that is declared write-only

    def part(self, index: int) -> "tuple[int, IrType]":
        return (index * self.element.size, self.element) if self.element else self.members[index]

    def offset_of(self, indexes: Sequence[int]) -> int:
        start, part = 0, self
        for index in indexes:
            offset, part = part.part(index)
            start += offset
        return start

    @property
    def is_composite(self) -> bool:
        return self.form in (Form.ARRAY, Form.STRUCT)

    @property
    def accessed_size(self) -> int:
        """What a load or a store of it touches. A vector of three leaves out its padding."""
        if self.form is Form.ARRAY and self.element:
            return min(self.size, self.element.size * self.count)
        return self.size

    @cached_property
    def is_laid_out(self) -> bool:
        """Whether the size of each of its parts is known. That of an image or an event is not."""
        parts = [self.element] if self.form is Form.ARRAY else [part for _, part in self.members]
        return bool(self.size) and all(part and part.is_laid_out for part in parts)

    @cached_property
    def leaves(self) -> "list[tuple[int, IrType]]":
        """The numbers and pointers in it, with their offsets. Arrays of floats are only data."""
        return list(islice(self._all_leaves(), _MAX_LEAVES))

    def _all_leaves(self) -> "Iterator[tuple[int, IrType]]":
        if self.form in (Form.INTEGER, Form.FLOAT, Form.POINTER):
            yield 0, self
        elif not self.element or (self.element.leaves and self.element.form is not Form.FLOAT):
            for index in range(self.count):
                start, part = self.part(index)
                yield from ((start + offset, leaf) for offset, leaf in part.leaves)


OPAQUE, BOOL, WORD = IrType(Form.OPAQUE), IrType(Form.INTEGER, 1), IrType(Form.INTEGER, 8, 8)


def scalar(form: Form, bits: int) -> IrType:
    size = min(max(bits // 8, 1), 16)
    return IrType(form, size, size)


def pointer(element: IrType, storage: Storage = "private", is_constant: bool = False) -> IrType:
    return IrType(Form.POINTER, 8, 8, element, storage=storage, is_constant=is_constant)


GLOBAL_POINTER = pointer(OPAQUE, "global")


def array(element: IrType, count: int) -> IrType:
    size = min(element.size * count, _MAX_SIZE)
    return IrType(Form.ARRAY, size, element.alignment, element, count)


def vector(element: IrType, count: int) -> IrType:
    size = min(element.size * (4 if count == 3 else count), _MAX_SIZE)
    return IrType(Form.ARRAY, size, size or 1, element, count)


def struct(parts: Sequence[IrType], is_packed: bool) -> IrType:
    members, end = [], 0
    for part in parts:
        end += 0 if is_packed else -end % part.alignment
        members.append((end, part))
        end += part.size
    alignment = 1 if is_packed else max((part.alignment for part in parts), default=1)
    size = min(end + -end % alignment, _MAX_SIZE)
    return IrType(Form.STRUCT, size, alignment, count=len(members), members=tuple(members))
