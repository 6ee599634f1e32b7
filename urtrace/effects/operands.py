"""Turn the overlay's descriptions of effects into functions of a call's recorded values."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec import structs

from urtrace.api.model import Api, Field, Function, Kind, Shape, noun
from urtrace.api.overlay import Operands
from urtrace.effects import kinds
from urtrace.effects.kinds import Effect, Handle

Values = list[Any]
Getter = Callable[[Values], Any]
Extractor = Callable[[Values], Sequence[Effect]]


class _Path(NamedTuple):
    name: str
    steps: tuple[tuple[int, Field], ...]


def compile_effect(
    api: Api,
    function: Function,
    name: str,
    operands: Operands,
    owner: Callable[[Values], Handle | None],
) -> tuple[type[Effect], Extractor]:
    kind: type[Effect] = getattr(kinds, name)
    operands, fields = dict(operands), function.params
    each = _resolve(api, fields, str(operands.pop("each"))) if "each" in operands else None
    if each:
        fields = api.types[each.steps[-1][1].type].fields

    constants: dict[str, Any] = {}
    paths: dict[str, _Path] = {}
    for key, operand in operands.items():
        if isinstance(operand, bool):
            constants[key] = operand
        elif operand.startswith("="):
            constants[key] = operand[1:]
        else:
            paths[key] = _resolve(api, fields, operand)
    if "parameter" in kind.__struct_fields__:
        subject = next(key for key in ("pointer", "buffer", "image") if key in paths)
        constants["parameter"] = paths[subject].name
    getters = [(key, _getter(api, path)) for key, path in paths.items()]
    required = {field.name for field in structs.fields(kind) if field.required}
    has_owner = "owner" in kind.__struct_fields__

    def build(values: Values, source: Values) -> list[Effect]:
        arguments = constants.copy()
        for key, get in getters:
            if (value := get(source)) is not None:
                arguments[key] = value
            elif key in required:  # null, unreadable, or another member of a union
                return []
        if has_owner:
            arguments["owner"] = owner(values)
        return [kind(**arguments)]

    if not each:
        return kind, lambda values: build(values, values)
    return kind, lambda values: [
        effect for element in _elements(each, values) for effect in build(values, element)
    ]


def _resolve(api: Api, fields: tuple[Field, ...], operand: str) -> _Path:
    for choice in operand.split("|"):
        if steps := _steps(api, fields, choice):
            return _Path(choice, steps)
    raise KeyError(f"no operand {operand} among {[field.name for field in fields]}")


def _steps(api: Api, fields: tuple[Field, ...], path: str) -> tuple[tuple[int, Field], ...]:
    for index, field in enumerate(fields):
        if path == field.name:
            return ((index, field),)
        if path.startswith(f"{field.name}."):
            rest = _steps(api, api.types[field.type].fields, path[len(field.name) + 1 :])
            return ((index, field), *rest) if rest else ()
    return ()


def _elements(path: _Path, values: Values) -> list[Any]:
    """Every value at the end of a path, through any pointers and arrays on the way."""
    found = [values]
    for index, field in path.steps:
        found = [struct[index] for struct in found]
        if field.shape in (Shape.POINTER, Shape.ARRAY, Shape.INLINE):
            found = [element for array in found if type(array) is list for element in array]
        found = [value for value in found if value is not None]
    return found


def _getter(api: Api, path: _Path) -> Getter:
    index, field = path.steps[-1]
    raw: Getter = itemgetter(index)
    if len(path.steps) > 1 or field.shape is Shape.POINTER:
        raw = lambda values: next(iter(_elements(path, values)), None)  # noqa: E731

    described, name = api.types[field.type], noun(field.type)
    if field.shape is Shape.BYTES or described.kind is Kind.STRING:
        return lambda values: data if type(data := raw(values)) is bytes else None
    if described.is_handle:
        return lambda values: (name, value) if (value := raw(values)) else None
    if described.kind is Kind.ENUM:
        return lambda values: None if (value := raw(values)) is None else described.name_of(value)
    if described.kind is Kind.STRUCT:
        return lambda values: None if (value := raw(values)) is None else tuple(value)
    return raw
