"""A PTX module: its entry points, its constants and symbols, and its functions as kernel IR."""

import itertools
from collections.abc import Sequence

from urtrace.kernels import ir, types
from urtrace.kernels.ptx.reader import PtxReader
from urtrace.kernels.ptx.syntax import Text
from urtrace.kernels.types import WORD

WARP = 32
# DPC++ writes each kernel a second time, with the launch's offset as a last parameter.
_WITH_OFFSET = "_with_offset"


class PtxModule:
    """An `IrModule`. Code is translated when it is asked for, since one holds many kernels."""

    def __init__(self, ptx: bytes) -> None:
        self.text = Text(ptx)
        self.imports: dict[ir.Id, bytes] = {}
        self.exports: dict[bytes, ir.Id] = {}
        self.new_ids = itertools.count(1)
        self.function_ids = {name: next(self.new_ids) for name in self.text.functions}
        self._names = {id: name for name, id in self.function_ids.items()}
        self._definitions: dict[ir.Id, ir.Operation] = {}
        self._ids: dict[object, ir.Id] = {}

    def entry_point(self, name: bytes) -> ir.EntryPoint | None:
        plain = name.decode(errors="replace")
        for each in (plain + _WITH_OFFSET, plain):
            if (function := self.text.functions.get(each)) and function.is_entry:
                return ir.EntryPoint(self.function_ids[each], WARP, (), is_lowered=True)
        return None

    def function(self, id: ir.Id) -> ir.IrFunction:
        name = self._names[id]
        function = self.text.functions[name]
        plain = name.removesuffix(_WITH_OFFSET)
        is_second = plain != name and plain in self.text.functions
        return PtxReader(self).function(function, takes_offset=function.is_entry and is_second)

    def definition(self, id: ir.Id) -> Sequence[ir.Operation]:
        return [self._definitions[id]] if id in self._definitions else []

    def literal(self, number: int) -> ir.Id:
        return self._defined(number, ir.Constant(0, WORD, number))

    def symbol(self, built_in: ir.BuiltIn | None = None) -> ir.Id:
        """A pointer to a built-in's three numbers, or else to a variable that is not followed."""
        numbers = types.array(types.scalar(types.Form.INTEGER, 32), 3)
        return self._defined(built_in, ir.Global(0, types.pointer(numbers), built_in))

    def _defined(self, key: object, operation: ir.Operation) -> ir.Id:
        if key not in self._ids:
            self._ids[key] = operation.result = next(self.new_ids)
            self._definitions[operation.result] = operation
        return self._ids[key]
