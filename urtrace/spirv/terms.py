"""Integers as a kernel computes them: from its arguments and the work-item's ids."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct

_MAX_DEPTH = 100


class Node(Struct, eq=False, gc=False):
    operation: str
    operands: tuple[Any, ...] = ()  # terms, except in the two kinds of leaf
    bits: int = 64
    depth: int = 0
    varies: bool = False  # from one work-item to another
    is_linear: bool = True  # so that it only rises or only falls with an id


Term: TypeAlias = int | Node | None  # None is unknown, as is whatever global memory holds


class Guard(NamedTuple):
    condition: Node
    holds: bool


Guards = tuple[Guard, ...]

ARGUMENT, BUILT_IN = "argument", "built-in"  # the leaves
FIRST_PASS = "first pass"
_CHOICE, _ESTIMATE, _UNKNOWN = "choice", "estimate", "unknown"


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


# A name that starts with "u" takes its operands as unsigned.
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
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
_LINEAR = {"+", "-", "*", "<<", "and", "u&", "<", "<=", ">", ">=", "u<", "u<=", "u>", "u>="}
_ZERO_IF_EITHER_IS, _ZERO_IF_FIRST_IS = {"*", "&", "and"}, {"/", "u/", "%", "u%", "<<", ">>", "u>>"}


def combine(operation: str, a: Term, b: Term, bits: int = 64) -> Term:
    if not isinstance(a, Node) and not isinstance(b, Node):
        return _compute(operation, a, b, bits)
    if (operation == "+" and b == 0 and bits == 64) or (operation == "*" and b == 1):
        return a
    return _node(operation, (a, b), bits, operation in _LINEAR)


def choose(condition: Term, chosen: Term, otherwise: Term) -> Term:
    if type(condition) is int or chosen == otherwise:
        return chosen if condition else otherwise
    return _node(_CHOICE, (condition, chosen, otherwise), 64, False)


def estimate(term: Term) -> Term:
    """A loop's first pass stands in for its last: near enough for an address, not for a guard."""
    is_estimate = type(term) is Node and term.operation == _ESTIMATE
    return term if term is None or is_estimate else _node(_ESTIMATE, (term,), 64, False)


def first_pass(condition: Term) -> Term:
    """A test inside a loop, which a later pass may answer otherwise."""
    return None if condition is None else _node(FIRST_PASS, (condition,), 64, True)


def unknown_condition() -> Node:
    return Node(_UNKNOWN, varies=True, is_linear=False)


def conjunction(guards: Guards) -> Term:
    result: Term = 1
    for condition, holds in guards:
        term = condition if holds else combine("==", condition, 0)
        result = term if result == 1 else combine("and", result, term)
    return result


def _node(operation: str, operands: tuple[Term, ...], bits: int, is_linear: bool) -> Term:
    depth, varies, stays_linear = 0, False, True
    for operand in operands:
        if type(operand) is Node:
            depth = max(depth, operand.depth)
            varies |= operand.varies
            stays_linear &= operand.is_linear
    if depth >= _MAX_DEPTH:
        return None
    return Node(
        operation, operands, bits, depth + 1, varies, stays_linear and (is_linear or not varies)
    )


def _compute(operation: str, a: int | None, b: int | None, bits: int) -> int | None:
    if a is None or b is None:
        if operation == "or":
            return 1 if a or b else None
        if operation in _ZERO_IF_EITHER_IS and 0 in (a, b):
            return 0
        return 0 if a == 0 and operation in _ZERO_IF_FIRST_IS else None
    if operation[0] == "u":
        a, b = a % (1 << bits), b % (1 << bits)
    half = 1 << bits - 1
    return (_OPERATIONS[operation](a, b) + half) % (2 * half) - half


class Evaluator:
    """The values of terms for one work-item."""

    def __init__(self, leaf: Callable[[Node], int | None], estimates: bool = False) -> None:
        self._estimates = estimates
        self._leaf = leaf
        self._known: dict[Node, int | None] = {}

    def value(self, term: Term) -> int | None:
        if not isinstance(term, Node):
            return term
        if term not in self._known:
            self._known[term] = self._evaluate(term)
        return self._known[term]

    def passes(self, guards: Guards) -> bool | None:
        result: bool | None = True
        for condition, holds in guards:
            if (value := self.value(condition)) is None:
                result = None
            elif bool(value) != holds:
                return False
        return result

    def _evaluate(self, node: Node) -> int | None:
        operation, operands = node.operation, node.operands
        if operation in _OPERATIONS:
            return _compute(operation, self.value(operands[0]), self.value(operands[1]), node.bits)
        if operation == _CHOICE:
            if (condition := self.value(operands[0])) is not None:
                return self.value(operands[1 if condition else 2])
            first = self.value(operands[1])
            return first if self._estimates or first == self.value(operands[2]) else None
        if operation == FIRST_PASS:
            return self.value(operands[0])
        if operation == _ESTIMATE:
            return self.value(operands[0]) if self._estimates else None
        return None if operation == _UNKNOWN else self._leaf(node)
