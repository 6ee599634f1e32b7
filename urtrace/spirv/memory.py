"""Loads and stores: followed in private memory, and noted where they reach an argument's."""

from collections import defaultdict
from typing import NamedTuple

from urtrace.spirv import terms
from urtrace.spirv.terms import Guards, Node, Term
from urtrace.spirv.types import Form, Type
from urtrace.spirv.values import Pointer, Slot, Target, Value, Variable, blurred, either

_MAX_USES = 16  # of each direction, for one pointer


class Use(NamedTuple):
    """One instruction's access, as the first pass of each loop around it makes it."""

    offset: Term
    size: Term
    guards: Guards
    writes: bool
    is_atomic: bool = False


class Memory:
    def __init__(self) -> None:
        self.uses: dict[Slot, list[Use]] = defaultdict(list)  # empty where it only escapes
        self.writes_elsewhere = False  # through a pointer that no argument holds
        self.stored: list[tuple[Variable, int]] = []
        self.guards: Guards = ()  # of the instruction at hand

    def touch(self, pointer: Value, size: Term, writes: bool, is_atomic: bool = False) -> None:
        if type(pointer) is not Pointer:
            self.writes_elsewhere |= writes
            return
        for base, offset, guards in pointer:
            if type(base) is Slot:
                self.note(base, Use(offset, size, self.guards + guards, writes, is_atomic))

    def note(self, slot: Slot, use: Use) -> None:
        uses = self.uses[slot]
        if sum(each.writes == use.writes for each in uses) < _MAX_USES:
            uses.append(use)

    def escape(self, value: Value) -> None:
        """The pointer goes where it cannot be followed."""
        for pointer in value.values() if type(value) is dict else [value]:
            for target in pointer if type(pointer) is Pointer else ():
                if type(target.base) is Slot:
                    self.uses.setdefault(target.base, [])
                    self.writes_elsewhere = True

    def load(self, pointer: Value, loaded: Type) -> Value:
        self.touch(pointer, loaded.size, writes=False)
        result: Value = None
        for n, target in enumerate(pointer if type(pointer) is Pointer else ()):
            value = _read(target, loaded)
            result = either(target.guards, value, result) if n else value
        return result

    def store(self, pointer: Value, value: Value, stored: Type) -> None:
        self.touch(pointer, stored.size, writes=True)
        leaves = value if type(value) is dict else {} if stored.is_composite else {0: value}
        self._write(pointer, [(at, leaf.size, leaves.get(at)) for at, leaf in stored.leaves])

    def copy(self, target: Value, source: Value, size: Term) -> None:
        self.touch(source, size, writes=False)
        self.touch(target, size, writes=True)
        cells: dict[int, tuple[int, Value]] = {}
        if type(size) is int:
            cells = {at: (width, None) for at, (width, _) in _cells(target, size).items()}
            cells |= _cells(source, size)
        self._write(target, [(at, width, value) for at, (width, value) in cells.items()])

    def forget_stores(self, since: int) -> None:
        for variable, at in dict.fromkeys(self.stored[since:]):
            if variable.cells:
                size, value = variable.cells[at]
                variable.cells[at] = size, blurred(value)

    def _write(self, pointer: Value, cells: list[tuple[int, int, Value]]) -> None:
        for base, offset, guards in pointer if type(pointer) is Pointer else ():
            if type(base) is not Variable or base.cells is None or type(offset) is not int:
                self.escape({at: value for at, _, value in cells})
                continue
            for at, size, value in cells:
                if old := base.cells.get(offset + at):
                    value = either(self.guards[base.guards :] + guards, value, old[1])
                base.cells[offset + at] = size, value
                self.stored.append((base, offset + at))


def _cells(pointer: Value, size: int) -> dict[int, tuple[int, Value]]:
    if type(pointer) is not Pointer or len(pointer) != 1:
        return {}
    base, start, _ = pointer[0]
    if type(base) is not Variable or not base.cells or type(start) is not int:
        return {}
    return {at - start: cell for at, cell in base.cells.items() if 0 <= at - start < size}


def _read(target: Target, loaded: Type) -> Value:
    base, offset, _ = target
    if type(base) is not Variable or not base.cells:
        return None
    if type(offset) is not int:
        return _any_pointer(base.cells, offset) if loaded.form is Form.POINTER else None
    leaves = {at: _cell(base.cells, offset + at, leaf.size) for at, leaf in loaded.leaves}
    return leaves if loaded.is_composite else leaves.get(0)


def _cell(cells: dict[int, tuple[int, Value]], at: int, size: int) -> Value:
    width, value = cells.get(at, (0, None))
    if width == size:
        return value
    if type(value) is Node and value.operation == terms.ARGUMENT:  # its bytes, as another type
        return Node(terms.ARGUMENT, value.operands, 8 * size)
    return None


def _any_pointer(cells: dict[int, tuple[int, Value]], offset: Term) -> Value:
    """One of an array of pointers, by an index that is not constant."""
    result: Value = None
    for at, (_, value) in cells.items():
        if type(value) is Pointer:
            is_here = terms.combine("==", offset, at)
            condition = is_here if type(is_here) is Node else terms.unknown_condition()
            result = either((terms.Guard(condition, True),), value, result)
    return result
