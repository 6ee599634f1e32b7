"""Arguments: decodes a call's values to names, such as `queue#3` and `usm#2+128`."""

import struct
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from urtrace.api.model import STRUCT_TAG, Field, Function, Kind, Shape, Type, index_of
from urtrace.api.overlay import HandleType, handle_type, overlay
from urtrace.check.values import Members, Value, Word, named, quoted, word, written
from urtrace.state.state import State
from urtrace.terminal.names import demangled
from urtrace.terminal.text import printable
from urtrace.trace.call import Call

_MAX_REMEMBERED = 256  # words of each kind, since most calls repeat those of recent ones
_HANDLE_SIZE = 8


_Reader = Callable[[Any], Value]


class _Member(NamedTuple):
    """A parameter, or a member of a struct."""

    name: str
    place: int
    needs: int | slice  # what `read` gets of all the values: its own, or them all
    read: _Reader


class Arguments:
    """Decode a call while it is being checked: later, its handles and pointers may be reused.

    A view decodes every call, so the reader of each type and parameter is made only once.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._types = state.api.types
        self._chained = state.api.chained_types()
        self._reader_of = cache(self._new_reader)
        self._parameters: dict[int, tuple[list[_Member], list[_Member]]] = {}  # by id
        # An object's number changes if passes of its loop are skipped.
        self._named = lru_cache(_MAX_REMEMBERED)(lambda obj, number: named(obj))

    def inputs(self, call: Call) -> str:
        return written(self.given(call))

    def given(self, call: Call) -> Members:
        values, members = call.values, {}
        inputs, _ = self._parameters.get(id(call.function)) or self._parameters_of(call.function)
        for name, _, needs, read in inputs:
            members[name] = values[needs] if read is _same else read(values[needs])
        return members

    def returned(self, call: Call) -> Members:
        values, members = call.values, {}
        _, outputs = self._parameters.get(id(call.function)) or self._parameters_of(call.function)
        for name, at, needs, read in outputs if call.result == 0 else ():
            if values[at] is not None:
                members[name] = read(values[needs])
        return members

    def _parameters_of(self, function: Function) -> tuple[list[_Member], list[_Member]]:
        """Its inputs, and its outputs."""
        known = self._parameters[id(function)] = [], []
        for index, param in enumerate(function.params):
            member = self._member(function.params, index)
            if not param.output and (nouns := overlay(function.api).untyped.get(param.name)):
                read = partial(self._untyped, function.api, nouns, member.read)
                member = member._replace(read=read)
            known[param.output].append(member)
        return known

    def _member(self, fields: tuple[Field, ...], index: int) -> _Member:
        field = fields[index]
        read = (
            self._reader_of(field.type)
            if field.shape is Shape.VALUE
            else partial(self._field, field)
        )
        if field.typed_by:
            query = index_of(fields, field.typed_by)
            queries = self._types[fields[query].type]

            def read_answer(values: Sequence[Any]) -> Value:
                value = values[index]
                return (
                    self._answer(queries, values[query], value)
                    if type(value) is bytes
                    else read(value)
                )

            return _Member(field.name, index, slice(None), read_answer)
        if self._types[field.type].kind is Kind.STRING:
            return _Member(field.name, index, index, partial(_name, read))
        return _Member(field.name, index, index, read)

    def _untyped(self, api: str, nouns: Sequence[str], otherwise: _Reader, value: Any) -> Value:
        """The live object whose handle an untyped parameter's bytes are, if any."""
        if type(value) is bytes and len(value) == _HANDLE_SIZE:
            number, find = int.from_bytes(value, "little"), self._state.objects.named
            if obj := next(filter(None, (find(api, noun, number) for noun in nouns)), None):
                return named(obj)
        return otherwise(value)

    def _field(self, field: Field, value: Any) -> Value:
        """One that is not passed by value."""
        if value is None or type(value) is bytes:
            return value
        if type(value) is int:
            return _unread(value)
        if field.shape is Shape.POINTER:
            return self._reader_of(field.type)(value[0])
        if field.shape is not Shape.CHAIN:
            return list(map(self._reader_of(field.type), value))
        if value[0] in self._chained:
            return self._reader_of(self._chained[value[0]])(value)
        return {STRUCT_TAG: value[0], field.name: self._field(field, value[1])}

    def _new_reader(self, type_name: str) -> _Reader:
        """Each reader gives None for None."""
        described = self._types[type_name]
        match described.kind:
            case Kind.HANDLE | Kind.TOKEN:
                return partial(self._object, handle_type(type_name, described))
            case Kind.ADDRESS:
                return self._memory
            case Kind.ENUM | Kind.FLAGS:
                return lru_cache(_MAX_REMEMBERED)(partial(_constant, described))
            case Kind.BOOL:
                return lambda value: None if value is None else bool(value)
            case Kind.STRING:
                return _string
            case Kind.STRUCT:
                fields = described.fields
                return partial(
                    _struct, [(e, self._member(fields, n)) for n, e in enumerate(fields)]
                )
        return _same

    def _object(self, type: HandleType, value: int | None) -> Word | None:
        if not value:
            return None
        obj = self._state.objects.find((type, value))
        return self._named(obj, obj.number) if obj else word("address", hex(value))

    def _memory(self, value: int | None) -> Word | None:
        if not value:
            return None
        usm = self._state.allocations.meant_by(value)
        return word("memory", usm.name_of(value), usm) if usm else word("address", hex(value))

    def _answer(self, queries: Type, query: int, data: bytes) -> Value:
        enumerator = queries.enumerators.get(query)
        if not enumerator or not enumerator.answer:
            return data
        described = self._types[enumerator.answer]
        if described.kind is Kind.STRING:
            return _string(data.partition(b"\0")[0])
        if len(data) < described.size or not self._is_flat(described):
            return data
        read = self._reader_of(enumerator.answer)
        if not enumerator.is_list:
            return read(self._unpack(described, data, 0))
        offsets = range(0, len(data) - described.size + 1, described.size)
        return [read(self._unpack(described, data, at)) for at in offsets]

    def _is_flat(self, described: Type) -> bool:
        if not described.fields:
            return described.kind is not Kind.STRING
        return all(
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


def _struct(members: Sequence[tuple[Field, _Member]], values: Sequence[Any] | None) -> Value:
    if values is None:
        return None
    return {
        name: read(values[needs])
        for field, (name, at, needs, read) in members
        if values[at] or not _is_absent(field, values[at])
    }


def _is_absent(field: Field, value: Any) -> bool:
    if field.name == STRUCT_TAG:  # 0 has a name, but programs leave it there to mean nothing
        return not value
    return value is None and bool(field.when or field.shape is Shape.CHAIN)


def _same(number: Any) -> Any:
    return number


def _name(otherwise: _Reader, value: Any) -> Value:
    return quoted(demangled(value)) if type(value) is bytes else otherwise(value)


@lru_cache(_MAX_REMEMBERED)
def _string(value: bytes | int | None) -> Value:
    if isinstance(value, int):
        return _unread(value)
    return None if value is None else quoted(printable(value))


def _unread(address: int) -> Word:
    return word("failure", f"<unread {address:#x}>")


def _constant(described: Type, value: int | None) -> Word | None:
    if value is None:
        return None
    if described.kind is Kind.ENUM or value in described.enumerators:
        return word("constant", printable(described.name_of(value)))
    bits = [bit for bit in described.enumerators if bit and value & bit == bit]
    unnamed = value & ~sum(set(bits))
    names = [described.name_of(bit) for bit in sorted(bits)] + [f"{unnamed:#x}"] * bool(unnamed)
    return word("constant", printable("|".join(names) or "0"))
