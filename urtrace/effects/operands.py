"""Reading one operand, such as `pRegion.size`, out of a call's recorded values."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from urtrace.api.model import Api, Field, Kind, Shape, noun
from urtrace.effects.kinds import Effect, Flags

Values = list[Any]
Getter = Callable[[Values], Any]  # None for what is null, unreadable or another member of a union
Extractor = Callable[[Values], Sequence[Effect]]


class Path(NamedTuple):
    name: str
    steps: tuple[tuple[int, Field], ...]


def resolve(api: Api, fields: tuple[Field, ...], operand: str) -> Path | None:
    paths = (Path(choice, _steps(api, fields, choice)) for choice in operand.split("|"))
    return next((path for path in paths if path.steps), None)


def _steps(api: Api, fields: tuple[Field, ...], path: str) -> tuple[tuple[int, Field], ...]:
    for index, field in enumerate(fields):
        if path == field.name:
            return ((index, field),)
        if path.startswith(f"{field.name}."):
            rest = _steps(api, api.types[field.type].fields, path[len(field.name) + 1 :])
            return ((index, field), *rest) if rest else ()
    return ()


def elements(path: Path, values: Values) -> list[Any]:
    """Every value at the end of a path, through any pointers and arrays on the way."""
    found = [values]
    for index, field in path.steps:
        found = [struct[index] for struct in found]
        if field.shape in (Shape.POINTER, Shape.ARRAY, Shape.INLINE):
            found = [element for array in found if type(array) is list for element in array]
        found = [value for value in found if value is not None]
    return found


def getter_of(api: Api, fields: tuple[Field, ...], operand: str) -> Getter:
    """A handle comes with its noun, an enumerator and flags by name, and an array as it is."""
    path = resolve(api, fields, operand)
    if not path:
        raise KeyError(f"no operand {operand} among {[field.name for field in fields]}")
    field, raw = path.steps[-1][1], _raw_getter(path)
    described, name = api.types[field.type], noun(field.type)

    @lru_cache(maxsize=64)
    def flags(value: int | None) -> Flags | None:
        named = described.enumerators.items()
        return None if value is None else frozenset(each.name for bit, each in named if value & bit)

    if described.is_handle and field.shape is Shape.VALUE and len(path.steps) == 1:
        index = path.steps[0][0]  # the commonest operand, read with no second call
        return lambda values: (name, value) if (value := values[index]) else None
    if field.shape in (Shape.ARRAY, Shape.INLINE):
        return lambda values: array if type(array := raw(values)) is list else None
    if field.shape is Shape.BYTES or described.kind is Kind.STRING:
        return lambda values: data if type(data := raw(values)) is bytes else None
    if described.is_handle:
        return lambda values: (name, value) if (value := raw(values)) else None
    if described.kind is Kind.ENUM:
        return lambda values: None if (value := raw(values)) is None else described.name_of(value)
    if described.kind is Kind.BOOL:
        return lambda values: None if (value := raw(values)) is None else value != 0
    if described.kind is Kind.FLAGS:
        return lambda values: flags(raw(values))
    if described.kind is Kind.STRUCT:
        return lambda values: None if (value := raw(values)) is None else tuple(value)
    return raw


def tuple_getter(indexes: Sequence[int]) -> Callable[[Values], tuple[Any, ...]]:
    if len(indexes) == 1:
        (index,) = indexes
        return lambda values: (values[index],)
    return itemgetter(*indexes) if indexes else lambda values: ()


def _raw_getter(path: Path) -> Getter:
    (index, field), *rest = path.steps
    is_followed = field.shape is Shape.POINTER or (bool(rest) and field.shape is not Shape.VALUE)
    if not rest and not is_followed:
        return itemgetter(index)
    if not rest:
        return lambda values: one[0] if type(one := values[index]) is list else None
    inner = _raw_getter(path._replace(steps=tuple(rest)))
    if is_followed:
        return lambda values: inner(one[0]) if type(one := values[index]) is list and one else None
    return lambda values: None if (struct := values[index]) is None else inner(struct)
