"""Writing a GPU's file, which gpus.py loads as the same GPU."""

import textwrap
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from urtrace.config.gpus import MAX_NAME_BYTES
from urtrace.gpu import Gpu
from urtrace.terminal.errors import InputError

_WIDTH, _INDENT = 100, "  "
_IDS = ("vendor_id", "device_id", "ip_version")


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
        if isinstance(value, dict) and value:
            yield f"{indent}{key}:"
            yield from _lines(value, indent + _INDENT)
        elif isinstance(value, tuple):
            yield from textwrap.wrap(
                f"{key}: {_dumped(list(value))}",
                _WIDTH,
                initial_indent=indent,
                subsequent_indent=indent + _INDENT,
                break_long_words=False,
                break_on_hyphens=False,
            )
        elif isinstance(value, str) and value:
            yield _entry(key, value)
        elif value:  # the others are the defaults
            yield f"{indent}{key}: {hex(value) if key in _IDS else str(value).lower()}"


def _dumped(items: list[object]) -> str:
    return yaml.safe_dump(items, default_flow_style=True, width=1 << 30).strip()


def _entry(key: str, text: str) -> str:
    """GitHub acts on `##[` in a log, and on a line that begins with `::`."""
    if text.isprintable() and "##[" not in text and "::" not in text:
        return yaml.safe_dump({key: text}, width=_WIDTH - 10).strip()
    quoted = yaml.safe_dump(text, default_style='"', width=1 << 30).strip()
    return f"{key}: " + quoted.replace("##[", r"##\x5B")
