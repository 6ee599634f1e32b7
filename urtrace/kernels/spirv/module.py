"""A SPIR-V module: its functions and constants as kernel IR."""

from collections.abc import Sequence
from functools import cached_property

from urtrace.kernels import ir, types
from urtrace.kernels.spirv.declarations import SpirvDeclarations
from urtrace.kernels.spirv.lines import Cursor
from urtrace.kernels.spirv.names import name_of
from urtrace.kernels.spirv.reader import Reader
from urtrace.kernels.spirv.variable_names import VariableNames


class SpirvModule(SpirvDeclarations):
    """An `IrModule`. Code is translated when it is asked for, since one holds many kernels."""

    @cached_property
    def variable_names(self) -> VariableNames:
        return VariableNames(self)

    @cached_property
    def has_lines(self) -> bool:
        """Whether any of its code has a source line."""
        for body in self.binary.functions.values() if self.debug.may_have_lines else ():
            cursor = Cursor(self.debug)
            if any(cursor.takes(name_of("Op", op), given) and cursor.lines for op, given in body):
                return True
        return False

    def function(self, id: int) -> ir.IrFunction:
        return Reader(self).function(self.binary.functions[id])

    def definition(self, id: int) -> Sequence[ir.Operation]:
        if id not in self.declared:
            return [ir.Constant(id, types.WORD, self.numbers[id])] if id in self.numbers else []
        name, operands = self.declared[id]
        type = self.types.get(operands[0], types.OPAQUE)
        if id in self.numbers:
            is_bool = name in ("SpecConstantTrue", "SpecConstantFalse")
            return [ir.Constant(id, type, self.numbers[id], self.spec_ids.get(id), is_bool)]
        match name:
            case "Undef" | "ConstantNull":
                return [ir.Constant(id, type, None if name == "Undef" else 0)]
            case "ConstantComposite" | "SpecConstantComposite":
                return Reader(self).operations("CompositeConstruct", operands)
            case "SpecConstantOp":
                name = name_of("Op", operands[2])
                return Reader(self).operations(name, [*operands[:2], *operands[3:]])
            case "Variable" | "UntypedVariableKHR":
                return [ir.Global(id, type, self.built_ins.get(id))]
        return []
