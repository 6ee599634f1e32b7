"""Symbols: gives ids to a PTX module's functions, constants and built-in variables."""

import itertools
from collections.abc import Sequence

from urtrace.kernels import ir, types
from urtrace.kernels.ptx.syntax import Text
from urtrace.kernels.types import OPAQUE, WORD

_VARIABLE = types.pointer(OPAQUE)


class PtxSymbols:
    def __init__(self, ptx: bytes) -> None:
        self.text = Text(ptx)
        self.new_id = itertools.count(1).__next__
        self.function_ids = {name: self.new_id() for name in self.text.functions}
        self.variable_names: dict[ir.Id, str] = {}
        self._definitions: dict[ir.Id, ir.Operation] = {}
        self._ids: dict[object, ir.Id] = {}

    def definition(self, id: ir.Id) -> Sequence[ir.Operation]:
        return [self._definitions[id]] if id in self._definitions else []

    def literal(self, number: int) -> ir.Id:
        return self._defined(number, ir.Constant(0, WORD, number))

    def variable(self, name: str) -> ir.Id:
        """A pointer to a variable, whose values are not followed."""
        self.variable_names[id := self._defined((name,), ir.Global(0, _VARIABLE, None))] = name
        return id

    def built_in(self, built_in: ir.BuiltIn) -> ir.Id:
        """A pointer to its three numbers."""
        numbers = types.array(types.scalar(types.Form.INTEGER, 32), 3)
        return self._defined(built_in, ir.Global(0, types.pointer(numbers), built_in))

    def _defined(self, key: object, operation: ir.Operation) -> ir.Id:
        if key not in self._ids:
            self._ids[key] = operation.result = self.new_id()
            self._definitions[operation.result] = operation
        return self._ids[key]
