"""Returned handles: which ones a call makes, who holds them, and what a failure leaves behind."""

from collections.abc import Iterator
from functools import lru_cache, partial

from msgspec import Struct

from urtrace.api.model import Api, Field, Function, Kind, Shape, index_of
from urtrace.api.operands import resolve
from urtrace.api.overlay import HandleType, Ownership, handle_type, meaning_of, overlay
from urtrace.effects.kinds import Create, Handle
from urtrace.effects.source import Source, Values

CONTEXTLESS = frozenset({"adapter", "platform", "device"})
POINTER = HandleType("pointer")  # the "type" of a pointer that a failed call left in an output


def type_of(api: Api, field: Field) -> HandleType:
    return handle_type(field.type, api.types[field.type])


def counted_parameter(api: Api, function: Function, *effects: str) -> Field | None:
    """The handle that a `Retain` or a `Release` names."""
    effect = meaning_of(function).part(*effects)
    operand = str(effect.operands["handle"]) if effect else ""
    path = resolve(api, function, function.params, operand)
    return path.field if path and api.types[path.field.type].is_handle else None


def owner_of(api: Api, function: Function, source: Source) -> str:
    """Source for the handle from which what a call makes gets its context, or its adapter."""
    handles = [  # the least is a single handle that has a context
        (type_of(api, param).noun in CONTEXTLESS, param.shape is not Shape.VALUE, index)
        for index, param in enumerate(function.params)
        if api.types[param.type].kind is Kind.HANDLE and not param.output
    ]
    if not handles:
        return "None"
    _, is_array, index = min(handles)
    type = type_of(api, function.params[index])
    if not is_array:
        return f"({source.constant(type)}, v[{index}])"
    return f"{source.constant(partial(_first, type))}(v[{index}])"


def _first(kind: HandleType, array: object) -> Handle | None:
    # A platform's adapter cannot be told when several were asked at once.
    if type(array) is list and array and (kind.noun != "adapter" or len(array) == 1):
        return kind, array[0]
    return None


class Outputs:
    """Source for a call's outputs. `lines` call `create` for each handle that it returns. It
    returns no handle unless one of `tests` is true."""

    def __init__(self, api: Api, function: Function, source: Source, create: str) -> None:
        self._api, self._function = api, function
        self.lines: list[str] = []
        self.tests: list[str] = []
        constant, owner = source.constant, owner_of(api, function, source)
        for index, param in enumerate(function.params):
            made = f"v[{index}]"
            if param.output and param.typed_by and (types := self._answers(param.typed_by)):
                query = f"v[{index_of(function.params, param.typed_by)}]"
                self.tests.append(f"{query} in {constant(types)}")
                each = f"{constant(_lent)}({constant(types)}.get({query}), {made}, {owner})"
            elif not (param.output and api.types[param.type].is_handle):
                continue
            elif param.shape is Shape.POINTER:
                self.tests.append("True")
                handle, held = constant(type_of(api, param)), constant(self._ownership(param))
                one = f"{constant(Create)}(({handle}, {made}[0]), {held}, {owner})"
                self.lines.append(f"if type({made}) is list and {made}[0]: {create}({one}, call)")
                continue
            else:
                self.tests.append("True")
                count = index_of(function.params, param.written) if param.written else None
                array = _Array(type_of(api, param), self._ownership(param), count)
                each = f"{constant(array.created)}(v, {made}, {owner})"
            self.lines.append(f"for made in {each}: {create}(made, call)")

    def leftovers(self, values: Values) -> Iterator[Handle]:
        """What a failed call left where it would have put a handle or a pointer."""
        for param, value in zip(self._function.params, values, strict=True):
            if param.output and param.shape is Shape.POINTER and type(value) is list:
                if (described := self._api.types[param.type]).is_handle:
                    yield type_of(self._api, param), value[0]
                elif described.kind is Kind.ADDRESS:
                    yield POINTER, value[0]

    def _ownership(self, param: Field) -> Ownership:
        api, function, meaning = self._api, self._function, meaning_of(self._function)
        if not overlay(function.api).knows(function.name) and param.ownership != "alloc":
            return "uncounted"
        if meaning.outputs != "owned":
            return meaning.outputs
        if not _can_be_released(api, param.type):
            return "borrowed"
        return "wrapped" if meaning.part("Import") else "owned"

    def _answers(self, query: str) -> dict[int, HandleType]:
        params, types = self._function.params, self._api.types
        return {
            value: handle_type(each.answer, types[each.answer])
            for value, each in types[params[index_of(params, query)].type].enumerators.items()
            if each.answer and types[each.answer].kind is Kind.HANDLE
        }


@lru_cache(32)  # each process of a run asks the same
def _can_be_released(api: Api, type: str) -> bool:
    takers = (f for f in api.functions if any(p.type == type for p in f.params))
    released = (counted_parameter(api, each, "Release") for each in takers)
    return any(each and each.type == type for each in released)


def _lent(kind: HandleType | None, answer: object, lender: Handle | None) -> list[Create]:
    if not kind or type(answer) is not bytes:
        return []
    values = memoryview(answer[: len(answer) // 8 * 8]).cast("Q")
    return [Create((kind, value), "borrowed", lender) for value in values if value]


class _Array(Struct):
    """An output array of handles. Entries past the last count that the runtime gave may be garbage,
    so they need no release."""

    _kind: HandleType
    _held: Ownership
    _count: int | None  # the index of the parameter that gets the count
    _available: int = 1

    def created(self, values: Values, array: object, owner: Handle | None) -> list[Create]:
        if self._count is not None and type(values[self._count]) is list:
            self._available = values[self._count][0]
        return [
            Create((self._kind, value), self._held if n < self._available else "uncounted", owner)
            for n, value in enumerate(array if type(array) is list else ())
            if value
        ]
