"""Operands: finds an overlay's `pRegion.size` or `propName=EMPTY` in one release's model."""

import re
from typing import NamedTuple

from urtrace.api.model import Api, Field, Function, Shape, Type, index_of
from urtrace.api.overlay import overlay

_OPERAND = re.compile(r"(?P<paths>[^!=]*)(?:(?P<is_not>!?)=(?P<names>.+))?")

Steps = tuple[tuple[int, Field], ...]  # each field of a path, with its index among its siblings


class OperandPath(NamedTuple):
    text: str
    steps: Steps
    tested: tuple[int, ...] | None = None  # the values of the enumerators that it is compared with
    is_negated: bool = False

    @property
    def field(self) -> Field:
        return self.steps[-1][1]


def resolve(
    api: Api, function: Function, fields: tuple[Field, ...], operand: str
) -> OperandPath | None:
    """None if the release lacks the operand. `fields` are parameters, or a struct's members."""
    parsed, current = _OPERAND.fullmatch(operand), overlay(function.api).current
    if not parsed:
        return None
    paths = (
        OperandPath(each, _steps(api, function, fields, each))
        for each in parsed["paths"].split("|")
    )
    path = next((path for path in paths if path.steps), None)
    if not path or not parsed["names"]:
        return path
    names = parsed["names"].split("|")
    for type in _tested_types(api, fields, path.field):
        if found := [n for n, each in type.enumerators.items() if current(each.name) in names]:
            return path._replace(tested=tuple(found), is_negated=bool(parsed["is_not"]))
    return None


def _steps(api: Api, function: Function, fields: tuple[Field, ...], path: str) -> Steps:
    for index, field in enumerate(fields):
        if path == (name := overlay(function.api).current(field.name)):
            return ((index, field),)
        if path.startswith(f"{name}."):
            rest = _steps(api, function, api.types[field.type].fields, path[len(name) + 1 :])
            return ((index, field), *rest) if rest else ()
    return ()


def _tested_types(api: Api, fields: tuple[Field, ...], field: Field) -> list[Type]:
    """The types in which to look for an enumerator. For a query's answer, those of all queries."""
    if field.shape is not Shape.BYTES or not field.typed_by:
        return [api.types[field.type]]
    queries = api.types[fields[index_of(fields, field.typed_by)].type].enumerators
    return [api.types[each.answer] for each in queries.values() if each.answer]
