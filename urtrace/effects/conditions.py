"""Conditions: the header's conditions under which a call must fail, compiled to Python."""

import contextlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from urtrace.api.model import Api, Condition, Field, Function, Kind, Shape, index_of
from urtrace.api.overlay import meaning_of
from urtrace.effects.kinds import Effect
from urtrace.effects.source import LEAVE_FAST_PATH, Source, Values

_LOGICAL = {"&&": "and", "||": "or"}
_OPERATORS = {each: each for each in ("==", "!=", "<=", ">=", *"<>&|%+-*")} | {"/": "//"}
_WRAPPING = {"+", "-", "*"}
# These are raised if the shim could not read a pointer's target, or an earlier condition is met.
UNDECIDED = (TypeError, LookupError, ZeroDivisionError)


class Violation(Effect):
    """A call meets one of its header's conditions for failing."""

    result: int
    condition: str
    operands: dict[str, str]  # the values that the condition names


class ConditionCheck:
    """Raises a ValueError if the condition names what the function does not have."""

    def __init__(self, api: Api, function: Function, condition: Condition) -> None:
        self._api, self._params, self._condition = api, function.params, condition
        self.operands: dict[str, tuple[Field, str]] = {}  # by their text, each with its source
        self._array: str | None = None  # an array of structs. The header tests only its first.
        self._code = self._truth(condition.tree)

    def fast_path(self) -> list[str]:
        """Source lines that leave the fast path if the condition is met."""
        test = f"if {self._code}: {LEAVE_FAST_PATH}"
        return [f"for e in {self._array} or (None,):", f" {test}"] if self._array else [test]

    def violation(self, values: Values) -> Violation | None:
        array = _value(self._array, values) if self._array else None
        for position, struct in enumerate(array if type(array) is list else [None]):
            if _value(self._code, values, struct):
                arrow = f"[{position}]." if array else "->"
                shown = {
                    text.replace("->", arrow): self._shown(field, value)
                    for text, (field, code) in self.operands.items()
                    if (value := _value(f"[{code}]", values, struct))
                }
                return Violation(self._condition.result, self._condition.text, shown)
        return None

    def _shown(self, field: Field, boxed: list[Any]) -> str:
        (value,), described = boxed, self._api.types[field.type]
        if self._is_followed(field):
            return "null" if value is None else "not null"
        if described.kind in (Kind.HANDLE, Kind.ADDRESS) or field.shape is not Shape.VALUE:
            return "not null" if value else "null"
        if described.kind is Kind.ENUM:
            return described.name_of(value)
        return f"{value:#x}" if described.kind is Kind.FLAGS else str(value)

    def _truth(self, tree: Any) -> str:
        match tree:
            case [str(which), left, right] if which in _LOGICAL:
                return f"({self._truth(left)} {_LOGICAL[which]} {self._truth(right)})"
            case ["!", operand] | ["==", 0, operand] | ["==", operand, 0]:
                return f"(not {self._truth(operand)})"
            case ["!=", 0, operand] | ["!=", operand, 0]:
                return self._truth(operand)
        return self._number(tree)

    def _number(self, tree: Any) -> str:
        match tree:
            case int():
                return f"({tree:d})"
            case ["&&" | "||" | "!", *_]:
                return f"bool({self._truth(tree)})"
            case ["?", test, chosen, otherwise]:
                test = self._truth(test)
                return f"({self._number(chosen)} if {test} else {self._number(otherwise)})"
            case [str(which), left, right] if which in _OPERATORS:
                mask = " & 2**64 - 1" if which in _WRAPPING else ""
                return f"({self._number(left)} {_OPERATORS[which]} {self._number(right)}{mask})"
        text, field, code = self._operand(tree)
        self.operands[text] = field, code
        return f"({code} is not None)" if self._is_followed(field) else code

    def _operand(self, tree: Any) -> tuple[str, Field, str]:
        match tree:
            case str():
                index = index_of(self._params, tree)
                return tree, self._params[index], f"v[{index}]"
            case ["[]", array, int(at)]:
                text, field, code = self._operand(array)
                return f"{text}[{at}]", Field("", field.type), f"{code}[{at:d}]"
            case ["." | "->" as which, struct, str(name)]:
                text, field, code = self._operand(struct)
                members = self._api.types[field.type].fields
                if which == "->" and field.shape is Shape.ARRAY and field in self._params:
                    self._array, code = code, "e"
                elif which == "->":
                    code += "[0]"
                at = index_of(members, name)
                return f"{text}{which}{name}", members[at], f"{code}[{at}]"
        raise ValueError("not an operand")

    def _is_followed(self, field: Field) -> bool:
        """Whether the trace holds what this pointer points to, in place of its value."""
        is_string = self._api.types[field.type].kind is Kind.STRING
        return not field.output and (field.shape is not Shape.VALUE or is_string)


def checks_of(api: Api, function: Function) -> Iterator[ConditionCheck]:
    unused = meaning_of(function).unused
    for condition in function.conditions:
        with contextlib.suppress(ValueError, RecursionError):
            if unused not in (check := ConditionCheck(api, function, condition)).operands:
                yield check


def _value(code: str, values: Values, struct: object = None) -> Any:
    with contextlib.suppress(*UNDECIDED):
        return _compiled(code)(values, struct)


@lru_cache(maxsize=1024)
def _compiled(code: str) -> Callable[[Values, object], Any]:
    return Source().function("v, e", [f"return {code}"])
