"""A module's constants and global variables, as one program has specialized them."""

from collections.abc import Mapping, Sequence

from urtrace.spirv import terms
from urtrace.spirv.instructions import Frame
from urtrace.spirv.memory import Memory
from urtrace.spirv.module import Module
from urtrace.spirv.terms import Node
from urtrace.spirv.types import OPAQUE, Form, Type
from urtrace.spirv.values import NULL, Cells, Pointer, Target, Value, Variable, value_of

_SAME_FOR_ALL = {24, 25, 30, 31, 32, 33, 36, 37, 38, 39}  # built-ins: sizes and offsets
_COMPOSITE_CONSTRUCT = 80


class Constants(Frame):
    """Each is worked out when it is first used, since a module may hold many kernels."""

    def __init__(self, module: Module, memory: Memory, specialized: Mapping[int, bytes]) -> None:
        super().__init__(module, memory, None)
        self._specialized = specialized

    def value(self, id: int) -> Value:
        if id not in self.values and id in self._module.declared:
            self.values[id] = None
            self._declare(*self._module.declared[id])
        return self.values.get(id)

    def _declare(self, opcode: int, operands: Sequence[int]) -> None:
        module, id = self._module, operands[1]
        declared = module.types.get(operands[0], OPAQUE)
        if id in module.constants:
            self.values[id] = self._integer(id, declared)
        elif opcode in (1, 46):  # Undef, ConstantNull
            zero = 0 if opcode == 46 else None
            leaves = {at: NULL if t.form is Form.POINTER else zero for at, t in declared.leaves}
            self.values[id] = value_of(dict(leaves), declared)
        elif opcode in (44, 51):  # ConstantComposite, SpecConstantComposite
            self.execute(_COMPOSITE_CONSTRUCT, operands)
        elif opcode == 52:  # SpecConstantOp
            self.execute(operands[2], [*operands[:2], *operands[3:]])
        elif opcode in (59, 4418):  # Variable, UntypedVariableKHR
            self.values[id] = Pointer([Target(Variable(self._built_in(id, declared)))])

    def _integer(self, id: int, declared: Type) -> int | None:
        data = self._specialized.get(self._module.spec_ids.get(id, -1))
        if data is None:
            return self._module.constants[id]
        if self._module.declared[id][0] in (48, 49):  # SpecConstantTrue, SpecConstantFalse
            return int(any(data)) if data else None
        return int.from_bytes(data[: declared.size], "little", signed=True) if data else None

    def _built_in(self, id: int, pointer: Type) -> Cells | None:
        if not (which := self._module.built_ins.get(id)) or not pointer.element:
            return None
        return {
            at: (leaf.size, Node(terms.BUILT_IN, (which, axis), varies=which not in _SAME_FOR_ALL))
            for axis, (at, leaf) in enumerate(pointer.element.leaves[:3])
        }
