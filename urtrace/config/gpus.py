"""GPU files: loads a built-in GPU by its name, or a user's own from its YAML file."""

import importlib.resources
import os
from functools import cache
from pathlib import Path

import msgspec

from urtrace.config.spelling import suggestion
from urtrace.config.yaml_file import Document
from urtrace.device.gpu import Gpu
from urtrace.terminal.errors import InputError

MAX_NAME_BYTES = 255  # programs keep a device's name in 256 bytes, as Level Zero does
_MAX_MEBIBYTES, _SHOWN_LETTERS = 1, 200
_SUFFIXES = (".yaml", ".yml")
_WRITE_ONE = "`urtrace gpus --describe` writes a GPU's file."
_BUILT_IN = Path(str(importlib.resources.files("urtrace.configs")), "gpus")


@cache
def built_in_gpus() -> dict[str, Gpu]:
    return {name: _read(path) for name, path in built_in_files().items()}


def load_gpu(name_or_path: str, folder: Path) -> Gpu:
    """A built-in name wins over a file of that name. A path is relative to `folder`."""
    built_in = built_in_files()
    if path := built_in.get(name_or_path.strip().lower()):
        return _read(path)
    if "\0" in name_or_path:
        raise InputError("a GPU's name cannot hold a null character.")
    path = folder / os.path.expanduser(name_or_path)
    if name_or_path and os.path.exists(path):
        return _read(path)
    if "/" in name_or_path or path.suffix.lower() in _SUFFIXES:
        raise InputError(f"there is no file {str(path)[:_SHOWN_LETTERS]}. {_WRITE_ONE}")
    meant = [name for name in built_in if name_or_path.lower() in name.split("-")]
    cure = f"Did you mean {meant[0]}?" if len(meant) == 1 else suggestion(name_or_path, built_in)
    shown = name_or_path[:_SHOWN_LETTERS].strip() or "with an empty name"
    raise InputError(f"there is no built-in GPU or file {shown}. {cure}")


def built_in_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_IN.glob("*.yaml"))}


def _read(path: Path) -> Gpu:
    document = Document(path, Gpu, _MAX_MEBIBYTES, size_cure=_WRITE_ONE)
    if not document.values:
        raise document.error((), f"the file is empty. {_WRITE_ONE}")
    gpu = msgspec.convert(document.values, Gpu)
    for key, text in {"name": gpu.name, "vendor": gpu.vendor}.items():
        if "\0" in text:
            raise document.error((key,), f"{key} cannot hold a null character.")
        if not 0 < (size := len(text.encode())) <= MAX_NAME_BYTES:
            raise document.error((key,), f"{key} takes 1 to {MAX_NAME_BYTES} bytes, not {size}.")
    if gpu.limits.buffer_alignment.bit_count() != 1:
        keys = "limits", "buffer_alignment"
        raise document.error(keys, "buffer_alignment must be a power of two, in bytes.")
    return gpu
