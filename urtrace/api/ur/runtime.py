"""Runtimes: the loader and the header of an installed or built Unified Runtime."""

import os
from dataclasses import dataclass
from pathlib import Path

from urtrace.terminal.errors import InputError

FORCE_LOAD = "UR_ADAPTERS_FORCE_LOAD"  # the variable that injects the shim
LIBRARY_PREFIX = "libur_"  # of the loader and the adapters
LOADER = "libur_loader.so.0"
_LIBRARY_FOLDERS = ("lib", "lib64", ".", "compiler/latest/lib")
# Relative to the loader's prefix. The last is the source tree above a build folder.
_HEADER_FOLDERS = ("include", "../include")
_HEADER_NAMES = ("unified-runtime/ur_api.h", "ur_api.h", "sycl/ur_api.h")


@dataclass(frozen=True)
class Runtime:
    loader: Path
    header: Path


def loader_under(prefix: Path) -> Path | None:
    candidates = (prefix / folder / LOADER for folder in _LIBRARY_FOLDERS)
    return next((path.resolve() for path in candidates if os.path.isfile(path)), None)


def sycl_under(prefix: Path) -> Path | None:
    found = (path for folder in _LIBRARY_FOLDERS for path in (prefix / folder).glob("libsycl.so.*"))
    return next(found, None)


def has_header(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in _HEADER_NAMES)


def runtime_of(loader: Path, headers: Path | None = None) -> Runtime:
    folders = [headers] if headers else [loader.parent.parent / name for name in _HEADER_FOLDERS]
    for folder in folders:
        for name in _HEADER_NAMES:
            if os.path.isfile(folder / name):
                return Runtime(loader, (folder / name).resolve())
    raise InputError(
        f"the runtime in {loader.parent} has no header: there is no ur_api.h in {folders[0]}. "
        "Install release 2025.0 or later with its intel-sycl-rt package (2024.2 ships no header), "
        "or name the folder of this runtime's ur_api.h with --headers."
    )
