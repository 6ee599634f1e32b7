"""PTX's instructions on memory, as kernel IR."""

import re
from collections.abc import Sequence

from urtrace.kernels import ir
from urtrace.kernels.ptx.numbers import Number, number_type
from urtrace.kernels.ptx.operands import GLOBAL, PRIVATE, PtxOperands, integer
from urtrace.kernels.ptx.syntax import Words, items_of, number_in

# As SPIR-V numbers them.
_SYSTEM, _DEVICE, _RELAXED, _RELEASES = 0, 1, 0, 0x8
_NOT_GLOBAL = ("shared", "local", "param", "const")
_ATOMIC = {"relaxed", "acquire", "release", "volatile"}  # older GPUs make do with the last
# These name no global memory, or only hint at it. Images are not followed.
HARMLESS = {"prefetch", "prefetchu", "mbarrier", "ldmatrix", "stmatrix", "applypriority"}
HARMLESS |= {"tex", "tld4", "txq", "suld", "sust", "sured", "suq"}
MOVES = ("ld", "ldu", "st", "atom", "red")
# The modifiers of those that are understood. Any other may change which bytes are touched.
_MODIFIER = re.compile(
    r"(global|shared|local|param|const)(::\w+)?|weak|relaxed|acquire|release|acq_rel|volatile|mmio"
    r"|cta|cluster|gpu|sys|nc|ca|cg|cs|lu|cv|wb|wt|L[12]::\w+|v[248]"
    r"|add|inc|dec|min|max|and|or|xor|cas|exch|noftz"
)


def translate(code: PtxOperands, words: Words, types: Sequence[Number], given: Words) -> bool:
    """False if its results, if it has any, are not followed."""
    name, is_global = words[0], not any(each.startswith(_NOT_GLOBAL) for each in words)
    kind = GLOBAL if is_global else PRIVATE
    addresses = [each for each in given if each.startswith("[")]
    if name == "cvta":
        code.write(given[0], code.add(ir.Copy, kind, code.read(given[1])))
        return True
    if name in ("membar", "fence"):
        _order(code, words, releases=True)
    elif not addresses or name in HARMLESS:
        pass
    elif name in MOVES and not is_understood(words):
        code.do(ir.Escape, [*(code.address(each, kind) for each in addresses), code.unknown()])
    elif name in ("ld", "ldu", "st") and (not is_global or _ATOMIC.isdisjoint(words)):
        _move(code, name == "st", code.address(addresses[0], kind), types[-1], given)
        return True
    elif name in ("ld", "st", "atom", "red"):
        _atomic(code, words, code.address(addresses[0], kind), types[-1], given)
    elif words[:2] == ["cp", "async"] and "bulk" not in words and "global" in words:
        # A fourth operand may say that fewer bytes are read.
        size = number_in(given[2]) if len(given) == 3 else None
        code.do(ir.Touch, code.address(addresses[1]), size or 1, False, False, size is None)
    elif name == "wmma":
        code.do(ir.Touch, code.address(addresses[0], kind), 1, "store" in words, False, True)
    elif is_global or "global" in words:
        code.do(ir.Escape, [*(code.address(each) for each in addresses), code.unknown()])
    return False


def is_understood(words: Words) -> bool:
    return all(number_type(each) or _MODIFIER.fullmatch(each) for each in words[1:])


def _move(code: PtxOperands, writes: bool, pointer: ir.Id, type: Number, given: Words) -> None:
    for position, item in enumerate(items_of(given[writes])):
        place = code.moved(pointer, position * type.bits // 8)
        if writes:
            code.do(ir.Store, place, code.read(item, type.bits), type=integer(type.bits))
        else:
            code.write(item, code.add(ir.Load, integer(type.bits), place), type.unsigned_bits)


def _atomic(code: PtxOperands, words: Words, pointer: ir.Id, type: Number, given: Words) -> None:
    name, values = words[0], given[2:] if words[0] == "atom" else given[1:]
    size = type.bits // 8 * len(items_of(given[0 if name == "ld" else -1]))
    code.do(ir.Touch, pointer, size, name != "ld", True, False, None, name in ("atom", "red"))
    _order(code, words, releases="release" in words or "acq_rel" in words)
    if name != "ld":
        code.do(ir.Lose, [code.read(item) for each in values for item in items_of(each)], True)


def _order(code: PtxOperands, words: Words, releases: bool) -> None:
    scope = _SYSTEM if "sys" in words or "volatile" in words else _DEVICE
    code.do(ir.Order, code.number(scope), code.number(_RELEASES if releases else _RELAXED))
