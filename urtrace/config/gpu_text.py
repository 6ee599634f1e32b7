"""Writing a GPU's file, which gpus.py loads as the same GPU."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from urtrace.config.gpus import MAX_NAME_BYTES
from urtrace.device.gpu import Gpu
from urtrace.terminal.errors import InputError

_WIDTH, _INDENT = 100, "  "
_IDS = ("vendor_id", "device_id", "ip_version")
_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SENTENCE = re.compile(r"[A-Za-z](?: ?[\w()%+,./'`-])*", re.ASCII)


def gpu_text(gpu: Gpu) -> str:
    """It is all printable ASCII, whatever the device is called, and so is safe in a terminal."""
    return "".join(f"{line}\n" for line in _lines(msgspec.to_builtins(gpu), ""))


def fitted(gpu: Gpu) -> Gpu:
    """A real device, within what a file may hold. Raises InputError if a figure makes no sense."""
    names = {"name": _fitted_name(gpu.name), "vendor": _fitted_name(gpu.vendor)}
    try:
        return msgspec.convert(msgspec.to_builtins(gpu) | names, Gpu)
    except msgspec.ValidationError as error:
        key = str(error).rpartition("$.")[2].rstrip("`")
        raise InputError(
            f"the driver of {names['name']} gives no usable value for {key}. "
            "Start from a built-in GPU's file, which `urtrace gpus NAME` prints."
        ) from error


def _fitted_name(name: str) -> str:
    return name.encode()[:MAX_NAME_BYTES].decode(errors="ignore").strip() or "unnamed"


def _lines(values: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in values.items():
        if not value:  # as by default
            continue
        if isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from _lines(value, indent + _INDENT)
        elif isinstance(value, tuple):
            yield from _folded(f"{key}: [{', '.join(map(_item, value))}]", indent)
        elif isinstance(value, str) and _is_plain(value, _SENTENCE):
            yield from _folded(f"{key}: {value}", indent)
        elif isinstance(value, str):
            yield f"{indent}{key}: {_quoted(value)}"
        else:
            yield f"{indent}{key}: {hex(value) if key in _IDS else str(value).lower()}"


def _folded(line: str, indent: str) -> list[str]:
    return textwrap.wrap(
        line,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + _INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _item(value: int | str) -> str:
    return str(value) if isinstance(value, int) or _is_plain(value, _WORD) else _quoted(value)


def _is_plain(text: str, pattern: re.Pattern[str]) -> bool:
    """Whether it needs no quotes. Words such as `null` and `off` do."""
    return bool(pattern.fullmatch(text)) and yaml.safe_load(text) == text


def _quoted(text: str) -> str:
    """On one line. GitHub would take `##[` in a log for a command."""
    return yaml.safe_dump(text, default_style='"', width=1 << 30).strip().replace("##[", r"##\x5B")
