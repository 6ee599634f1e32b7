"""The decoder: generates the source that builds a call's effect, as the overlay describes it."""

from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from msgspec import NODEFAULT, structs

from urtrace.api.model import Api, Function, Kind, Shape
from urtrace.api.operands import OperandPath, resolve
from urtrace.api.overlay import Description, Operand, meaning_of, overlay, word_for
from urtrace.effects import kinds, readers
from urtrace.effects.handles import owner_of, type_of
from urtrace.effects.source import Source

_SUBJECTS = ("handle", "pointer", "buffer", "image", "name")
_READERS = {"decoded": readers.answer, "settings": readers.settings}
_fields_of = cache(structs.fields)


class Expression(NamedTuple):
    code: str
    guards: tuple[str, ...] = ()  # tests that must hold for it to have a value

    def otherwise(self, default: str) -> str:
        test = " and ".join(self.guards)
        return f"({self.code} if {test} else {default})" if test else self.code


class Decoder:
    """`effect` is None if the function has none. `completion` fills in its outputs."""

    def __init__(self, api: Api, function: Function, source: Source) -> None:
        self._api, self._function, self._constant = api, function, source.constant
        self._source = source
        self._fields = function.params  # that operands name. Inside `each`, a struct's members.
        self.completion: list[str] = []
        self.kinds: list[type[kinds.Effect]] = []  # the effect's class, and then those of its parts
        described = meaning_of(function).effect
        self.effect = self._effect(described) if described else None

    def _effect(self, described: Description) -> Expression | None:
        kind, operands = getattr(kinds, described.kind), described.operands
        is_completed = not self.kinds and not issubclass(kind, kinds.Result)
        self.kinds.append(kind)
        given, guards = [], list[str]()
        if "when" in operands:
            if not (when := self._operand("when", operands["when"], NODEFAULT)):
                return None
            guards += [*when.guards, when.code]
        for field in _fields_of(kind):
            default = self._constant(field.default)
            value = self._field(field.name, operands, field.default)
            if value and is_completed and self._is_output(operands.get(field.name)):
                missing = "False" if field.name == "is_over" else default
                self.completion.append(f"effect.{field.name} = {value.otherwise(missing)}")
                value = None
            if field.default is not NODEFAULT:
                given.append(value.otherwise(default) if value else default)
            elif not value:  # this release has no such parameter
                return None
            else:
                given.append(value.code)
                guards += value.guards
        code = f"{self._constant(kind)}({', '.join(given)})"
        return Expression(code, tuple(dict.fromkeys(guards)))

    def _field(self, name: str, operands: dict[str, Operand], default: object) -> Expression | None:
        if name == "owner":
            return Expression(owner_of(self._api, self._function, self._source))
        if name == "parameter":
            subject, *_ = (str(operands[key]) for key in operands if key in _SUBJECTS)
            path = self._resolve(subject)
            return Expression(self._constant(path.text if path else subject))
        return self._operand(name, operands[name], default) if name in operands else None

    def _operand(self, name: str, operand: Operand, default: object) -> Expression | None:
        if isinstance(operand, Description):
            return (self._each if "each" in operand.operands else self._effect)(operand)
        if isinstance(operand, list):
            parts = list(filter(None, map(self._effect, operand)))
            listed = "".join(f"{each.otherwise('None')}, " for each in parts)
            is_sure = not any(each.guards for each in parts)
            return Expression(f"({listed})" if is_sure else f"[*filter(None, ({listed}))]")
        if not isinstance(operand, str):
            return Expression(self._constant(operand))
        if operand.startswith("="):
            return Expression(self._constant(operand[1:]))
        if " or " in operand:
            found = (self._operand(name, each, None) for each in operand.split(" or "))
            return Expression(f"({' or '.join(each.otherwise('None') for each in found if each)})")
        path = self._resolve(operand)
        return self._value(name, path, default) if path else None

    def _each(self, described: Description) -> Expression | None:
        """One effect for each struct of an array, whose members its operands name."""
        if not (path := self._resolve(str(described.operands["each"]))):
            return None
        array = self._elements(path)
        outer, self._fields = self._fields, self._api.types[path.field.type].fields
        one, self._fields = self._effect(described), outer
        if not one:
            return None
        tests = "".join(f" if {guard}" for guard in one.guards)
        return array._replace(code=f"[{one.code} for e in {array.code}{tests}]")

    def _value(self, name: str, path: OperandPath, default: object) -> Expression:
        field, type, constant = path.field, self._api.types[path.field.type], self._constant
        if name in _READERS:
            read = constant(partial(_READERS[name], self._api, self._fields, path.steps[0][0]))
            raw, _ = self._raw(path._replace(steps=path.steps[:1]), follows=False)
            return Expression(name, (f"({name} := {read}(v, {raw}))",))
        if default == ():
            array = self._elements(path)
            if type.is_handle:
                element = f"({constant(type_of(self._api, field))}, e)"
                return array._replace(code=f"[{element} for e in {array.code}]")
            return array
        code, guards = self._raw(path)
        if field.shape is Shape.BYTES or type.kind is Kind.STRING:
            guards += (f"type({code}) is bytes",)
        if path.tested is not None:
            return self._test(path, Expression(code, guards))
        if field.shape is Shape.BYTES and name.startswith("is_"):
            return Expression(f"any({code}[:1])", guards)
        if type.is_handle:
            is_given = default is NODEFAULT and self._fields is self._function.params and not guards
            is_given &= not field.optional
            handle = f"({constant(type_of(self._api, field))}, {code})"
            return Expression(handle, guards if is_given else (*guards, code))
        words = {n: word for n in type.enumerators if (word := word_for(field.type, type, n))}
        if type.kind is Kind.FLAGS:
            return Expression(f"{constant(lru_cache(64)(partial(_flags, words)))}({code})", guards)
        if type.kind is Kind.ENUM and field.type in overlay(type.api).words:
            table = constant(words)
            return Expression(f"{table}[{code}]", (*guards, f"{code} in {table}"))
        conversions = {Kind.BOOL: f"({code} != 0)", Kind.STRUCT: f"tuple({code})"}
        return Expression(conversions.get(type.kind, code), guards)

    def _test(self, path: OperandPath, value: Expression) -> Expression:
        tested, (code, guards) = path.tested or (), value
        if self._api.types[path.field.type].kind is Kind.FLAGS:
            operator = "==" if path.is_negated else "!="
            return Expression(f"({code} & {sum(tested):d} {operator} 0)", guards)
        among: set[Any] = set(tested)
        if path.field.shape is Shape.BYTES:
            among = {each.to_bytes(4, "little") for each in tested}
            code, guards = f"{code}[:4]", (*guards, f"len({code}) > 3")
        operator = "not in" if path.is_negated else "in"
        return Expression(f"({code} {operator} {self._constant(among)})", guards)

    def _raw(self, path: OperandPath, follows: bool = True) -> Expression:
        """A pointer may be null or unreadable, and a union may hold another member."""
        code, guards = "v" if self._fields is self._function.params else "e", list[str]()
        for step, (index, field) in enumerate(path.steps, 1):
            is_output = code == "v" and field.output
            code = f"o[{self._function.outputs.index(field)}]" if is_output else f"{code}[{index}]"
            if field.shape is Shape.POINTER and follows:
                guards.append(f"type({code}) is list")
                code += "[0]"
            elif field.shape is Shape.ARRAY and follows:
                member = path.steps[step][0] if step < len(path.steps) else None
                code = f"{self._constant(readers.first)}({code}, {member})"
                guards.append(f"{code} is not None")
            elif field.when and field.shape is Shape.VALUE:
                guards.append(f"{code} is not None")
        return Expression(code, tuple(guards))

    def _elements(self, path: OperandPath) -> Expression:
        if len(path.steps) > 1 or path.field.shape is not Shape.ARRAY:
            return Expression(f"{self._constant(partial(readers.elements, path))}(v)")
        code, _ = self._raw(path, follows=False)
        return Expression(code, (f"type({code}) is list",))

    def _is_output(self, operand: "Operand | None") -> bool:
        if isinstance(operand, Description):
            return issubclass(getattr(kinds, operand.kind), kinds.Result)
        path = self._resolve(operand) if type(operand) is str else None
        return bool(path and path.steps[0][1].output)

    def _resolve(self, operand: str) -> OperandPath | None:
        return resolve(self._api, self._function, self._fields, operand)


def _flags(words: dict[int, str | int], value: int) -> frozenset[str | int]:
    return frozenset(word for bit, word in words.items() if value & bit)
