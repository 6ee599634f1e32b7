"""Provenance: which pointer each value of a function is derived from, in code that has no types.

Such code adds words, and does not say which of them is the address. Where that cannot be told, the
sum counts as a new pointer, whose memory is looked up as the kernel runs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from urtrace.kernels import ir
from urtrace.kernels.types import Form

_KEEPS_AN_ADDRESS = ("+", "-", "|", "^", "&", "min", "max", "umin", "umax")
_MAX_STEPS = 64  # that are followed back from one value


@dataclass(frozen=True)
class Given:
    """A word of one of the kernel's arguments."""

    argument: int
    offset: int


@dataclass(frozen=True)
class OfVariable:
    """The address of a variable. DPC++ cuts each local argument from one array, at the offset that
    it passes in its place: `argument` may be such an offset."""

    variable: ir.Id
    argument: int | None = None


@dataclass(frozen=True)
class Derived:
    source: ir.Id
    is_loose: bool = False  # a word has been added that may be the distance to other memory


@dataclass(frozen=True)
class Chosen:
    chosen: ir.Id
    otherwise: ir.Id


class Underived(Enum):
    NUMBER = auto()
    DYNAMIC = auto()  # it is loaded, or made in a way that is not followed
    PARTIAL = auto()  # some bits of one, as when a compiler reaches the whole word around a byte


Source = Given | OfVariable | Derived | Chosen | Underived


class Provenance:
    def __init__(self, module: ir.IrModule, function: ir.IrFunction, is_kernel: bool) -> None:
        self._module = module
        self._made = {op.result: op for each in function.blocks for op in each.code if op.result}
        self._parameters = {each.id: at for at, each in enumerate(function.parameters)}
        self._arguments = function.parameters if is_kernel else []
        self._users: dict[ir.Id, list[ir.Id]] = defaultdict(list)
        for op in (op for each in function.blocks for op in each.code):
            if type(op) is ir.Store and self._is_register(op.pointer):
                self._users[op.value].append(op.pointer)
            for id in self._inputs(op):
                self._users[id].append(op.result)
        ids = [*self._made, *self._users]
        self._pointers = self._reached(filter(self._is_pointer, ids), lambda op: True)
        words = self._reached(filter(self._is_word, ids), lambda op: type(op) is not ir.Convert)
        self._may_be_pointers = self._pointers | words
        self._distances = self._reached(filter(self._is_distance, ids), lambda op: True)

    def of(self, id: ir.Id) -> Source:
        match self._definition(id):
            case ir.Global() | ir.Local() if not self._is_register(id):
                return OfVariable(id)
            case ir.Load(pointer=pointer) if self._is_register(pointer):
                return Derived(pointer)
            case ir.Load(pointer=pointer) if self._is_word(id):
                return self._argument_at(pointer) or Underived.DYNAMIC
            case ir.Copy(value=source) | ir.Offset(pointer=source):
                return Derived(source)
            case ir.Select(chosen=chosen, otherwise=otherwise):
                return Chosen(chosen, otherwise)
            case _ if id not in self._may_be_pointers:
                return Underived.NUMBER
            case ir.Convert(value=source):
                return Derived(source)
            case ir.Arithmetic() as op:
                return self._of_arithmetic(op)
        return Underived.DYNAMIC

    def _of_arithmetic(self, op: ir.Arithmetic) -> Source:
        if op.operator == "&":
            return Underived.PARTIAL
        base, other = op.left, op.right
        is_turned = other in self._pointers or base not in self._may_be_pointers
        if op.operator != "-" and is_turned:
            base, other = other, base
        if other in self._may_be_pointers:
            is_offset = other not in self._pointers and self._distances.isdisjoint((base, other))
            is_plain = base in self._pointers and is_offset and op.operator in ("+", "-")
            return Derived(base, is_loose=True) if is_plain else Underived.DYNAMIC
        variable, added = self._plain(base), self._arguments_added_in(other)
        is_cut = op.operator == "+" and type(self._definition(variable)) is ir.Global
        return OfVariable(variable, added[0]) if is_cut and len(added) == 1 else Derived(base)

    def _definition(self, id: ir.Id) -> ir.Operation | None:
        return self._made.get(id) or next(iter(self._module.definition(id)), None)

    def _is_register(self, id: ir.Id) -> bool:
        """Whether it is a variable that only stands for a register with several assignments."""
        made = self._made.get(id)
        return type(made) is ir.Local and bool(made.type.element and made.type.element.size)

    def _is_pointer(self, id: ir.Id) -> bool:
        match self._definition(id):
            case ir.Load(pointer=pointer) if given := self._argument_at(pointer):
                held = self._arguments[given.argument].type.element
                return bool(held and held.form is Form.POINTER)
            case ir.Global() | ir.Local() | ir.Copy() as op:
                return op.type.form is Form.POINTER and not self._is_register(id)
        return id in self._parameters

    def _is_word(self, id: ir.Id) -> bool:
        op = self._made.get(id)
        if type(op) is ir.Load and self._is_register(op.pointer):
            return False
        return op is not None and type(op) in (ir.Load, ir.Operation) and op.type.size == 8

    def _is_distance(self, id: ir.Id) -> bool:
        op = self._made.get(id)
        is_difference = type(op) is ir.Arithmetic and op.operator == "-"
        return is_difference and self._inputs(op)[1] in self._may_be_pointers

    def _inputs(self, op: ir.Operation | None) -> list[ir.Id]:
        """The values whose address its result may keep."""
        match op:
            case ir.Copy(value=id) | ir.Convert(value=id) | ir.Offset(pointer=id):
                return [id]
            case ir.Load(pointer=id) if self._is_register(id):
                return [id]
            case ir.Select():
                return [op.chosen, op.otherwise]
            case ir.Arithmetic() if op.operator in _KEEPS_AN_ADDRESS:
                return [op.left, op.right]
        return []

    def _reached(
        self, first: Iterable[ir.Id], passes: Callable[[ir.Operation], bool]
    ) -> set[ir.Id]:
        found = set(waiting := list(first))
        while waiting:
            for id in self._users.get(waiting.pop(), ()):
                if id not in found and passes(self._made[id]):
                    found.add(id)
                    waiting.append(id)
        return found

    def _plain(self, id: ir.Id) -> ir.Id:
        for _ in range(_MAX_STEPS):
            if not isinstance(op := self._made.get(id), ir.Copy | ir.Convert):
                break
            id = op.value
        return id

    def _argument_at(self, pointer: ir.Id) -> Given | None:
        offset = 0
        for _ in range(_MAX_STEPS):
            if type(op := self._made.get(pointer := self._plain(pointer))) is not ir.Offset:
                break
            index, stride = op.steps[0]
            number = self._definition(index)
            if type(number) is not ir.Constant or number.value is None or not stride:
                return None
            pointer, offset = op.pointer, offset + number.value * stride
        is_argument = self._arguments and pointer in self._parameters and offset >= 0
        return Given(self._parameters[pointer], offset) if is_argument else None

    def _arguments_added_in(self, id: ir.Id) -> list[int]:
        """The arguments of 32 bits that are terms of this sum."""
        terms, found = [id], []
        for _ in range(_MAX_STEPS):
            match self._made.get(self._plain(terms.pop())) if terms else None:
                case ir.Arithmetic(operator="+") as op:
                    terms += op.left, op.right
                case ir.Load(pointer=pointer) if given := self._argument_at(pointer):
                    held = self._arguments[given.argument].type.element
                    found += [given.argument] * bool(held and held.size == 4)
                case _ if not terms:
                    return found
        return found * (not terms)
