"""Memory: follows loads and stores in private memory, and notes those of arguments."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple

from msgspec import Struct

from urtrace.kernels.analysis import flow, terms, values
from urtrace.kernels.analysis.terms import Guards, Loops, Node, Term, combine
from urtrace.kernels.analysis.values import Cells, Pointer, Slot, Target, Value, Variable, term
from urtrace.kernels.ir import Lines, Touch
from urtrace.kernels.types import Form, IrType

_MAX_CHOICES = 16  # of integers that an index picks from. With more, they are unknown.
_SYSTEM_SCOPE, _RELEASES = 0, 0x4 | 0x8 | 0x10

# The variables that have been stored to. It is replaced and never changed, so paths can share it.
Private = dict[Variable, Cells]


class KernelAccess(NamedTuple):
    """One instruction's access."""

    offset: Term
    size: Term
    guards: Guards
    writes: bool
    is_atomic: bool = False
    loops: Loops = ()  # the loops around it
    is_partial: bool = False  # it touches more bytes than `size`
    is_assumed: bool = False  # the pointer went to code that could not be read
    lines: Lines = ()
    is_update: bool = False  # an atomic that reads what it then writes

    @property
    def reads(self) -> bool:
        return self.is_update or not (self.writes or self.is_assumed)


KernelAccesses = Sequence[KernelAccess]
ASSUMED_READ = KernelAccess(None, 1, (), writes=False, is_assumed=True)


class HostSharing(IntEnum):
    """What the host may touch while a kernel runs, thanks to its atomics of the system's scope."""

    NOTHING = 0
    ATOMICS = 1
    EVERYTHING = 2  # it has a release, after which the host may read all it wrote before


class Memory(Struct):
    host_sharing: HostSharing = HostSharing.NOTHING
    accesses: list[tuple[Slot, KernelAccess]] = []
    lost: set[Slot] = set()  # pointers that may come back as unknown ones
    stored: set[Slot] = set()  # those of them that were left in memory
    has_guessed_pointers: bool = False  # a launch's values have shown which words are pointers
    made_of_numbers: list[Node] = []  # addresses that no known pointer went into
    has_unknown_constants: bool = False  # the program has specialized them unseen
    _fixed: dict[Slot, Cells] = {}
    # At the instruction at hand.
    guards: Guards = ()
    loops: Loops = ()
    private: Private = {}
    lines: Lines = ()
    call_lines: Lines = ()  # of the call of the function at hand

    def fix(self, argument: int, size: int) -> None:
        """The memory behind this argument never changes, and a launch gives its bytes."""
        self._fixed[Slot(argument)] = {
            at: (1, Node(terms.ARGUMENT, (argument, at), 8)) for at in range(size)
        }

    def order(self, scope: Value, semantics: Value) -> None:
        if type(scope) is not int or scope == _SYSTEM_SCOPE:
            is_relaxed = type(semantics) is int and not semantics & _RELEASES
            shared = HostSharing.ATOMICS if is_relaxed else HostSharing.EVERYTHING
            self.host_sharing = max(self.host_sharing, shared)

    def touch(self, pointer: Value, op: Touch) -> None:
        """Note an access whose values are not followed."""
        flags = {"is_atomic": op.is_atomic, "is_partial": op.is_partial, "is_update": op.is_update}
        self._note(pointer, op.size, op.writes, **flags)
        self._lose_contents(pointer)
        if op.writes:
            self._write(pointer, None if op.is_partial else op.size, {})

    def escape(self, value: Value) -> None:
        """The value goes to code that is not read, which is assumed to read what it can reach."""
        for target in list(self._reachable(value)):
            self._note(Pointer([target._replace(offset=None)]), 1, writes=False, is_assumed=True)
            if type(base := target.base) is Variable and (cells := self.cells(base)):
                self.private = self.private | {base: _forgotten(cells)}

    def lose(self, value: Value, is_stored: bool = False) -> None:
        """The value goes into something that is not followed."""
        slots = {each.base for each in self._reachable(value) if type(each.base) is Slot}
        self.lost |= slots
        if is_stored:
            self.stored |= slots

    def load(self, pointer: Value, loaded: IrType) -> Value:
        self._note(pointer, loaded.accessed_size, writes=False)
        result: Value = None
        for n, target in enumerate(values.as_pointer(pointer) if loaded.leaves else ()):
            value = self._read(target, loaded)
            result = values.either(target.guards, value, result) if n else value
        return result

    def store(self, pointer: Value, value: Value, stored: IrType) -> None:
        self._note(pointer, stored.accessed_size, writes=True)
        self._write(pointer, stored.size, values.cells_of(value, stored))

    def copy(self, target: Value, source: Value, size: Term) -> None:
        self._note(source, size, writes=False)
        self._note(target, size, writes=True)
        match values.as_pointer(source):
            case [Target(base, int(start))] if type(size) is int:
                held = self._known(base).items()
                cells = {at - start: cell for at, cell in held if 0 <= at - start <= size - cell[0]}
                if size < 8:
                    self._lose_contents(source)
            case _:
                cells = {}
                self._lose_contents(source)
        self._write(target, size, cells)

    def cells(self, variable: Variable) -> Cells:
        return self.private.get(variable, variable.cells) or {}

    def end(self, variables: Sequence[Variable]) -> None:
        self.private = dict(self.private)
        for variable in variables:
            variable.has_ended = True
            self.private.pop(variable, None)

    def _note(self, pointer: Value, size: Term, writes: bool, **flags: Any) -> None:
        """A type whose layout is not known has a size of 0, which becomes unknown."""
        for base, offset, guards in values.as_pointer(pointer):
            if type(base) is Slot:
                access = KernelAccess(offset, size or None, self.guards + guards, writes, **flags)
                self.accesses.append((base, access._replace(loops=self.loops, lines=self.lines)))

    def _reachable(self, value: Value) -> Iterator[Target]:
        waiting, seen = [value], set()
        while waiting:
            if type(each := waiting.pop()) is dict:
                waiting += each.values()
            for target in each if type(each) is Pointer else ():
                yield target
                if type(base := target.base) is Variable and base not in seen:
                    seen.add(base)
                    waiting += (held for _, held in self.cells(base).values())

    def _lose_contents(self, pointer: Value) -> None:
        self.lose(Pointer(t for t in values.as_pointer(pointer) if type(t.base) is Variable))

    def _read(self, target: Target, loaded: IrType) -> Value:
        base, offset, _ = target
        if not (cells := self._known(base)):
            return None
        leaves = {
            at: self._cell(cells, offset + at, leaf.size)
            if type(offset) is int
            else self._any_cell(cells, combine("+", offset, at), leaf)
            for at, leaf in loaded.leaves
        }
        return values.value_of(leaves, loaded)

    def _known(self, base: Slot | Variable) -> Cells:
        return self.cells(base) if isinstance(base, Variable) else self._fixed.get(base, {})

    def _cell(self, cells: Cells, at: int, size: int) -> Value:
        """A struct may be copied in words that are wider or narrower than its members."""
        start = at if at in cells else at - at % 8
        width, value = cells.get(start, (0, None))
        if (start, width) == (at, size):
            return value
        places = (each for each in (start, *range(at + 1, at + size)) if each in cells)
        origins = {_origin(cells[each], each - at) for each in places}
        if at < start + width and len(origins) == 1 and (origin := origins.pop()):
            return Node(terms.ARGUMENT, origin, 8 * size)  # its bytes, as another type
        self.lose(value)
        if (number := term(value)) is None or size > 8:
            return None
        if at + size <= start + width:
            return combine("+", combine(">>", number, 8 * (at - start)), 0, 8 * size)
        if (start, 2 * width) != (at, size) or cells.get(at + width, (0,))[0] != width:
            return None
        upper = combine("<<", term(cells[at + width][1]), 8 * width, 8 * size)
        lower = combine("u&", number, (1 << 8 * width) - 1)
        return combine("+", upper, lower, 8 * size)

    def _any_cell(self, cells: Cells, offset: Term, leaf: IrType) -> Value:
        """One of an array, by an index that is not constant."""
        choices = {at: value for at, (size, value) in cells.items() if size == leaf.size}
        may_be_pointer = self.has_guessed_pointers and Pointer in map(type, choices.values())
        if leaf.form is Form.POINTER or may_be_pointer:
            targets = (
                values.as_pointer(value).under(combine("==", offset, at))
                for at, value in choices.items()
                if term(value) is None
            )
            return Pointer(chain(*targets)) or None
        if leaf.form is Form.FLOAT:
            return None
        self.lose(choices)
        result: Term = None
        for at, value in choices.items() if len(choices) <= _MAX_CHOICES else ():
            result = terms.choose(combine("==", offset, at), term(value), result)
        return result

    def _write(self, pointer: Value, size: Term, new: Cells) -> None:
        targets = values.as_pointer(pointer)
        for base, offset, guards in targets:
            if type(base) is not Variable or base.cells is None:
                self.lose({at: value for at, (_, value) in new.items()}, is_stored=True)
                continue
            old = self.cells(base)
            if type(offset) is int and type(size) is int:
                cells = _overwritten(old, offset, size, new)
            else:
                cells = self._indexed(old, offset, new)
            if len(targets) > 1:
                cells = _merged_cells([(guards, cells), ((), old)])
            self.private = self.private | {base: cells}

    def _indexed(self, old: Cells, offset: Term, new: Cells) -> Cells:
        """After a store by an index that is not constant. Pointers replace only pointers."""
        if not new:
            return _forgotten(old)
        cells = dict(old)
        for start, (width, value) in new.items():
            is_pointer = type(value) is Pointer
            alike = (at for at, (_, held) in old.items() if (type(held) is Pointer) == is_pointer)
            places = [at for at in alike if old[at][0] == width]
            if not places:
                self.lose(value)
            for at in places:
                guards = flow.under(combine("==", offset, at - start))
                if not is_pointer and len(places) > _MAX_CHOICES:
                    cells[at] = width, None
                elif guards is not None:
                    cells[at] = width, values.either(guards, value, cells[at][1])
        return cells


def merged_private(arrived: Sequence[tuple[Guards, Private]]) -> Private:
    """Private memory where paths meet."""
    first, *others = (private for _, private in arrived)
    differing = {
        variable: None
        for other in others
        if other is not first
        for variable in first | other
        if first.get(variable) is not other.get(variable)
    }
    return first | {
        each: _merged_cells([(g, private.get(each, each.cells or {})) for g, private in arrived])
        for each in differing
    }


def _merged_cells(arrived: Sequence[tuple[Guards, Cells]]) -> Cells:
    result = {at: cell for _, cells in arrived for at, cell in cells.items()}
    for at, cell in result.items():
        if any(cells.get(at) is not cell for _, cells in arrived):
            found = ((guards, cells.get(at, (0, None))) for guards, cells in arrived)
            alike = [(guards, held if size == cell[0] else None) for guards, (size, held) in found]
            result[at] = cell[0], values.merged(alike)
    return result


def _overwritten(old: Cells, offset: int, size: int, new: Cells) -> Cells:
    cells = dict(old)
    if old.get(offset, (0,))[0] != size or not new:
        cells |= {at: (n, None) for at, (n, _) in old.items() if offset - n < at < offset + size}
    return cells | {offset + at: cell for at, cell in new.items()}


def _forgotten(cells: Cells) -> Cells:
    """What a kernel has captured is constant, and so outlasts a store that is not followed."""
    return {at: (size, value if _is_given(value) else None) for at, (size, value) in cells.items()}


def _origin(cell: tuple[int, Value], distance: int) -> tuple[int, int] | None:
    """The argument whose bytes these are, and the offset that lies this far before them."""
    size, value = cell
    if type(value) is Node and value.operation == terms.ARGUMENT and value.bits == 8 * size:
        return value.operands[0], value.operands[1] - distance
    return None


def _is_given(value: Value) -> bool:
    return type(value) is Pointer or (type(value) is Node and value.operation == terms.ARGUMENT)
