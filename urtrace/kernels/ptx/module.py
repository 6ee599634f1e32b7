"""A PTX module: its entry points, and its functions as kernel IR."""

from urtrace.kernels import ir
from urtrace.kernels.ptx.copies import join_byte_copies
from urtrace.kernels.ptx.reader import PtxReader
from urtrace.kernels.ptx.symbols import PtxSymbols

WARP = 32
# DPC++ writes each kernel a second time, with the launch's offset as a last parameter.
WITH_OFFSET = "_with_offset"


class PtxModule(PtxSymbols):
    """An `IrModule`. Code is translated when it is asked for, since one holds many kernels."""

    def __init__(self, ptx: bytes) -> None:
        super().__init__(ptx)
        self.imports: dict[ir.Id, bytes] = {}
        self.exports: dict[bytes, ir.Id] = {}
        self._names = {id: name for name, id in self.function_ids.items()}

    def entry_point(self, name: bytes) -> ir.EntryPoint | None:
        plain = name.decode(errors="replace")
        for each in (plain + WITH_OFFSET, plain):
            if (function := self.text.functions.get(each)) and function.is_entry:
                return ir.EntryPoint(self.function_ids[each], WARP, (), is_lowered=True)
        return None

    def function(self, id: ir.Id) -> ir.IrFunction:
        name = self._names[id]
        function = self.text.functions[name]
        plain = name.removesuffix(WITH_OFFSET)
        is_second = plain != name and plain in self.text.functions
        statements = list(self.text.statements(function.body)) if function.body else []
        if any("%envreg" in each.operands for each in statements):
            raise ValueError("NVIDIA's OpenCL passes offsets in undocumented registers")
        join_byte_copies(statements)
        return PtxReader(self, statements).function(function, function.is_entry and is_second)
