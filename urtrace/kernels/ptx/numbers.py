"""PTX's instructions on numbers and predicates, as kernel IR."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from urtrace.kernels import ir
from urtrace.kernels.ptx.operands import PtxOperands, integer
from urtrace.kernels.ptx.syntax import Words, items_of, number_in

_TYPE = re.compile(r"([bsu])(8|16|32|64|128)|(?:f|bf|tf)(16|32|64)(x2)?|pred|e\dm\d\w*")
_PLAIN = {"add": "+", "sub": "-", "and": "&", "or": "|", "xor": "^", "shl": "<<"}
_SIGNED = {"div": "/", "rem": "%", "min": "min", "max": "max", "shr": ">>"}
_WITH_A_CONSTANT = {"neg": ("*", -1), "not": ("^", -1), "cnot": ("==", 0)}
_OF_PREDICATES = {"and": "and", "or": "or", "xor": "!="}
_ORDERS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ORDERS |= {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}  # the names for unsigned numbers
_EQUALITIES = {"eq": "==", "ne": "!="}
_TESTS = {*_ORDERS, *_EQUALITIES, *(f"{each}u" for each in ("eq", "ne", "lt", "le", "gt", "ge"))}
# The modifiers that are understood. Any other may change the result, which is then not followed.
_MODIFIERS = {
    **dict.fromkeys(("add", "sub"), frozenset(["cc"])),
    **dict.fromkeys(("mul", "mad", "mul24", "mad24"), frozenset(["lo", "hi", "wide", "cc"])),
    **dict.fromkeys(("min", "max"), frozenset(["relu"])),
    "setp": frozenset([*_TESTS, *_OF_PREDICATES, "ftz"]),
}


class Number(NamedTuple):
    """The type that an instruction names."""

    kind: str  # "s", "u", "b" for bits, "f" or "pred"
    bits: int

    @property
    def is_signed(self) -> bool:
        return self.kind == "s"

    @property
    def unsigned_bits(self) -> int:
        return 0 if self.is_signed else self.bits


def number_type(word: str) -> Number | None:
    if not (found := _TYPE.fullmatch(word)):
        return None
    if found[1]:
        return Number(found[1], int(found[2]))
    if word == "pred":
        return Number(word, 1)
    return Number("f", int(found[3] or 8) * (2 if found[4] else 1))


def translate(code: PtxOperands, words: Words, types: Sequence[Number], given: Words) -> bool:
    """False if the result is not followed."""
    name, type, (target, *sources) = words[0], types[-1], given
    if any(not number_type(each) and each not in _MODIFIERS.get(name, ()) for each in words[1:]):
        return False
    if name == "mov" and "{" in target + sources[0]:
        return _move_parts(code, items_of(target), items_of(sources[0]), type.bits)
    if name == "setp":
        return _compare(code, words, type, items_of(target), sources)
    if name not in ("mov", "selp") and any(each.kind == "f" for each in types):
        return False
    result = _value(code, words, types, sources)
    if result:
        code.write(target, result, types[0].unsigned_bits if name == "cvt" else 0)
    return bool(result)


def _value(code: PtxOperands, words: Words, types: Sequence[Number], given: Words) -> ir.Id | None:
    name, type, bits = words[0], types[-1], types[-1].bits

    def source(position: int) -> ir.Id:
        return code.read(given[position], bits)

    match name:
        case "mov":
            return source(0)
        case "selp":
            return code.add(ir.Select, integer(bits), code.read(given[2], 1), source(0), source(1))
        case "cvt" if len(given) == 1:
            to = types[0].bits
            if to > bits:
                return code.widened(source(0), bits, to, type.is_signed)
            return code.add(ir.Convert, integer(to), source(0), None) if to < bits else source(0)
        case "not" if bits == 1:
            return code.read(f"!{given[0]}")
        case _ if bits == 1 and name in _OF_PREDICATES:
            return code.compute(_OF_PREDICATES[name], source(0), source(1), 1)
        case _ if name in _PLAIN or name in _SIGNED:
            operator = _PLAIN.get(name) or "u" * (not type.is_signed) + _SIGNED[name]
            result = code.compute(operator, source(0), source(1), bits)
            return code.with_number("max", result, 0, bits) if "relu" in words else result
        case _ if name in _WITH_A_CONSTANT:
            operator, number = _WITH_A_CONSTANT[name]
            return code.with_number(operator, source(0), number, bits)
        case "abs":
            negative = code.with_number("*", source(0), -1, bits)
            return code.compute("max", source(0), negative, bits)
        case "mul" | "mad" | "mul24" | "mad24" if name in ("mul", "mad") or "lo" in words:
            product = _product(code, words, type, source(0), source(1))
            bits *= 2 if "wide" in words else 1
            return code.compute("+", product, source(2), bits) if name[1] == "a" else product
        case "bfe" if (start := number_in(given[1])) is not None and (n := number_in(given[2])):
            if not 0 <= start < start + n <= bits:
                return None
            if not type.is_signed:
                shifted = code.with_number("u>>", source(0), start, bits)
                return code.with_number("&", shifted, (1 << n) - 1, bits)
            raised = code.with_number("<<", source(0), bits - start - n, bits)
            return code.with_number(">>", raised, bits - n, bits)
    return None


def _product(code: PtxOperands, words: Words, type: Number, a: ir.Id, b: ir.Id) -> ir.Id:
    bits = type.bits
    if "wide" not in words and "hi" not in words:
        return code.compute("*", a, b, bits)
    a, b = (code.widened(each, bits, 2 * bits, type.is_signed) for each in (a, b))
    product = code.compute("*", a, b, 2 * bits)
    if "wide" in words:
        return product
    for _ in range(2):  # since the IR shifts by less than 64
        product = code.with_number(">>", product, bits // 2, 2 * bits)
    return code.add(ir.Convert, integer(bits), product, None)


def _compare(code: PtxOperands, words: Words, type: Number, targets: Words, given: Words) -> bool:
    test = words[1][:2]  # a third letter says how NaN compares
    if test in _EQUALITIES:
        operator = "f" * (type.kind == "f") + _EQUALITIES[test]
    elif test in _ORDERS:
        operator = {"f": "f", "s": ""}.get(type.kind, "u") + _ORDERS[test]
    else:
        return False
    left, right = (code.read(each, type.bits) for each in given[:2])
    result = code.compute(operator, left, right, type.bits)
    for position, target in enumerate(targets):
        value = code.with_number("==", result, 0, 1) if position else result
        if len(given) > 2:
            value = code.compute(_OF_PREDICATES[words[2]], value, code.read(given[2], 1), 1)
        code.write(target, value)
    return True


def _move_parts(code: PtxOperands, targets: Words, sources: Words, bits: int) -> bool:
    """Splits a register into several, or joins several. The first part is the least significant."""
    part, whole = bits // max(len(targets), len(sources)), code.number(0)
    if part < 8 or bits > 64:
        return False
    if len(sources) == 1:
        whole = code.read(sources[0], bits)
        for position, target in enumerate(targets):
            shifted = code.with_number(">>", whole, position * part, bits)
            code.write(target, code.add(ir.Convert, integer(part), shifted, None))
        return True
    for position, source in enumerate(sources):
        value = code.widened(code.read(source, part), part, bits, is_signed=False)
        shifted = code.with_number("<<", value, position * part, bits)
        whole = code.compute("|", whole, shifted, bits)
    code.write(targets[0], whole)
    return True
