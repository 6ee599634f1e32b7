"""Spaces: the memory that commands use, and the mapped parts of it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from urtrace.effects.kinds import MemoryKind
from urtrace.state.memory.ranges import Ranges
from urtrace.state.memory.regions import Region
from urtrace.state.objects.object import Object
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

if TYPE_CHECKING:
    from urtrace.state.memory.uses import MemoryUse


class Writer(NamedTuple):
    call: Call
    kernel: Object | None
    use: "MemoryUse"


class Allocation(Struct, eq=False):
    number: int
    start: int
    end: int
    kind: MemoryKind
    context: Object | None
    created: Call
    pool: Object | None = None
    device: Object | None = None
    needs_map: bool = False
    writers: dict[int, Writer] | None = None  # its latest kernels, by stack, if it has a red zone
    outer: "Allocation | None" = None  # the memory of the pool that it was cut from
    is_pool: bool = False  # others were cut from it
    pieces: "Ranges[Piece] | None" = None  # a freed one stays until its place is taken
    freed: Call | None = None
    is_reserved: bool = False  # freed, and nothing else can have taken its address
    may_be_written: bool = False  # by a command. It is kept only under the deep profile.

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def is_certain(self) -> bool:
        """Whether a pointer into it means it now, and not a successor at its address."""
        return not self.freed or self.is_reserved

    def __str__(self) -> str:
        return f"{'svm' if self.kind == 'shared virtual' else 'usm'}#{self.number}"

    def piece_for(self, start: int, end: int) -> "Piece | None":
        """That which these bytes begin in. An allocator may still use its block as a whole."""
        is_whole = start == self.start and end == self.end
        return self.pieces.at(start) if self.pieces and not is_whole else None

    def name_of(self, pointer: int) -> str:
        return f"{self}{pointer - self.start:+}" if pointer != self.start else str(self)

    @property
    def description(self) -> str:
        return f"{counted(self.size, 'byte')} of {self.kind} memory"


class Piece(Allocation):
    """See pieces.py."""

    def __str__(self) -> str:
        return f"piece#{self.number}"


Space = Allocation | Object | None  # USM, a whole buffer or image, or else plain host memory


@dataclass(slots=True, eq=False)
class Mapping:
    start: int
    size: int
    created: Call
    buffer: Object | Allocation | None = None  # None for a virtual range
    root: Space = None  # the whole buffer or the SVM, which the offset is in
    offset: int = 0
    flags: frozenset[str] = frozenset()
    is_closed: bool = False  # by an unmap, after which the host must leave its memory alone

    @property
    def is_written(self) -> bool:
        return bool(self.flags - {"read"})

    @property
    def region_in_root(self) -> Region:
        return Region(self.offset, self.offset + self.size)

    @property
    def end(self) -> int:
        return self.start + self.size
