"""SPIR-V's types, laid out as OpenCL lays them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import islice

_MAX_SIZE = 1 << 48
_MAX_LEAVES = 4096  # the rest are unknown, as if they were loaded from global memory

# Storage classes
CONSTANT, WORKGROUP, GLOBAL, FUNCTION, GENERIC = 0, 4, 5, 7, 8
GLOBAL_STORAGE = (CONSTANT, GLOBAL, GENERIC, 5936, 5937)  # the last two are Intel's USM classes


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
class Type:
    form: Form
    size: int = 0
    alignment: int = 1
    element: "Type | None" = None  # of an array, or what a pointer points to
    count: int = 0
    members: tuple[tuple[int, "Type"], ...] = ()  # each with its offset
    storage: int = FUNCTION
    is_written: bool = False  # an image that is declared write-only

    def part(self, index: int) -> "tuple[int, Type]":
        return (index * self.element.size, self.element) if self.element else self.members[index]

    @property
    def is_composite(self) -> bool:
        return self.form in (Form.ARRAY, Form.STRUCT)

    @cached_property
    def leaves(self) -> "list[tuple[int, Type]]":
        """The numbers and pointers in it, with their offsets. Arrays of floats are only data."""
        return list(islice(self._all_leaves(), _MAX_LEAVES))

    def _all_leaves(self) -> "Iterator[tuple[int, Type]]":
        if self.form in (Form.INTEGER, Form.FLOAT, Form.POINTER):
            yield 0, self
        elif not self.element or (self.element.leaves and self.element.form is not Form.FLOAT):
            for index in range(self.count):
                start, part = self.part(index)
                yield from ((start + offset, leaf) for offset, leaf in part.leaves)


OPAQUE = Type(Form.OPAQUE)


def scalar(form: Form, bits: int) -> Type:
    size = min(max(bits // 8, 1), 16)
    return Type(form, size, size)


def array(element: Type, count: int) -> Type:
    size = min(element.size * count, _MAX_SIZE)
    return Type(Form.ARRAY, size, element.alignment, element, count)


def vector(element: Type, count: int) -> Type:
    size = min(element.size * (4 if count == 3 else count), _MAX_SIZE)
    return Type(Form.ARRAY, size, size or 1, element, count)


def struct(parts: Sequence[Type], is_packed: bool) -> Type:
    members, end = [], 0
    for part in parts:
        end += 0 if is_packed else -end % part.alignment
        members.append((end, part))
        end += part.size
    alignment = 1 if is_packed else max((part.alignment for part in parts), default=1)
    size = min(end + -end % alignment, _MAX_SIZE)
    return Type(Form.STRUCT, size, alignment, count=len(members), members=tuple(members))
