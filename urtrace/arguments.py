"""A call's values as text: names for enums, `queue#3` for handles, `usm#2+128` for pointers."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from urtrace.api.model import Field, Kind, Shape, Type, index_of, noun
from urtrace.state.state import State
from urtrace.text import demangled, printable
from urtrace.trace.call import Call

Paint = Callable[[str, str], str]  # a role and its text

_MAX_ELEMENTS, _MAX_BYTES, _MAX_LETTERS = 16, 32, 400
_FORMATS = {
    Kind.SIGNED: {1: "b", 2: "h", 4: "i", 8: "q"},
    Kind.FLOAT: {4: "f", 8: "d"},
    Kind.UNSIGNED: {1: "B", 2: "H", 4: "I", 8: "Q"},
}


def unpainted(role: str, text: str) -> str:
    return text


class Arguments:
    def __init__(self, state: State, paint: Paint = unpainted) -> None:
        self._state = state
        self._types = state.api.types
        self._chained = state.api.chained_types()
        self._paint = paint

    def inputs(self, call: Call) -> str:
        params = call.function.params
        return ", ".join(
            self._named(params, call.values, index)
            for index, param in enumerate(params)
            if not param.output
        )

    def outputs(self, call: Call) -> str:
        params = call.function.params
        return ", ".join(
            self._named(params, call.values, index)
            for index, param in enumerate(params)
            if param.output and call.values[index] is not None
        )

    def _named(self, fields: tuple[Field, ...], values: Sequence[Any], index: int) -> str:
        field, value = fields[index], values[index]
        if field.typed_by and type(value) is bytes:
            query = index_of(fields, field.typed_by)
            text = self._answer(self._types[fields[query].type], values[query], value)
        elif field.name == "pKernelName" and type(value) is bytes:
            text = self._quoted(demangled(value))
        else:
            text = self._field(field, value)
        return f"{self._paint('name', field.name + '=')}{text}"

    def _field(self, field: Field, value: Any) -> str:
        if field.shape is Shape.VALUE:
            return self._value(field.type, value)
        if value is None:
            return "null"
        if type(value) is int:
            return self._paint("failure", f"<unread {value:#x}>")
        if field.shape is Shape.BYTES:
            return _hexadecimal(value)
        if field.shape is Shape.POINTER:
            return self._value(field.type, value[0])
        if field.shape is not Shape.CHAIN:
            return self._list(field.type, value)
        if value[0] in self._chained:
            return self._value(self._chained[value[0]], value)
        return f"{{stype={value[0]}, pNext={self._field(field, value[1])}}}"

    def _list(self, type_name: str, values: Sequence[Any]) -> str:
        shown = [self._value(type_name, value) for value in values[:_MAX_ELEMENTS]]
        more = [f"{len(values) - _MAX_ELEMENTS} more"] if len(values) > _MAX_ELEMENTS else []
        return f"[{', '.join(shown + more)}]"

    def _value(self, type_name: str, value: Any) -> str:
        described = self._types[type_name]
        match described.kind:
            case _ if value is None:
                return "null"
            case Kind.HANDLE | Kind.TOKEN:
                return self._handle(noun(type_name), value)
            case Kind.ADDRESS:
                return self._pointer(value)
            case Kind.ENUM:
                return self._paint("constant", printable(described.name_of(value)))
            case Kind.FLAGS:
                return self._paint("constant", printable(_flags(described, value)))
            case Kind.BOOL:
                return "true" if value else "false"
            case Kind.STRING if type(value) is int:
                return self._paint("failure", f"<unread {value:#x}>")
            case Kind.STRING:
                return self._quoted(printable(value))
            case Kind.STRUCT:
                members = (
                    self._named(described.fields, value, index)
                    for index, field in enumerate(described.fields)
                    if not _is_absent(field, value[index])
                )
                return f"{{{', '.join(members)}}}"
        return printable(str(value))

    def _handle(self, name: str, value: int) -> str:
        if not value:
            return "null"
        thing = self._state.objects.find((name, value))
        if not thing:
            return f"{value:#x}"
        label = f"<{_shortened(demangled(thing.label))}>" if thing.label else ""
        return self._paint("handle", f"{thing}{label}")

    def _pointer(self, value: int) -> str:
        allocation = self._state.allocations.meant_by(value) if value else None
        if allocation:
            return self._paint("memory", allocation.name_of(value))
        return f"{value:#x}" if value else "null"

    def _quoted(self, text: str) -> str:
        return self._paint("text", '"' + _shortened(text).replace('"', '\\"') + '"')

    def _answer(self, queries: Type, query: int, data: bytes) -> str:
        enumerator = queries.enumerators.get(query)
        if not enumerator or not enumerator.answer:
            return _hexadecimal(data)
        described = self._types[enumerator.answer]
        if described.kind is Kind.STRING:
            return self._quoted(printable(data.partition(b"\0")[0]))
        if len(data) < described.size or not self._is_flat(described):
            return _hexadecimal(data)
        offsets = range(0, len(data) - described.size + 1, described.size)
        if enumerator.is_list:
            return self._list(
                enumerator.answer, [self._unpack(described, data, at) for at in offsets]
            )
        return self._value(enumerator.answer, self._unpack(described, data, 0))

    def _is_flat(self, described: Type) -> bool:
        return described.kind is not Kind.STRING and all(
            field.shape is Shape.VALUE and self._is_flat(self._types[field.type])
            for field in described.fields
        )

    def _unpack(self, described: Type, data: bytes, at: int) -> Any:
        if described.kind is not Kind.STRUCT:
            letters = _FORMATS.get(described.kind, _FORMATS[Kind.UNSIGNED])
            return struct.unpack_from(f"<{letters[described.size]}", data, at)[0]
        members = {
            field.name: self._unpack(self._types[field.type], data, at + field.offset)
            for field in described.fields
        }
        return [
            None if field.when and members[field.when[0]] != field.when[1] else members[field.name]
            for field in described.fields
        ]


def _is_absent(field: Field, value: Any) -> bool:
    if field.name == "stype":  # 0 has a name, but programs leave it there to mean nothing
        return not value
    return value is None and bool(field.when or field.shape is Shape.CHAIN)


def _flags(described: Type, value: int) -> str:
    bits = [bit for bit in described.enumerators if bit and value & bit == bit]
    unnamed = value & ~sum(set(bits))
    names = [described.name_of(bit) for bit in sorted(bits)]
    return "|".join(names + [f"{unnamed:#x}"] * bool(unnamed)) or "0"


def _hexadecimal(data: bytes) -> str:
    more = f" and {len(data) - _MAX_BYTES} more" if len(data) > _MAX_BYTES else ""
    return f"<{data[:_MAX_BYTES].hex(' ', -4)}{more}>"


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_LETTERS else f"{text[:_MAX_LETTERS]}..."
