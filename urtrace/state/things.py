"""What the state keeps track of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from urtrace.effects.kinds import Argument, Handle, ImageShape
from urtrace.spirv.kernel import Kernel
from urtrace.state.regions import Region
from urtrace.text import counted
from urtrace.trace.call import Call

if TYPE_CHECKING:
    from urtrace.state.commands import Command, Reach, Recording, Step


@dataclass(slots=True)
class Tally:
    """The retains or releases of one object that were made from one place."""

    first: Call
    change: int
    times: int = 0


@dataclass(slots=True, eq=False)
class Program:
    # Of SPIR-V, compressed, each with the values of its specialization constants by their ids.
    modules: dict[bytes, dict[int, bytes]]
    constants: dict[int, bytes] = field(default_factory=dict)  # for its next build
    kernels: dict[bytes, Kernel | None] = field(default_factory=dict)


class Bound(Struct, gc=False):
    """A kernel argument, and what it named when it was given."""

    argument: Argument
    thing: "Allocation | Object | None"
    is_certain: bool  # that it means this allocation, and not a successor at its address


class Writer(NamedTuple):
    call: Call
    kernel: "Object | None"
    reach: "Reach"


class Object(Struct, eq=False):
    """One generation of a handle: a later object at the same address is another."""

    handle: Handle
    number: int
    created: Call
    noun: str
    references: int = 0
    context: "Object | None" = None
    adapter: "Object | None" = None
    released: Call | None = None  # the call that took the last reference
    history: dict[int, Tally] | None = None  # by stack
    keepers: int = 0  # reasons, other than references, for which it may still be used
    keeps: "set[Object] | None" = None
    is_counted: bool = True
    is_borrowed: bool = False
    is_reusable: bool = False
    is_native: bool = False  # it was imported or exported
    is_imported: bool = False
    has_native_work: bool = False  # of a context, in which memory may then come and go unseen
    is_pinned: bool = False  # a callback has yet to be given it
    native_owner: "Object | None" = None  # the handle that owns what this one only wraps
    signal: "Command | Step | None" = None  # what an event or a command handle stands for
    answers: "dict[tuple[str, Object | None], Sequence[int | str]] | None" = None
    recording: "Recording | None" = None
    # Queues
    is_out_of_order: bool = False
    device: "Object | None" = None
    # Programs and kernels
    program: Program | None = None
    label: bytes | None = None  # a kernel's name
    arguments: dict[int, Bound] | None = None
    was_launched: bool = False
    # Buffers and images
    flags: frozenset[str] = frozenset()
    host_pointer: int = 0
    size: int | None = None
    part_of: "tuple[Object, int] | None" = None  # a sub-buffer's place
    image: ImageShape | None = None

    def answer(self, query: str, about: "Object | None" = None) -> Sequence[int | str]:
        """What the program was told when it asked this. Empty if it never did."""
        return self.answers.get((query, about), ()) if self.answers else ()

    @property
    def backend(self) -> str | None:
        return str(found[0]) if self.adapter and (found := self.adapter.answer("BACKEND")) else None

    @property
    def place(self) -> "tuple[Object, int]":
        """The buffer that holds this one's bytes, and where they begin in it."""
        return self.part_of or (self, 0)

    def __str__(self) -> str:
        return f"{self.noun}#{self.number}"


def are_different(one: Object | None, other: Object | None) -> bool:
    """Whether two contexts are known to differ. Imported ones may wrap one native context."""
    if not one or not other or one.is_imported or other.is_imported:
        return False
    return one.handle != other.handle


class Allocation(Struct, eq=False):
    number: int
    start: int
    end: int
    kind: str  # host, device, shared or virtual
    context: Object | None
    created: Call
    pool: Object | None = None
    device: Object | None = None
    writers: "dict[int, Writer] | None" = None  # its latest kernels, by stack, if it has a red zone
    outer: "Allocation | None" = None  # the memory of the pool that it was cut from
    freed: Call | None = None
    is_reserved: bool = False  # freed, and nothing else can have taken its address

    @property
    def size(self) -> int:
        return self.end - self.start

    def __str__(self) -> str:
        return f"usm#{self.number}"

    def name_of(self, pointer: int) -> str:
        return f"{self}{pointer - self.start:+}" if pointer != self.start else str(self)

    @property
    def description(self) -> str:
        return f"{counted(self.size, 'byte')} of {self.kind} memory"


@dataclass(slots=True, eq=False)
class Mapping:
    start: int
    size: int
    created: Call
    buffer: Object | None = None  # None for a virtual range
    root: Object | None = None  # the whole buffer, which the offset is in
    offset: int = 0
    flags: frozenset[str] = frozenset()

    @property
    def is_written(self) -> bool:
        return bool(self.flags - {"READ"})

    @property
    def region_in_root(self) -> Region:
        return Region(self.offset, self.offset + self.size)

    @property
    def end(self) -> int:
        return self.start + self.size
