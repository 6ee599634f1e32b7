"""Turn the overlay's descriptions of effects into functions of a call's recorded values."""

from typing import Any

from msgspec import structs

from urtrace.api.model import Api, Field, Function, index_of
from urtrace.api.overlay import Operands
from urtrace.effects import kinds
from urtrace.effects.commands import arguments_getter
from urtrace.effects.kinds import Effect
from urtrace.effects.operands import Extractor, Getter, Values, elements, getter_of, resolve
from urtrace.effects.readers import answer_getter, settings_getter

_READERS = {"arguments": arguments_getter, "decoded": answer_getter, "settings": settings_getter}


def compile_effect(
    api: Api, function: Function, name: str, operands: Operands, owner: Getter
) -> tuple[type[Effect], Extractor]:
    kind: type[Effect] = getattr(kinds, name)
    operands = dict(operands)
    when, each = str(operands.pop("when", "")), str(operands.pop("each", ""))
    array = resolve(api, function.params, each)
    members = api.types[array.steps[-1][1].type].fields if array else ()
    # A struct's members come after the call's values, so that an operand may name either.
    build = _builder(api, function.params + members, kind, operands, owner)
    if array:
        return kind, lambda values: [
            effect for struct in elements(array, values) for effect in build(values + struct)
        ]
    if not when:
        return kind, build
    parameter, _, choices = when.partition("=")
    index = index_of(function.params, parameter)
    enumerators = api.types[function.params[index].type].enumerators
    wanted = {value for value, each in enumerators.items() if each.name in choices.split("|")}
    return kind, lambda values: build(values) if values[index] in wanted else ()


def _builder(
    api: Api, fields: tuple[Field, ...], kind: type[Effect], operands: Operands, owner: Getter
) -> Extractor:
    required = {field.name for field in structs.fields(kind) if field.required} - {"owner"}
    constants: dict[str, Any] = {}
    getters = {"owner": owner} if "owner" in kind.__struct_fields__ else {}
    for key, operand in operands.items():
        if isinstance(operand, bool):
            constants[key] = operand
        elif operand.startswith("="):
            constants[key] = operand[1:]
        elif resolve(api, fields, operand):
            getters[key] = _READERS.get(key, getter_of)(api, fields, operand)
        elif key in required:  # this release has no such parameter
            return lambda values: ()
    if "parameter" in kind.__struct_fields__:
        subject = next(
            str(operands[key]) for key in ("pointer", "buffer", "image") if key in getters
        )
        constants["parameter"] = (resolve(api, fields, subject) or (subject,))[0]
    constants |= {"owner": None} if "owner" in getters else {}
    steps = list(getters.items())

    def build(values: Values) -> list[Effect]:
        arguments = constants.copy()
        for key, get in steps:
            if (value := get(values)) is not None:
                arguments[key] = value
            elif key in required:
                return []
        return [kind(**arguments)]

    return build
