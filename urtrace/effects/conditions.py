"""Tests a call against its header's conditions. They are walked as data, and never executed."""

import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from urtrace.api.model import Api, Condition, Field, Function, Kind, Shape, index_of
from urtrace.api.overlay import overlay
from urtrace.effects.kinds import Violation
from urtrace.effects.operands import Getter, Values

_WORD = (1 << 64) - 1
_BINARY: dict[str, Callable[[int, int], int]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&": operator.and_,
    "|": operator.or_,
    "%": operator.mod,
    "/": operator.floordiv,
    "+": lambda a, b: a + b & _WORD,
    "-": lambda a, b: a - b & _WORD,
    "*": lambda a, b: a * b & _WORD,
}
# The shim could not read what a pointer leads to, or an earlier condition would have caught this.
_UNDECIDED = (TypeError, IndexError, ZeroDivisionError)


class _Operand(NamedTuple):
    text: str
    field: Field
    get: Getter
    root: int  # the parameter that it is, or is found through


class Test:
    """Raises a ValueError if the condition names what the function does not have."""

    def __init__(self, api: Api, function: Function, condition: Condition) -> None:
        self._api, self._params, self.condition = api, function.params, condition
        self.operands: list[_Operand] = []
        self.array: int | None = None  # a parameter of which the header tests only the first
        self.members: list[int] = []  # those that it reads of that array's structs
        self.is_broken = self._number(condition.tree)

    def violations(self, values: Values) -> Iterator[Violation]:
        array = values[self.array] if self.array is not None else None
        for position in range(len(array)) if type(array) is list else [0]:
            seen = values
            if position and self.array is not None and array:
                seen = [*values[: self.array], [array[position]], *values[self.array + 1 :]]
            try:
                is_broken = self.is_broken(seen)
            except _UNDECIDED:
                continue
            if is_broken:
                shown = dict(self._shown(seen, f"[{position}]." if array else "->"))
                yield Violation(self.condition.result, self.condition.text, shown)

    def _shown(self, values: Values, arrow: str) -> Iterator[tuple[str, str]]:
        for text, field, get, _ in self.operands:
            try:
                value = get(values)
            except _UNDECIDED:
                continue
            kind, text = self._api.types[field.type].kind, text.replace("->", arrow)
            if field.shape is not Shape.VALUE or kind in (Kind.HANDLE, Kind.ADDRESS, Kind.STRING):
                yield text, "not null" if _as_number(value) else "null"
            elif kind is Kind.ENUM:
                yield text, self._api.types[field.type].name_of(value)
            else:
                yield text, f"{value:#x}" if kind is Kind.FLAGS else str(value)

    def _number(self, tree: Any) -> Getter:
        match tree:
            case int():
                return lambda values: tree
            case ["&&" | "||" as which, left, right]:
                a, b = self._number(left), self._number(right)
                if which == "&&":
                    return lambda values: bool(a(values) and b(values))
                return lambda values: bool(a(values) or b(values))
            case ["!", operand]:
                return self._number(["==", operand, 0])
            case ["?", *parts]:
                test, chosen, otherwise = map(self._number, parts)
                return lambda values: chosen(values) if test(values) else otherwise(values)
            case [str(which), left, right] if which in _BINARY:
                function, a, b = _BINARY[which], self._number(left), self._number(right)
                return lambda values: function(a(values), b(values))
        self.operands.append(found := self._operand(tree))
        return lambda values: _as_number(found.get(values))

    def _operand(self, tree: Any) -> _Operand:
        match tree:
            case str():
                index = index_of(self._params, tree)
                return _Operand(tree, self._params[index], operator.itemgetter(index), index)
            case ["[]", array, int(at)]:
                text, field, get, root = self._operand(array)
                return _Operand(f"{text}[{at}]", Field("", field.type), lambda v: get(v)[at], root)
            case ["." | "->" as which, struct, str(name)]:
                text, field, get, root = self._operand(struct)
                members = self._api.types[field.type].fields
                at = index_of(members, name)
                if which == ".":
                    return _Operand(f"{text}.{name}", members[at], lambda v: get(v)[at], root)
                if field.shape is Shape.ARRAY and field in self._params:
                    self.array = root
                    self.members.append(at)
                return _Operand(f"{text}->{name}", members[at], lambda v: get(v)[0][at], root)
        raise ValueError("not an operand")


def _as_number(value: Any) -> int:
    """What a pointer led to stands for an address that is not null."""
    return value if type(value) is int else int(value is not None)


def tests_of(api: Api, function: Function) -> Iterator[Test]:
    unused = overlay().meaning(function.name).unused
    for condition in function.conditions:
        with contextlib.suppress(ValueError, RecursionError):
            test = Test(api, function, condition)
            if all(operand.text != unused for operand in test.operands):
                yield test
