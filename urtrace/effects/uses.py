"""Given handles: those that a call uses, except one that it retains or releases."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from urtrace.api.model import Api, Field, Function, Shape
from urtrace.api.overlay import handle_type, meaning_of
from urtrace.effects.handles import CONTEXTLESS, counted_parameter
from urtrace.effects.kinds import HandleUse
from urtrace.effects.source import LEAVE_FAST_PATH, Source, Values, indented


class GivenHandles:
    def __init__(self, api: Api, function: Function) -> None:
        self._types, self._chained = api.types, api.chained_types()
        self._holders_in = cache(self._find_holders)
        self.any_context = meaning_of(function).any_context
        counted = counted_parameter(api, function, "Retain", "Release")
        self._given = [
            (index, param)
            for index, param in enumerate(function.params)
            if not param.output and self._may_hold_handles(param) and param is not counted
        ]
        self._given.sort(key=lambda each: not self._is_required(each[1]))

    def named(self, values: Values) -> Iterator[HandleUse]:
        for index, param in self._given:
            if values[index] or self._is_required(param):
                yield from self._in_field(param, values[index], param.name)

    def fast_path(self, source: Source, find: str) -> Iterator[str]:
        """Source lines that leave the fast path unless all handles are live and of one context.

        Only the slow path finds each handle's parameter name.
        """
        has_context = False
        for index, param in self._given:
            value, is_single = f"v[{index}]", param.shape is Shape.VALUE
            if (described := self._types[param.type]).is_handle:
                kind = handle_type(param.type, described)
                found = f"{find}(({source.constant(kind)}, {value if is_single else 'e'}))"
                lines = [f"x = {found}", f"if x is None or x.native_owner: {LEAVE_FAST_PATH}"]
                if has_context and kind.noun not in CONTEXTLESS:
                    lines.append(f"if x.context is not context: {LEAVE_FAST_PATH}")
                elif not self.any_context and kind.noun not in CONTEXTLESS:
                    has_context = self._is_required(param)
                    lines.append("context = x.context" if has_context else LEAVE_FAST_PATH)
            elif param.shape in (Shape.POINTER, Shape.ARRAY):
                held = " or ".join(f"e[{at}]" for at, _ in self._holders_in(param.type))
                lines = [f"if {held}: {LEAVE_FAST_PATH}"]
            else:
                lines, is_single = [LEAVE_FAST_PATH], True
            if self._is_required(param):
                yield from lines
            else:
                yield f"if {value}:" if is_single else f"for e in {value} or ():"
                yield from indented(lines)

    def _is_required(self, param: Field) -> bool:
        is_handle = self._types[param.type].is_handle
        return is_handle and param.shape is Shape.VALUE and not param.optional

    def _may_hold_handles(self, field: Field) -> bool:
        is_handle = self._types[field.type].is_handle
        return is_handle or field.shape is Shape.CHAIN or bool(self._holders_in(field.type))

    def _find_holders(self, type_name: str) -> list[tuple[int, Field]]:
        fields = enumerate(self._types[type_name].fields)
        return [each for each in fields if self._may_hold_handles(each[1])]

    def _in_field(self, field: Field, value: Any, name: str) -> Iterator[HandleUse]:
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

    def _in_value(self, type_name: str, value: Any, name: str) -> Iterator[HandleUse]:
        if (described := self._types[type_name]).is_handle:
            yield HandleUse((handle_type(type_name, described), value), name)
        for index, field in self._holders_in(type_name):
            if value[index]:
                yield from self._in_field(field, value[index], f"{name}.{field.name}")
