"""Arguments: decodes a call's values to names, such as `queue#3` and `usm#2+128`."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from msgspec import Struct

from urtrace.api.model import STRUCT_TAG, Field, Kind, Shape, Type, index_of
from urtrace.api.overlay import handle_type, overlay
from urtrace.state.model import Allocation, Object
from urtrace.state.state import State
from urtrace.terminal.names import demangled, short_name
from urtrace.terminal.text import Paint, printable, unpainted
from urtrace.trace.call import Call


class Word(Struct, gc=False):
    """A value that is shown by a name. Its role decides its colour."""

    role: str
    text: str
    obj: Object | Allocation | None = None


Value: TypeAlias = "bool | int | float | bytes | Word | list[Value] | Members | None"
Members: TypeAlias = dict[str, Value]

_MAX_ELEMENTS, _MAX_BYTES, _MAX_LETTERS, _MAX_LABEL = 16, 32, 400, 60
_HANDLE_SIZE = 8


class Arguments:
    """Decode a call while it is being checked: later, its handles and pointers may be reused."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._types = state.api.types
        self._chained = state.api.chained_types()

    def inputs(self, call: Call) -> str:
        return written(self.given(call))

    def given(self, call: Call) -> Members:
        params, untyped = call.function.params, overlay(call.api).untyped
        return {
            param.name: self._handle_in(call.api, call.values[index], untyped.get(param.name, ()))
            or self._member(params, call.values, index)
            for index, param in enumerate(params)
            if not param.output
        }

    def returned(self, call: Call) -> Members:
        params = call.function.params
        return {
            param.name: self._member(params, call.values, index)
            for index, param in enumerate(params)
            if param.output and call.result == 0 and call.values[index] is not None
        }

    def _member(self, fields: tuple[Field, ...], values: Sequence[Any], index: int) -> Value:
        field, value = fields[index], values[index]
        if field.typed_by and type(value) is bytes:
            query = index_of(fields, field.typed_by)
            return self._answer(self._types[fields[query].type], values[query], value)
        if self._types[field.type].kind is Kind.STRING and type(value) is bytes:
            return Word("text", demangled(value))
        return self._field(field, value)

    def _handle_in(self, api: str, value: Any, nouns: Sequence[str]) -> Word | None:
        """The live object whose handle an untyped parameter's bytes are, if any."""
        if not nouns or type(value) is not bytes or len(value) != _HANDLE_SIZE:
            return None
        number, named = int.from_bytes(value, "little"), self._state.objects.named
        obj = next(filter(None, (named(api, noun, number) for noun in nouns)), None)
        return Word("handle", str(obj), obj) if obj else None

    def _field(self, field: Field, value: Any) -> Value:
        if field.shape is Shape.VALUE:
            return self._value(field.type, value)
        if value is None or type(value) is bytes:
            return value
        if type(value) is int:
            return Word("failure", f"<unread {value:#x}>")
        if field.shape is Shape.POINTER:
            return self._value(field.type, value[0])
        if field.shape is not Shape.CHAIN:
            return [self._value(field.type, element) for element in value]
        if value[0] in self._chained:
            return self._value(self._chained[value[0]], value)
        return {STRUCT_TAG: value[0], field.name: self._field(field, value[1])}

    def _value(self, type_name: str, value: Any) -> Value:
        described = self._types[type_name]
        match described.kind:
            case _ if value is None:
                return None
            case Kind.HANDLE | Kind.TOKEN | Kind.ADDRESS:
                return self._named(type_name, value) if value else None
            case Kind.ENUM:
                return Word("constant", printable(described.name_of(value)))
            case Kind.FLAGS:
                return Word("constant", printable(_flags(described, value)))
            case Kind.BOOL:
                return bool(value)
            case Kind.STRING if type(value) is int:
                return Word("failure", f"<unread {value:#x}>")
            case Kind.STRING:
                return Word("text", printable(value))
            case Kind.STRUCT:
                return {
                    field.name: self._member(described.fields, value, index)
                    for index, field in enumerate(described.fields)
                    if not _is_absent(field, value[index])
                }
        return value if type(value) is int else float(value)

    def _named(self, type_name: str, value: int) -> Word:
        if (described := self._types[type_name]).is_handle:
            if obj := self._state.objects.find((handle_type(type_name, described), value)):
                return Word("handle", str(obj), obj)
        elif allocation := self._state.allocations.meant_by(value):
            return Word("memory", allocation.name_of(value), allocation)
        return Word("address", f"{value:#x}")

    def _answer(self, queries: Type, query: int, data: bytes) -> Value:
        enumerator = queries.enumerators.get(query)
        if not enumerator or not enumerator.answer:
            return data
        described = self._types[enumerator.answer]
        if described.kind is Kind.STRING:
            return Word("text", printable(data.partition(b"\0")[0]))
        if len(data) < described.size or not self._is_flat(described):
            return data
        offsets = range(0, len(data) - described.size + 1, described.size)
        each = (self._value(enumerator.answer, self._unpack(described, data, at)) for at in offsets)
        return list(each) if enumerator.is_list else next(each)

    def _is_flat(self, described: Type) -> bool:
        return described.kind is not Kind.STRING and all(
            field.shape is Shape.VALUE and self._is_flat(self._types[field.type])
            for field in described.fields
        )

    def _unpack(self, described: Type, data: bytes, at: int) -> Any:
        kind, size = described.kind, described.size
        if kind is Kind.FLOAT:
            return struct.unpack_from("<f" if size == 4 else "<d", data, at)[0]
        if kind is not Kind.STRUCT:
            return int.from_bytes(data[at : at + size], "little", signed=kind is Kind.SIGNED)
        members = {
            field.name: self._unpack(self._types[field.type], data, at + field.offset)
            for field in described.fields
        }
        return [
            None if field.when and members[field.when[0]] != field.when[1] else members[field.name]
            for field in described.fields
        ]


def written(members: Members, paint: Paint = unpainted) -> str:
    """As text for a person, with long values cut short."""
    parts = [paint("name", f"{printable(name)}=") + _text(v, paint) for name, v in members.items()]
    return ", ".join(parts)


def as_data(value: Value) -> Any:
    """As JSON data, with nothing cut short."""
    if isinstance(value, dict):
        return {name: as_data(member) for name, member in value.items()}
    if isinstance(value, list):
        return [as_data(element) for element in value]
    if isinstance(value, bytes):
        return value.hex()
    return value.text if isinstance(value, Word) else value


def objects_in(value: Value) -> Iterator[Object | Allocation]:
    if isinstance(value, Word) and value.obj:
        yield value.obj
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from objects_in(part)


def _text(value: Value, paint: Paint) -> str:
    if isinstance(value, Word):
        return paint(value.role, _spelt(value))
    if isinstance(value, dict):
        return f"{{{written(value, paint)}}}"
    if isinstance(value, list):
        more = [f"{len(value) - _MAX_ELEMENTS} more"] if len(value) > _MAX_ELEMENTS else []
        shown = [_text(_without_stype(each), paint) for each in value[:_MAX_ELEMENTS]]
        return f"[{', '.join(shown + more)}]"
    if isinstance(value, bytes):
        rest = f" and {len(value) - _MAX_BYTES} more" if len(value) > _MAX_BYTES else ""
        return f"<{value[:_MAX_BYTES].hex(' ', -4)}{rest}>"
    return "null" if value is None else str(value).lower()


def _without_stype(element: Value) -> Value:
    """Leaves out an array element's `stype`, which would repeat the same long name."""
    if not isinstance(element, dict):
        return element
    return {name: member for name, member in element.items() if name != STRUCT_TAG}


def _spelt(word: Word) -> str:
    if word.role == "text":
        return '"' + short_name(word.text, _MAX_LETTERS).replace('"', '\\"') + '"'
    if isinstance(word.obj, Object) and word.obj.label:
        return f"{word.text}<{short_name(word.obj.name, _MAX_LABEL)}>"
    return word.text


def _is_absent(field: Field, value: Any) -> bool:
    if field.name == STRUCT_TAG:  # 0 has a name, but programs leave it there to mean nothing
        return not value
    return value is None and bool(field.when or field.shape is Shape.CHAIN)


def _flags(described: Type, value: int) -> str:
    if value in described.enumerators:
        return described.name_of(value)
    bits = [bit for bit in described.enumerators if bit and value & bit == bit]
    unnamed = value & ~sum(set(bits))
    names = [described.name_of(bit) for bit in sorted(bits)]
    return "|".join(names + [f"{unnamed:#x}"] * bool(unnamed)) or "0"
