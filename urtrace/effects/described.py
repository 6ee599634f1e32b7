"""Turn the overlay's descriptions of effects into functions of a call's recorded values."""

from collections.abc import Sequence
from operator import itemgetter

from msgspec import NODEFAULT, structs

from urtrace.api.model import Api, Field, Function, index_of
from urtrace.api.overlay import Operands
from urtrace.effects import kinds
from urtrace.effects.commands import arguments_getter
from urtrace.effects.kinds import Effect
from urtrace.effects.operands import (
    Extractor,
    Getter,
    Values,
    elements,
    getter_of,
    resolve,
    tuple_getter,
)
from urtrace.effects.readers import answer_getter, settings_getter

_SUBJECTS = ("pointer", "buffer", "image")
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
    defaults = {field.name: field.default for field in structs.fields(kind)}
    positions: dict[str, int] = {}  # of the operands that are recorded just as they are wanted
    getters: dict[str, Getter] = {}
    if "owner" in defaults:
        getters["owner"], defaults["owner"] = owner, None
    if "parameter" in defaults:
        key, subject = next(each for each in operands.items() if each[0] in _SUBJECTS)
        defaults["parameter"] = (resolve(api, fields, str(subject)) or (subject,))[0]
        defaults[key] = NODEFAULT
    for key, operand in operands.items():
        if isinstance(operand, bool):
            defaults[key] = operand
        elif operand.startswith("="):
            defaults[key] = operand[1:]
        elif path := resolve(api, fields, operand):
            get = _READERS.get(key, getter_of)(api, fields, operand)
            if isinstance(get, itemgetter) and not path.steps[0][1].when:
                positions[key] = path.steps[0][0]
            else:
                getters[key] = get
        elif defaults[key] is NODEFAULT:  # this release has no such parameter
            return lambda values: ()

    # The effect's fields are picked from one row: the values, the constants, and what is computed.
    constant_keys = [key for key in defaults if key not in positions and key not in getters]
    positions |= {key: at for at, key in enumerate([*constant_keys, *getters], len(fields))}
    constants = [defaults[key] for key in constant_keys]
    computed = [(get, defaults[key]) for key, get in getters.items()]
    pick = tuple_getter([positions[key] for key in defaults])

    if len(constants) == len(defaults):
        effects = [kind(*constants)]
        return lambda values: effects

    def build(values: Values) -> Sequence[Effect]:
        row = values + constants
        for get, default in computed:
            if (value := get(values)) is None and (value := default) is NODEFAULT:
                return ()
            row.append(value)
        return (kind(*pick(row)),)

    return build
