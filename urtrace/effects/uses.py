"""The handles that a call is given, but for one that it retains or releases."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from msgspec import Struct

from urtrace.api.model import Api, Field, Function, Shape, noun
from urtrace.api.overlay import Meaning
from urtrace.effects.handles import counted_parameter
from urtrace.effects.kinds import Handle, Use
from urtrace.effects.operands import Values, tuple_getter


class Uses(Struct):
    """Where a function's handles are. Naming each is slow, and is left until one is in doubt."""

    plain: list[tuple[int, str]]  # the position and the noun of those that cannot be left out
    others: list[tuple[int, Callable[[Any], list[Handle]]]]  # a position, and the handles there
    named: Callable[[Values], Iterator[Use]]
    any_context: bool
    only: tuple[int, str] | None  # for the many functions that take one handle


class UseFinder:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._chained = api.chained_types()
        self._holders = cache(self._holders_uncached)

    def of(self, function: Function, meaning: Meaning) -> Uses | None:
        counted = counted_parameter(function, "retain"), counted_parameter(function, "release")
        given = [
            (index, param)
            for index, param in enumerate(function.params)
            if not param.output and self._may_hold_handles(param) and param.name not in counted
        ]
        plain = {
            index: noun(param.type)
            for index, param in given
            if param.shape is Shape.VALUE
            and self._api.types[param.type].is_handle
            and not param.optional
        }
        given.sort(key=lambda each: each[0] not in plain)

        def named(values: Values) -> Iterator[Use]:
            for index, param in given:
                if values[index] or index in plain:
                    yield from self._in_field(param, values[index], param.name)

        others = [(index, self._lister(param)) for index, param in given if index not in plain]
        only = next(iter(plain.items()), None) if len(given) == 1 else None
        uses = Uses(list(plain.items()), others, named, meaning.any_context, only)
        return uses if given else None

    def _lister(self, param: Field) -> Callable[[Any], list[Handle]]:
        name, holders = noun(param.type), self._holders(param.type)
        walk = partial(self._in_field, param, name="")
        if param.shape not in (Shape.POINTER, Shape.ARRAY):
            return lambda value: [use.handle for use in walk(value)]
        if not holders:
            return lambda array: [(name, each) for each in array] if type(array) is list else []
        held = tuple_getter([index for index, _ in holders])
        return lambda structs: (
            [use.handle for use in walk(structs)]
            if type(structs) is list and any(map(any, map(held, structs)))
            else []
        )

    def _may_hold_handles(self, field: Field) -> bool:
        is_handle = self._api.types[field.type].is_handle
        return is_handle or field.shape is Shape.CHAIN or bool(self._holders(field.type))

    def _holders_uncached(self, type_name: str) -> list[tuple[int, Field]]:
        fields = enumerate(self._api.types[type_name].fields)
        return [(index, field) for index, field in fields if self._may_hold_handles(field)]

    def _in_field(self, field: Field, value: Any, name: str) -> Iterator[Use]:
        if field.shape is Shape.VALUE:
            yield from self._in_value(field.type, value, name)
        elif type(value) is not list:
            return
        elif field.shape is Shape.POINTER:
            yield from self._in_value(field.type, value[0], name)
        elif field.shape is not Shape.CHAIN:
            for position, element in enumerate(value):
                yield from self._in_value(field.type, element, f"{name}[{position}]")
        elif value[0] in self._chained:
            yield from self._in_value(self._chained[value[0]], value, name)
        else:
            yield from self._in_field(field, value[1], name)

    def _in_value(self, type_name: str, value: Any, name: str) -> Iterator[Use]:
        if self._api.types[type_name].is_handle:
            yield Use((noun(type_name), value), name)
        for index, field in self._holders(type_name):
            if value[index]:
                yield from self._in_field(field, value[index], f"{name}.{field.name}")
