"""Readers for the operands that take a loop: nested arrays, answers and chains of structs."""

from typing import Any

from urtrace.api.model import STRUCT_TAG, Api, Field, Kind, Shape, index_of
from urtrace.api.operands import OperandPath
from urtrace.api.overlay import overlay, word_for
from urtrace.effects.kinds import Setting
from urtrace.effects.source import Values


def elements(path: OperandPath, values: Values) -> list[Any]:
    """Every value at the end of a path, through any pointers and arrays on the way."""
    found = [values]
    for index, field in path.steps:
        found = [struct[index] for struct in found]
        if field.shape in (Shape.POINTER, Shape.ARRAY, Shape.INLINE):
            found = [element for array in found if type(array) is list for element in array]
    return found


def first(array: Any, member: int | None) -> Any:
    """The first element, or the first struct that has this member of a union."""
    listed = array if type(array) is list else ()
    return next((each for each in listed if member is None or each[member] is not None), None)


def answer(api: Api, fields: tuple[Field, ...], at: int, values: Values, data: Any) -> list[Any]:
    """A query's answer: its text, its numbers, or the words for its enumerators."""
    query = index_of(fields, fields[at].typed_by or "")
    name = api.types[fields[query].type].enumerators[values[query]].answer
    if type(data) is not bytes or not name:
        return []
    described = api.types[name]
    if described.kind is Kind.STRING:
        return [data.decode(errors="replace")]
    starts = range(0, len(data) - described.size + 1, described.size)
    numbers = [int.from_bytes(data[n : n + described.size], "little") for n in starts]
    if described.kind is Kind.FLAGS and name in overlay(described.api).words:
        bits = (bit for bit in described.enumerators if bit & sum(numbers[:1]))
        return [*filter(None, (word_for(name, described, bit) for bit in bits))] or [0]
    if described.kind is not Kind.ENUM:
        return numbers
    return [word_for(name, described, number) or "other" for number in numbers]


def settings(api: Api, fields: tuple[Field, ...], at: int, _: Values, given: Any) -> list[Setting]:
    """An enumerator, or those in structs and in the ones that are chained to them."""
    if fields[at].shape is Shape.VALUE:
        return _settings_in(api, fields[at : at + 1], [given])
    structs, members = given if type(given) is list else (), api.types[fields[at].type].fields
    return [setting for each in structs for setting in _settings_in(api, members, each)]


def _settings_in(api: Api, fields: tuple[Field, ...], values: list[Any]) -> list[Setting]:
    found, chained = [], api.chained_types()
    tags = {STRUCT_TAG, *(field.when[0] for field in fields if field.when)}
    for field, value in zip(fields, values, strict=True):
        described = api.types[field.type]
        if field.shape is Shape.CHAIN and type(value) is list and value[0] in chained:
            found += _settings_in(api, api.types[chained[value[0]]].fields, value)
        elif described.kind is Kind.ENUM and field.name not in tags and value is not None:
            for each in value if field.shape is Shape.INLINE else [value]:
                repeats = word_for(field.type, described, each) == "repeat"
                is_valid = each in described.enumerators
                found.append(Setting(field.name, described.name_of(each), is_valid, repeats))
    return found
