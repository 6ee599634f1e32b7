"""Values: a call's arguments once they are decoded, and how they are written as text or data."""

from functools import lru_cache
from typing import Any, TypeAlias

from msgspec import Struct

from urtrace.api.model import STRUCT_TAG
from urtrace.state.model import Allocation, Object
from urtrace.terminal.names import short_name
from urtrace.terminal.text import Paint, printable, unpainted


class Word(Struct, gc=False, frozen=True):
    """A value that is shown by a name. Its role decides its colour."""

    role: str
    text: str
    shown: str  # to a person: a text is quoted, and an object has its label
    obj: Object | Allocation | None = None


Value: TypeAlias = "bool | int | float | bytes | Word | list[Value] | Members | None"
Members: TypeAlias = dict[str, Value]

_MAX_ELEMENTS, _MAX_BYTES, _MAX_LETTERS, _MAX_LABEL = 16, 32, 400, 60


def word(role: str, text: str, obj: Allocation | None = None) -> Word:
    return Word(role, text, text, obj)


def quoted(text: str) -> Word:
    return Word("text", text, '"' + short_name(text, _MAX_LETTERS).replace('"', '\\"') + '"')


def named(obj: Object) -> Word:
    text = str(obj)
    shown = (
        f"{text}<{short_name(obj.name, _MAX_LABEL)}>" if type(obj) is Object and obj.label else text
    )
    return Word("handle", text, shown, obj)


def written(members: Members, paint: Paint = unpainted) -> str:
    """As text for a person, with long values cut short."""
    labels, parts = _labels(paint), []
    for name, value in members.items():
        if type(value) is Word and paint is unpainted:  # most are, and a call would cost as much
            parts.append(labels[name] + value.shown)
        else:
            parts.append(labels[name] + (str(value) if type(value) is int else _text(value, paint)))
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


def objects_in(value: Value) -> list[Object | Allocation]:
    found: list[Object | Allocation] = []
    for part in (
        value.values() if type(value) is dict else value if type(value) is list else [value]
    ):
        if type(part) is Word and part.obj:
            found.append(part.obj)
        elif type(part) is dict or type(part) is list:
            found += objects_in(part)
    return found


class _Labels(dict[str, str]):
    """What comes before the value of a member, by its name."""

    def __init__(self, paint: Paint) -> None:
        self._paint = paint

    def __missing__(self, name: str) -> str:
        return self.setdefault(name, self._paint("name", f"{printable(name)}="))


_labels = lru_cache(8)(_Labels)


def _text(value: Value, paint: Paint) -> str:
    if type(value) is Word:
        return paint(value.role, value.shown)
    if type(value) is int:
        return str(value)
    if value is None:
        return "null"
    if type(value) is dict:
        return f"{{{written(value, paint)}}}"
    if type(value) is list:
        more = [f"{len(value) - _MAX_ELEMENTS} more"] if len(value) > _MAX_ELEMENTS else []
        shown = [_text(_without_stype(each), paint) for each in value[:_MAX_ELEMENTS]]
        return f"[{', '.join(shown + more)}]"
    if type(value) is bytes:
        rest = f" and {len(value) - _MAX_BYTES} more" if len(value) > _MAX_BYTES else ""
        return f"<{value[:_MAX_BYTES].hex(' ', -4)}{rest}>"
    return str(value).lower()


def _without_stype(element: Value) -> Value:
    """Leaves out an array element's `stype`, which would repeat the same long name."""
    if not isinstance(element, dict):
        return element
    return {name: member for name, member in element.items() if name != STRUCT_TAG}
