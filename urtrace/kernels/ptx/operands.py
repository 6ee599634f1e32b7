"""Operands: gives PTX's registers, numbers and addresses their ids in one function's IR."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

from urtrace.kernels import ir, types
from urtrace.kernels.ptx.symbols import PtxSymbols
from urtrace.kernels.ptx.syntax import PtxVariable, number_in
from urtrace.kernels.types import BOOL, OPAQUE, WORD, Form, IrType

_BUILT_INS = {
    "%tid": "LocalInvocationId",
    "%ntid": "WorkgroupSize",
    "%ctaid": "WorkgroupId",
    "%nctaid": "NumWorkgroups",
    "%laneid": "SubgroupLocalInvocationId",
}
_TESTS = ("==", "!=", "<", "<=", ">", ">=")
GLOBAL, PRIVATE = types.GLOBAL_POINTER, types.pointer(OPAQUE)


@cache
def integer(bits: int) -> IrType:
    return types.scalar(Form.INTEGER, bits)


class PtxOperands:
    """The IR defines each id once. So a register that is set in several places is a variable."""

    def __init__(self, module: PtxSymbols, settings: Counter[str]) -> None:
        self.module, self.number, self._settings = module, module.literal, settings
        self.entry = self.block = ir.Block(module.new_id())
        self.symbols: dict[str, ir.Id] = {}  # pointers to parameters and to private memory
        self.registers: dict[str, ir.Id] = {}
        self.assigned: list[tuple[str, ir.Id]] = []  # each register's value, in the code's order
        self._widths: dict[str, int] = {}

    def add(self, kind: Callable[..., ir.Operation], type: IrType, *operands: Any) -> ir.Id:
        self.block.code.append(kind(id := self.module.new_id(), type, *operands))
        return id

    def do(self, kind: Callable[..., ir.Operation], *operands: Any, type: IrType = OPAQUE) -> None:
        self.block.code.append(kind(0, type, *operands))

    def declare_register(self, register: PtxVariable) -> None:
        self._widths[register.name + "<" * register.is_family] = register.bits

    def declare_memory(self, name: str) -> None:
        if name not in self.symbols:
            self.symbols[name] = self._variable(OPAQUE)

    def width_of(self, operand: str) -> int:
        """0 if it is no register."""
        return self._widths.get(operand) or self._widths.get(operand.rstrip("0123456789") + "<", 0)

    def read(self, operand: str, bits: int = 64) -> ir.Id:
        """The id of an operand's value. The IR holds every number sign-extended."""
        if operand.startswith("!"):
            return self.with_number("==", self.read(operand.lstrip("!"), 1), 0, 1)
        if (number := 32 if operand == "WARP_SZ" else number_in(operand)) is not None:
            half = 1 << bits - 1
            signed = (number + half) % (2 * half) - half
            return self.number(int(bool(number)) if bits == 1 else signed)
        if width := self.width_of(operand):
            id = self._id(operand)
            id = self.add(ir.Load, integer(width), id) if self._settings[operand] > 1 else id
            return self.add(ir.Convert, integer(bits), id, None) if width > bits > 1 else id
        if operand.startswith("%"):
            return self._special(operand)
        return self.symbols.get(operand) or self.module.variable(operand)

    def write(self, register: str, value: ir.Id, unsigned_bits: int = 0) -> None:
        if not (width := self.width_of(register)):
            return
        if 0 < unsigned_bits < width:
            value = self.add(ir.Convert, integer(width), value, unsigned_bits)
        self.assigned.append((register, value))
        if self._settings[register] > 1:
            self.do(ir.Store, self._id(register), value, type=integer(width))
        else:
            self.block.code.append(ir.Copy(self._id(register), integer(width), value))

    def address(self, operand: str, type: IrType = GLOBAL) -> ir.Id:
        base, *offsets = re.sub(r"[\[\]\s]", "", operand).split("+")
        pointer = self.add(ir.Copy, type, self.read(base))
        return self.moved(pointer, sum(number_in(each) or 0 for each in offsets), type)

    def moved(self, pointer: ir.Id, bytes: int, type: IrType = GLOBAL) -> ir.Id:
        return self.add(ir.Offset, type, pointer, [(self.number(bytes), 1)]) if bytes else pointer

    def unknown(self) -> ir.Id:
        return self.add(ir.Operation, WORD)

    def compute(self, operator: str, left: ir.Id, right: ir.Id, bits: int) -> ir.Id:
        type = BOOL if bits == 1 or operator.lstrip("uf") in _TESTS else integer(bits)
        return self.add(ir.Arithmetic, type, operator, left, right, max(bits, 8))

    def with_number(self, operator: str, left: ir.Id, right: int, bits: int) -> ir.Id:
        return self.compute(operator, left, self.number(right), bits)

    def widened(self, value: ir.Id, bits: int, to: int, is_signed: bool) -> ir.Id:
        return value if is_signed else self.add(ir.Convert, integer(to), value, bits)

    def _id(self, register: str) -> ir.Id:
        if register not in self.registers:
            is_variable, type = self._settings[register] > 1, integer(self.width_of(register))
            self.registers[register] = self._variable(type) if is_variable else self.module.new_id()
        return self.registers[register]

    def _variable(self, held: IrType) -> ir.Id:
        self.entry.code.append(ir.Local(id := self.module.new_id(), types.pointer(held)))
        return id

    def _special(self, register: str) -> ir.Id:
        name, _, axis = register.partition(".")
        if name not in _BUILT_INS:
            return self.unknown()
        numbers = self.module.built_in(_BUILT_INS[name])
        return self.add(ir.Load, integer(32), self.moved(numbers, 4 * "xyz".index(axis), PRIVATE))
