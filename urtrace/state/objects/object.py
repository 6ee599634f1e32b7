"""Objects: what the state knows of one handle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import zstandard
from msgspec import Struct

from urtrace.effects.kinds import Argument, CodeForm, Flags, Handle, NewImage, Query
from urtrace.kernels.binaries.ze_info import Outline
from urtrace.kernels.ir import SOURCE_FILE, Lines
from urtrace.kernels.kernel import Hints, Kernel
from urtrace.kernels.source.build import SourceBuild
from urtrace.terminal.names import demangled
from urtrace.trace.call import Call

if TYPE_CHECKING:
    from urtrace.state.memory.spaces import Allocation
    from urtrace.state.order.command import Command, Graph, GraphNode, QueueOrder


@dataclass(slots=True)
class CountChanges:
    """The retains or releases of one object that were made from one place."""

    first: Call
    change: int
    times: int = 0


class GivenCode(NamedTuple):
    """What a program was made of."""

    data: bytes  # compressed, since libraries hold thousands for as long as they run
    form: CodeForm
    build: SourceBuild | None = None


@dataclass(slots=True, eq=False)
class Program:
    modules: dict[GivenCode, dict[int, bytes]]  # each with its specialization constants, by id
    constants: dict[int, bytes] = field(default_factory=dict)  # for its next build
    options: bytes = b""  # with which it was compiled
    devices: frozenset[int] = frozenset()  # for which its source was built
    # Of one that was built in several ways: what it is on each device. They all share this.
    by_device: "dict[int, Program]" = field(default_factory=dict)
    kernels: dict[bytes, dict[Hints, Kernel | None]] = field(default_factory=dict)
    outlines: dict[bytes, Outline | None] = field(default_factory=dict)  # of those with no code

    def sources(self) -> Iterator[bytes]:
        return (zstandard.decompress(each.data) for each in self.modules if each.form == "source")

    def text_at(self, lines: Lines) -> str:
        """Of the innermost line, if that is in the strings that the program was made of."""
        if not lines or lines[0].file != SOURCE_FILE:
            return ""
        function, _, number = lines[0]
        text = next((each for each in self.sources() if function.encode() in each), b"")
        return b"".join(text.splitlines()[number - 1 : number]).decode(errors="replace")

    def on(self, device: int) -> "Program":
        """A device that no build has named, such as a part of one, gets no code."""
        if not self.by_device:
            return self
        if device not in self.by_device:
            unread = (code._replace(build=None) for code in self.modules if code.form == "source")
            self.by_device[device] = Program(
                {code: {} for code in unread}, by_device=self.by_device
            )
        return self.by_device[device]


class BoundArgument(Argument):
    """One that is set on a kernel, with what it named then."""

    call: Call | None = None  # that last set it to this value
    object: "Object | None" = None
    allocation: "Allocation | None" = None
    is_certain: bool = True  # that it means this allocation, and not a successor at its address
    is_accepted: bool = False  # no rule has found fault with it
    is_plain: bool = False  # a value, as any other of its size would be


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
    history: dict[int, CountChanges] | None = None  # by stack
    keepers: int = 0  # reasons, other than references, for which it may still be used
    keeps: "set[Object] | None" = None
    is_counted: bool = True
    is_borrowed: bool = False
    is_reusable: bool = False
    is_native: bool = False  # it was imported or exported
    is_imported: bool = False
    has_unseen_users: bool = False  # native code has it, and the shim does not see those calls
    has_native_work: bool = False  # of a context, in which memory may then come and go unseen
    native_owner: "Object | None" = None  # the handle that owns what this one only wraps
    signal: "Command | GraphNode | None" = None  # what an event or a command handle stands for
    answers: "dict[tuple[Query, Object | None], Sequence[int | str]] | None" = None
    graph: "Graph | None" = None
    devices: "Sequence[Object | None]" = ()  # of a context, where its creation names them
    # Queues
    order: "QueueOrder[Command] | None" = None
    device: "Object | None" = None
    flushed: Call | None = None  # last, or its creation. None if it needs no flush.
    # Programs and kernels
    program: Program | None = None
    label: bytes | None = None  # a kernel's name, as its code has it
    arguments: dict[int, BoundArgument] | None = None
    accepted_launch: object = None  # the shape of the last with which no rule found fault
    launches: dict[int, Call] | None = None  # the latest of each thread
    displaced: dict[tuple[int, int], BoundArgument] | None = None  # by their thread and index
    # Buffers and images
    flags: Flags = frozenset()
    host_pointer: int = 0
    size: int | None = None
    part_of: "tuple[Object, int] | None" = None  # where a sub-buffer or an image lies in another
    image: NewImage | None = None
    constants: bytes = b""  # see `Hints`

    def answer(self, query: Query, about: "Object | None" = None) -> Sequence[int | str]:
        """What the program was told when it asked this. Empty if it never did."""
        return self.answers.get((query, about), ()) if self.answers else ()

    @property
    def name(self) -> str:
        """A kernel's, demangled. It is empty for any other object."""
        return demangled(self.label or b"")

    @property
    def backend(self) -> str | None:
        return str(found[0]) if self.adapter and (found := self.adapter.answer("backend")) else None

    @property
    def place(self) -> "tuple[Object, int]":
        """The buffer that holds this one's bytes, and where they begin in it."""
        return self.part_of or (self, 0)

    def __str__(self) -> str:
        return f"{self.handle[0]}#{self.number}"


def are_different(one: Object | None, other: Object | None) -> bool:
    """Whether two contexts are known to differ. Imported ones may wrap one native context."""
    if not one or not other or one.is_imported or other.is_imported:
        return False
    return one.handle != other.handle
