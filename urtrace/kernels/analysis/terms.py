"""Terms: integers as a kernel computes them, from its arguments, its ids and its loops."""

import math
import operator
import struct
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct

_MAX_DEPTH = 100  # a deeper term is unknown


class Node(Struct, eq=False, gc=False):
    operation: str
    operands: tuple[Any, ...] = ()  # terms, except in the two kinds of leaf, and a loop in AFTER
    bits: int = 64
    depth: int = 0
    varies: bool = False  # from one work-item to another
    level: int = 0  # of the innermost loop with whose passes it may change


Term: TypeAlias = int | Node | None  # None is unknown, as is whatever global memory holds


class Guard(NamedTuple):
    condition: Node
    holds: bool


Guards = tuple[Guard, ...]

ARGUMENT, BUILT_IN = "argument", "built-in"  # the leaves
CHOICE, CARRIED, AFTER, UNKNOWN = "choice", "carried", "after", "unknown"


class Loop(Struct, eq=False):
    level: int  # 1 for an outermost loop, also through calls
    repeats: Term = 0  # whether a pass is followed by another
    following: dict[Node, Term] = {}  # what each is in the next pass
    steps: dict[Node, Term] = {}  # of the values that change by a constant step

    def carry(self, first: Term, bits: int) -> Node:
        """A value that each pass gets from the one before."""
        depth = first.depth if type(first) is Node else 0
        return Node(CARRIED, (first,), bits, depth + 1, True, self.level)

    def hand_on(self, carried: Node, following: Term) -> None:
        self.following[carried] = following
        if (step := self._step(carried, following)) is not None:
            self.steps[carried] = step

    def after(self, term: Term) -> Term:
        """A term's value in the last pass."""
        if type(term) is not Node or term.level < self.level:
            return term
        if term.depth >= _MAX_DEPTH:
            return None
        return Node(AFTER, (self, term), 64, term.depth + 1, True, self.level - 1)

    def _step(self, carried: Node, term: Term) -> Term:
        if term is carried:
            return 0
        all_bits = (1 << carried.bits) - 1
        if type(term) is Node and (term.operation, *term.operands[1:]) == ("u&", all_bits):
            return self._step(carried, term.operands[0])  # it is widened, and cut again later
        if type(term) is not Node or term.operation not in ("+", "-") or term.bits < carried.bits:
            return None
        rest, added = term.operands
        if term.operation == "+" and self._changes(added):
            rest, added = added, rest
        step = None if self._changes(added) else self._step(carried, rest)
        return None if step is None else combine(term.operation, step, added, carried.bits)

    def _changes(self, term: Term) -> bool:
        return type(term) is Node and term.level >= self.level


Loops = tuple[Loop, ...]  # around an instruction, the outermost first


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


# A name that starts with "u" takes its operands as unsigned, and with "f" as floats.
_OPERATIONS: dict[str, Callable[[Any, Any], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "<<": lambda a, b: a << b % 64,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b) if b else 0,
    ">>": lambda a, b: a >> b % 64,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "min": min,
    "max": max,
}
_OPERATIONS |= {f"u{name}": function for name, function in _OPERATIONS.items()}
_ZERO_IF_EITHER_IS, _ZERO_IF_FIRST_IS = {"*", "&", "and"}, {"/", "u/", "%", "u%", "<<", ">>", "u>>"}


def combine(operation: str, a: Term, b: Term, bits: int = 64) -> Term:
    if not isinstance(a, Node) and not isinstance(b, Node):
        return compute(operation, a, b, bits)
    if (operation == "+" and b == 0 and bits == 64) or (operation == "*" and b == 1):
        return a
    return _node(operation, (a, b), bits)


def choose(condition: Term, chosen: Term, otherwise: Term) -> Term:
    if type(condition) is int or chosen == otherwise:
        return chosen if condition else otherwise
    return _node(CHOICE, (condition, chosen, otherwise), 64)


def unknown_condition() -> Node:
    return Node(UNKNOWN, varies=True)


def conjunction(guards: Guards) -> Term:
    result: Term = 1
    for condition, holds in guards:
        term = condition if holds else combine("==", condition, 0)
        result = term if result == 1 else combine("and", result, term)
    return result


def _node(operation: str, operands: tuple[Term, ...], bits: int) -> Term:
    depth, varies, level = 0, False, 0
    for operand in operands:
        if type(operand) is Node:
            depth, level = max(depth, operand.depth), max(level, operand.level)
            varies |= operand.varies
    return Node(operation, operands, bits, depth + 1, varies, level) if depth < _MAX_DEPTH else None


def compute(operation: str, a: int | None, b: int | None, bits: int) -> int | None:
    if a is None or b is None:
        if operation == "or":
            return 1 if a or b else None
        if operation in _ZERO_IF_EITHER_IS and 0 in (a, b):
            return 0
        return 0 if a == 0 and operation in _ZERO_IF_FIRST_IS else None
    if operation[0] == "f":
        x, y = _float(a, bits), _float(b, bits)
        return None if math.isnan(x) or math.isnan(y) else int(_OPERATIONS[operation[1:]](x, y))
    if operation[0] == "u":
        a, b = a % (1 << bits), b % (1 << bits)
    half = 1 << bits - 1
    return (_OPERATIONS[operation](a, b) + half) % (2 * half) - half


def _float(pattern: int, bits: int) -> float:
    if bits not in (32, 64):
        return math.nan
    data = (pattern % (1 << bits)).to_bytes(bits // 8, "little")
    return float(struct.unpack("<f" if bits == 32 else "<d", data)[0])
