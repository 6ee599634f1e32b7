"""Operands that take more than a path to read: a query's answer, and a chain of descriptions."""

from typing import Any

from urtrace.api.model import Api, Field, Kind, Shape, index_of
from urtrace.effects.kinds import Setting
from urtrace.effects.operands import Getter, Values


def answer_getter(api: Api, fields: tuple[Field, ...], name: str) -> Getter:
    """The answer's numbers, or its enumerators' names."""
    position = index_of(fields, name)
    query = index_of(fields, fields[position].typed_by or "")
    queries = api.types[fields[query].type].enumerators

    def answer(values: Values) -> list[int | str] | None:
        data, described = values[position], api.types.get(queries[values[query]].answer or "")
        if type(data) is not bytes or not described:
            return None
        starts = range(0, len(data) - described.size + 1, described.size)
        numbers = [int.from_bytes(data[at : at + described.size], "little") for at in starts]
        return [described.name_of(n) if described.kind is Kind.ENUM else n for n in numbers] or None

    return answer


def settings_getter(api: Api, fields: tuple[Field, ...], name: str) -> Getter:
    """The enumerators in a struct, and in those along its `pNext`."""
    position, chained = index_of(fields, name.removesuffix("|")), api.chained_types()

    def settings_in(type_name: str, struct: list[Any]) -> list[Setting]:
        found = []
        for field, value in zip(api.types[type_name].fields, struct, strict=True):
            described = api.types[field.type]
            if field.shape is Shape.CHAIN and type(value) is list and value[0] in chained:
                found += settings_in(chained[value[0]], value)
            elif described.kind is Kind.ENUM and field.name != "stype":
                for each in value if field.shape is Shape.INLINE else [value]:
                    is_valid = each in described.enumerators
                    found.append(Setting(field.name, described.name_of(each), is_valid))
        return found

    return lambda values: (
        settings_in(fields[position].type, one[0])
        if type(one := values[position]) is list
        else None
    )
