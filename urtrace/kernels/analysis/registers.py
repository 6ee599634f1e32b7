"""Registers: the values of a function's ids, and what each operation of the IR does to them."""

from collections.abc import Iterable, Mapping

from urtrace.kernels import ir
from urtrace.kernels.analysis import terms, values
from urtrace.kernels.analysis.flow import under
from urtrace.kernels.analysis.memory import Memory
from urtrace.kernels.analysis.terms import Node, Term, combine
from urtrace.kernels.analysis.values import NULL, Cells, Pointer, Value, Variable, as_pointer, term
from urtrace.kernels.types import OPAQUE, Form, IrType

_OF_TWO_POINTERS = {"-", "==", "!=", "u<", "u<=", "u>", "u>=", "<", "<=", ">", ">="}
_MAX_CELLS = 64  # of a variable whose layout is known before it is stored to


class Registers:
    """The registers of one call of a function."""

    def __init__(self, memory: Memory, globals: "Registers | None") -> None:
        self._memory, self._globals = memory, globals
        self.values: dict[ir.Id, Value] = {}
        self.variables: list[Variable] = []
        self._level = len(memory.loops)
        self._types: dict[ir.Id, IrType] = {}

    def value(self, id: ir.Id) -> Value:
        if id in self.values or not self._globals:
            return self.values.get(id)
        return self._globals.value(id)

    def define(self, id: ir.Id, type: IrType, value: Value) -> None:
        self._types[id] = type
        if type.form is Form.POINTER and not isinstance(value, Pointer):
            if isinstance(value, Node) and type.storage == "global":
                self._memory.made_of_numbers.append(value)
            value = as_pointer(value) if type.storage == "global" else values.UNFOLLOWED
        self.values[id] = value

    def escape(self, ids: Iterable[ir.Id]) -> None:
        """These go to code that is not read, for which any unknown 64 bits may be an address."""
        for id in filter(self.values.__contains__, ids):
            cells = values.cells_of(self.values[id], self._types[id])
            for at, leaf in self._types[id].leaves:
                is_unknown = cells[at] == (8, None) and leaf.form is not Form.FLOAT
                self._memory.escape(values.STRAY if is_unknown else cells[at][1])

    def execute(self, operation: ir.Operation) -> None:
        result = self._result(operation)
        if operation.result:
            self.define(operation.result, operation.type, result)

    def _result(self, op: ir.Operation) -> Value:
        memory, value = self._memory, self.value
        match op:
            case ir.Load():
                return memory.load(value(op.pointer), op.type)
            case ir.Locate():
                memory.lines = ir.without_entry(op.lines + memory.call_lines)
            case ir.Copy():
                return value(op.value)
            case ir.Store():
                memory.store(value(op.pointer), value(op.value), op.type)
            case ir.Offset() if type(pointer := value(op.pointer)) is Pointer:
                return pointer.moved(self._distance(op.steps))
            case ir.Arithmetic():
                return self._arithmetic(op)
            case ir.Local():
                return self._variable(op.type.element or OPAQUE)
            case ir.Convert():
                return self._converted(op, value(op.value))
            case ir.Select():
                guards = under(term(value(op.condition)))
                chosen, otherwise = value(op.chosen), value(op.otherwise)
                return otherwise if guards is None else values.either(guards, chosen, otherwise)
            case ir.Extract() if type(leaves := value(op.composite)) is dict:
                if type(start := value(op.offset)) is int:
                    inside = {at: leaves.get(start + at) for at, _ in op.type.leaves}
                    return values.value_of(inside, op.type)
                memory.lose(leaves)
            case ir.Insert():
                whole = None if op.composite is None else value(op.composite)
                leaves = dict(whole) if type(whole) is dict else {}
                for start, id in op.parts:
                    added = part if type(part := value(id)) is dict else {0: part}
                    leaves |= {start + at: leaf for at, leaf in added.items()}
                return leaves
            case ir.Exchange():
                sent = [values.changed(value(id), _if_uniform) for id in op.values]
                return values.either(under(None) or (), sent[0], sent[-1])
            case ir.CopyMemory():
                memory.copy(value(op.target), value(op.source), term(value(op.size)))
            case ir.Touch():
                moved = as_pointer(value(op.pointer)).moved(self._distance(filter(None, [op.step])))
                memory.touch(moved, op)
            case ir.Order():
                memory.order(value(op.scope), value(op.semantics))
            case ir.Lose():
                for id in op.values:
                    memory.lose(value(id), op.is_stored)
            case ir.Escape():
                self.escape(op.values)
            case ir.Malformed():
                raise ValueError("a malformed instruction")
        return None

    def _distance(self, steps: Iterable[tuple[ir.Id, int | None]]) -> Term:
        distance: Term = 0
        for index, size in steps:
            step = combine("*", term(self.value(index)), size)
            distance = step if distance == 0 else combine("+", distance, step)
        return distance

    def _variable(self, held: IrType) -> Pointer:
        if len(self._memory.loops) > self._level:
            raise ValueError("a variable that is not in its function's first block")
        leaves = held.leaves if len(held.leaves) <= _MAX_CELLS else []
        cells = {at: (t.size, NULL if t.form is Form.POINTER else None) for at, t in leaves}
        self.variables.append(Variable(dict(cells)))
        return Pointer.to(self.variables[-1])

    def _converted(self, convert: ir.Convert, value: Value) -> Value:
        if type(value) is Pointer:  # ESIMD names a buffer by part of its address
            return value
        if type(value) is dict:
            self._memory.lose(value)
            return None
        bits = 8 * convert.type.size or 64
        if convert.kept_bits is None:
            return combine("+", term(value), 0, bits)
        return combine("u&", term(value), (1 << convert.kept_bits) - 1, bits)

    def _arithmetic(self, op: ir.Arithmetic) -> Value:
        a, b, operator = self.value(op.left), self.value(op.right), op.operator
        if type(b) is Pointer and operator == "+":
            a, b = b, a
        if type(a) is Pointer and type(b) is Pointer and operator in _OF_TWO_POINTERS:
            if len(a) == len(b) == 1 and a[0].base == b[0].base:
                return combine(operator.removeprefix("u"), a[0].offset, b[0].offset)
            return None
        if type(a) is Pointer and type(b) is not Pointer and op.type.size == 8:
            # An address as an integer. Masks align it, which moves it by an unknown amount.
            distance = combine("*", term(b), -1) if operator == "-" else term(b)
            if operator == "|" and _is_private(a) and type(b) is int:  # a compiler's way to add
                return Pointer(t._replace(offset=combine("|", t.offset, b)) for t in a)
            if operator in "+-&|":
                return a.moved(distance if operator in "+-" else None)
        for each in (a, b) if op.type.size >= 8 else ():
            if type(each) in (Pointer, dict):
                self._memory.lose(each)
        is_integer = op.type.form is Form.INTEGER
        return combine(operator, term(a), term(b), op.bits) if is_integer else None


class Globals(Registers):
    """A module's constants and variables, as one program has specialized them.

    Each is worked out when it is first used, since a module may hold many kernels.
    """

    def __init__(self, module: ir.IrModule, memory: Memory, given: Mapping[int, bytes]) -> None:
        super().__init__(memory, None)
        self._module, self._specialized = module, given

    def value(self, id: ir.Id) -> Value:
        if id not in self.values:
            self.values[id] = None
            for operation in self._module.definition(id):
                self.execute(operation)
        return self.values[id]

    def _result(self, op: ir.Operation) -> Value:
        if type(op) is ir.Global:
            return Pointer.to(Variable(_built_in(op)))
        if type(op) is not ir.Constant:
            return super()._result(op)
        data = None if op.spec_id is None else self._specialized.get(op.spec_id)
        if data is None:
            leaves = {at: NULL if t.form is Form.POINTER else op.value for at, t in op.type.leaves}
            return values.value_of(dict(leaves), op.type)
        number = int.from_bytes(data[: op.type.size], "little", signed=True)
        self._memory.has_unknown_constants |= not data
        return (int(any(data)) if op.is_bool else number) if data else None


def _built_in(variable: ir.Global) -> Cells | None:
    if not (which := variable.built_in) or not variable.type.element:
        return None
    varies = which.endswith(("Id", "Index"))
    return {
        at: (leaf.size, Node(terms.BUILT_IN, (which, axis), varies=varies))
        for axis, (at, leaf) in enumerate(variable.type.element.leaves[:3])
    }


def _is_private(pointer: Pointer) -> bool:
    return all(type(each.base) is Variable for each in pointer)


def _if_uniform(value: Term) -> Term:
    return None if type(value) is Node and value.varies else value
