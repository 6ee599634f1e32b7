"""YAML files: reads one into typed values, and names the line of each complaint.

The wanted type says how a scalar is read, so a bare `off` or `1.10` means what it looks like.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
import yaml
from yaml.composer import Composer

from urtrace.config.spelling import suggestion, unknown
from urtrace.files.paths import shown_path
from urtrace.terminal.errors import InputError

# Aliases can expand a small file hugely. Without them, no file has more values than bytes.
_MIN_VALUES, _MIN_LETTERS = 200_000, 64 << 20
_MAX_MERGED = 10_000_000
_SHOWN_LETTERS = 100
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_HEXADECIMAL = re.compile(r"0[xX][0-9a-fA-F]{1,32}")

Keys = tuple[str | int, ...]
Entries = dict[str, tuple[yaml.Node, yaml.Node]]


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml's parser for speed, under the Python composer, whose recursion has a limit."""

    def __init__(self, content: bytes) -> None:
        yaml.CSafeLoader.__init__(self, content)
        Composer.__init__(self)


class Document:
    def __init__(
        self,
        path: Path,
        shape: type[msgspec.Struct],
        max_mebibytes: int,
        size_cure: str = "Split it, and use `extends`.",
    ) -> None:
        """`values` holds the keys that the file sets. A struct stays a dict, unless in a list."""
        self.path = path
        self._lines: dict[Keys, int] = {}
        self._entries: dict[yaml.Node, Entries] = {}
        content = self._content(max_mebibytes, size_cure)
        self._max_values = max(_MIN_VALUES, len(content))
        self._merged_values = 0
        self._letters_left = _MIN_LETTERS + len(content)
        try:
            root = self._compose(content)
            self.values = self._fields(root, shape, ()) if root and root.tag != _NULL else {}
        except RecursionError as error:
            raise self.error((), "it nests too deeply, or an alias holds itself.") from error

    def place(self, keys: Keys) -> str:
        while keys and keys not in self._lines:
            keys = keys[:-1]
        return f"{shown_path(self.path)}:{self._lines.get(keys, 1)}"

    def error(self, keys: Keys, message: str) -> InputError:
        return InputError(f"{self.place(keys)}: {message}")

    def _content(self, max_mebibytes: int, cure: str) -> bytes:
        try:
            with self.path.open("rb") as file:
                content = file.read((max_mebibytes << 20) + 1)
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}.") from error
        if len(content) > max_mebibytes << 20:
            raise self.error((), f"the file is over {max_mebibytes} MiB. {cure}")
        return content

    def _compose(self, content: bytes) -> yaml.Node | None:
        try:
            return _Loader(content).get_single_node()
        except yaml.reader.ReaderError as error:
            self._lines[()] = content.count(b"\n", 0, error.position) + 1
            raise self.error((), f"{error.reason}. Save the file as UTF-8.") from error
        except yaml.MarkedYAMLError as error:
            self._lines[()] = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = ", ".join(filter(None, (error.context, error.problem)))
            cure = "Use plain spaces, and put quotes around a value that starts with * or has `: `."
            raise self.error((), f"this is not YAML ({cause}). {cure}") from error

    def _read(self, node: yaml.Node, shape: Any, keys: Keys) -> Any:
        self._note(keys, node)
        origin, inner = get_origin(shape), get_args(shape)
        if origin in (Union, UnionType):
            (wanted,) = set(inner) - {NoneType}
            return self._read(node, wanted, keys)
        if origin is Annotated and get_origin(inner[0]) is tuple:
            return self._counted(self._read(node, inner[0], keys), inner[1], keys)
        if origin is tuple:  # one value stands for a list of one
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            return tuple(self._read(item, inner[0], (*keys, n)) for n, item in enumerate(items))
        if origin is dict:
            return self._dict(node, inner[0], inner[1], keys)
        if origin is None and issubclass(shape, msgspec.Struct):
            fields = self._fields(node, shape, keys)
            try:
                made = shape(**fields)
            except InputError as error:
                raise self.error(keys, str(error)) from error
            return made if isinstance(keys[-1], int) else fields
        return self._scalar(node, shape, keys)

    def _counted(self, items: tuple[Any, ...], bounds: msgspec.Meta, keys: Keys) -> tuple[Any, ...]:
        """The length of a list is either fixed, or has only a minimum."""
        least, most = bounds.min_length or 0, bounds.max_length
        if not least <= len(items) <= (most or len(items)):
            wanted = least if most else f"{least} or more"
            raise self.error(keys, f"{_name(keys)} takes {wanted} values, and has {len(items)}.")
        return items

    def _dict(self, node: yaml.Node, names: Any, shape: Any, keys: Keys) -> dict[str, Any]:
        values, valid = {}, get_args(names)
        for name, (key, value) in self._mapping(node, keys).items():
            if valid and name not in valid:
                self._note((*keys, name), key)
                raise self.error((*keys, name), unknown("key", name, valid))
            values[name] = self._read(value, shape, (*keys, name))
        return values

    def _fields(self, node: yaml.Node, shape: type[msgspec.Struct], keys: Keys) -> dict[str, Any]:
        shapes, required = _shapes_of(shape)
        fields = {}
        for name, (key, value) in self._mapping(node, keys).items():
            self._note((*keys, name), key)
            if name not in shapes:
                raise self.error((*keys, name), unknown("key", name, shapes))
            # In an entry of a list, ignoring an empty key would make a suppression hide more.
            if keys and isinstance(keys[-1], int) and _is_blank(value):
                cure = "Give it a value." if name in required else "Give it a value, or remove it."
                raise self.error((*keys, name), f"{name} cannot be empty. {cure}")
            if value.tag != _NULL:
                fields[name] = self._read(value, shapes[name], (*keys, name))
        if name := next((each for each in required if each not in fields), ""):
            is_entry = keys and isinstance(keys[-1], int)
            lack = f"this entry needs a {name}" if is_entry else f"{_name(keys)} has no {name}"
            raise self.error(keys, f"{lack}. Add a line `{name}: ...`.")
        return fields

    def _mapping(self, node: yaml.Node, keys: Keys) -> Entries:
        if not isinstance(node, yaml.MappingNode):
            self._note(keys, node)
            raise self.error(keys, f"{_name(keys)} must hold lines of the form `key: value`.")
        if node not in self._entries:
            merged: Entries = {}
            own: Entries = {}
            for key, value in node.value:
                if key.tag == _MERGE:
                    for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                        merged = self._mapping(other, keys) | merged
                        self._merged_values += len(merged)
                        self._note(keys, node)
                elif (name := self._scalar(key, str, keys)) in own:
                    self._note((*keys, name), key)
                    first = own[name][0].start_mark.line + 1
                    raise self.error((*keys, name), f"{name} is on line {first} too. Keep one.")
                else:
                    own[name] = key, value
            self._entries[node] = merged | own
        return self._entries[node]

    def _scalar(self, node: yaml.Node, shape: Any, keys: Keys) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(keys, f"{_name(keys)} takes one plain value. Put quotes around it.")
        self._letters_left -= len(node.value)
        if self._letters_left < 0:
            raise self.error(keys, "its aliases repeat too much text. Use fewer, or shorter ones.")
        text: str = node.value.strip()
        if shape is str:
            return text
        choices: Mapping[str, Any] | None = _TRUTHS if shape is bool else None
        if get_origin(shape) is Literal:
            choices = {each: each for each in get_args(shape)}
            if "off" in choices and _TRUTHS.get(text.lower()) is False:
                return "off"
        if choices and text.lower() in choices:
            return choices[text.lower()]
        complaint = f"{_name(keys)} cannot be {text[:_SHOWN_LETTERS] or 'empty'}"
        if choices:
            raise self.error(keys, f"{complaint}. {suggestion(text, choices)}")
        try:
            if _plain(shape) is int and _HEXADECIMAL.fullmatch(text):
                return msgspec.convert(int(text, 16), shape)
            return msgspec.convert(text, shape, strict=False)
        except msgspec.ValidationError as error:
            raise self.error(keys, f"{complaint}. It takes {_wanted(shape)}.") from error

    def _note(self, keys: Keys, node: yaml.Node) -> None:
        self._lines[keys] = node.start_mark.line + 1
        if len(self._lines) > self._max_values or self._merged_values > _MAX_MERGED:
            raise self.error(keys, f"the file has over {self._max_values:,} values. Split it.")


def _plain(shape: Any) -> Any:
    return get_args(shape)[0] if get_origin(shape) is Annotated else shape


def _wanted(shape: Any) -> str:
    """What a number or a constrained text may be, in words."""
    bounds = get_args(shape)[1] if get_origin(shape) is Annotated else msgspec.Meta()
    if _plain(shape) is str:
        return bounds.description or f"text that matches {bounds.pattern}"
    number = "a number" if _plain(shape) is float else "a whole number"
    return number if bounds.ge is None else f"{number} from {bounds.ge} to {bounds.le}"


def _is_blank(node: yaml.Node) -> bool:
    """Whether a value was left empty. An explicit `null` does not count."""
    if isinstance(node, yaml.SequenceNode):
        scalars = (item for item in node.value if isinstance(item, yaml.ScalarNode))
        return not node.value or any(map(_is_blank, scalars))
    return isinstance(node, yaml.ScalarNode) and (not node.value or node.value.isspace())


def _name(keys: Keys) -> str:
    named = next((key for key in reversed(keys) if isinstance(key, str)), "the file")
    return f"each entry of {named}" if keys and isinstance(keys[-1], int) else named


@cache
def _shapes_of(shape: type[msgspec.Struct]) -> tuple[dict[str, Any], list[str]]:
    """Each field's type, and the fields that have no default."""
    fields = msgspec.structs.fields(shape)
    return {f.name: f.type for f in fields}, [f.name for f in fields if f.required]
