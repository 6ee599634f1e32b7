"""Values: the definition and the type of each id that some statements use."""

from collections.abc import Sequence

from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.unset import LIFETIMES
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.types import OPAQUE, Form, IrType


class Values:
    def __init__(self, module: SpirvModule, statements: Sequence[Statement]) -> None:
        self._module = module
        self._definitions = {each.result: each for each in statements if each.result}
        # The variables that are only loaded and stored, by each pointer to them.
        self.variables = self._find_variables(statements)

    def definition(self, id: int) -> Statement | None:
        return self._definitions.get(id)

    def type_id(self, id: int) -> int:
        if id in self._definitions:
            return self._definitions[id].type
        return self._module.declared[id][1][0] if id in self._module.declared else 0

    def type(self, id: int) -> IrType:
        return self._module.types.get(self.type_id(id), OPAQUE)

    def pointee(self, pointer: int) -> IrType:
        return self.type(pointer).element or OPAQUE

    def is_pointer(self, id: int) -> bool:
        return self.type(id).form is Form.POINTER

    def is_undefined(self, id: int) -> bool:
        """This is all that a compiler may leave of a variable that is not set."""
        return self._module.declared.get(id, ("",))[0] == "Undef"

    def root_of(self, constant: int) -> int:
        """The variable that a constant pointer is derived from, or else the pointer."""
        for _ in self._module.declared:
            name, operands = self._module.declared[constant]
            if name != "SpecConstantOp" or not self.is_pointer(operands[3]):
                break
            constant = operands[3]
        return constant

    def _find_variables(self, statements: Sequence[Statement]) -> dict[int, int]:
        names: dict[int, int] = {}
        escaped: set[int] = set()
        statements = [each for each in statements if each.name not in LIFETIMES]
        used = {id for each in statements for id in each.inputs}
        for statement in statements:
            if statement.name == "Bitcast" and statement.result not in used:
                pass  # it serves only to mark a lifetime
            elif statement.name == "Variable" and not statement.inputs:
                names[statement.result] = statement.result
            elif statement.name == "PtrCastToGeneric" and statement.inputs[0] in names:
                names[statement.result] = names[statement.inputs[0]]
            else:
                escaped.update(statement.inputs[statement.name in ("Load", "Store") :])
        escaped = {names[id] for id in escaped & names.keys()}
        return {id: variable for id, variable in names.items() if variable not in escaped}
