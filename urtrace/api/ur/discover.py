"""Discovery: finds the loader and the header of the Unified Runtime that a command will use."""

import os
import re
import shutil
import site
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from urtrace.files.paths import working_folder
from urtrace.files.programs import libraries_of, programs_in
from urtrace.terminal.errors import InputError

HEADER_NAMES = ("unified-runtime/ur_api.h", "ur_api.h", "sycl/ur_api.h")
# Relative to the loader's prefix. The last is the source tree above a build folder.
_HEADER_FOLDERS = ("include", "../include")
_LOADER = "libur_loader.so.0"
_LIBRARY_FOLDERS = ("lib", "lib64", ".", "compiler/latest/lib")
_PREFIX_VARIABLES = ("CMPLR_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "ONEAPI_ROOT")
_RUNTIME_LIBRARY = r"lib(?:ur_loader|sycl[\w-]*)\.so"
_PYTHON = re.compile(r"python[\d.]*")


class Runtime(NamedTuple):
    loader: Path
    header: Path


def find_runtime(
    command: Sequence[str] = (), prefix: Path | None = None, headers: Path | None = None
) -> Runtime:
    if prefix:
        if loader := _loader_under(prefix):
            return _runtime_of(loader, headers)
        if os.path.isdir(prefix) and not os.access(prefix, os.X_OK):
            raise InputError(f"cannot look for a runtime in {prefix}: permission denied.")
        raise InputError(
            f"there is no runtime in {prefix}: it has no lib/libur_loader.so.0. "
            "Give --runtime the folder above the one that holds that file."
        )
    for program in programs_in(command):
        if loader := _loader_of(program):
            return _runtime_of(loader, headers)
    for candidate in _usual_prefixes():
        if loader := _loader_under(candidate):
            return _runtime_of(loader, headers)
    raise InputError(
        "found no Unified Runtime (libur_loader.so.0) in the program's libraries, its Python "
        f"environment, LD_LIBRARY_PATH or {', '.join(_PREFIX_VARIABLES)}. Name its prefix with "
        "--runtime, or install one with `pip install intel-sycl-rt intel-opencl-rt`."
    )


def names_runtime(command: Sequence[str]) -> bool:
    """Whether a program in the command links to a runtime, or is a Python that has one."""
    prefixes = (prefix for each in programs_in(command) for prefix in _prefixes_of(each))
    return any(_loader_under(prefix) or _sycl_under(prefix) for prefix in prefixes)


def _loader_of(program: Path) -> Path | None:
    """The loader of the program's own runtime. Another release's loader would crash it."""
    prefixes = list(_prefixes_of(program))
    loader = next(filter(None, map(_loader_under, prefixes)), None)
    if not loader and (sycl := next(filter(None, map(_sycl_under, prefixes)), None)):
        raise InputError(
            f"{program} uses the runtime in {sycl.parent}, which has no {_LOADER}. urtrace needs "
            "that file, of the same release. Install its intel-cmplr-lib-ur package, or build "
            "Unified Runtime with a shared loader."
        )
    return loader


def _usual_prefixes() -> Iterator[Path]:
    """The places to look, the best evidence first."""
    yield from (Path(path) for path in os.environ.get("LD_LIBRARY_PATH", "").split(":") if path)
    yield from (Path(os.environ[name]) for name in _PREFIX_VARIABLES if os.environ.get(name))
    yield Path(sys.prefix)
    for name in ("python3", "icpx", "sycl-ls"):
        if found := shutil.which(name):
            yield (working_folder() / found).parent.parent
    yield from map(Path, (site.getuserbase(), "/opt/intel/oneapi", "/usr/local", "/usr"))


def _prefixes_of(program: Path) -> Iterator[Path]:
    if _PYTHON.fullmatch(program.name):
        yield program.parent.parent  # unresolved: a virtual environment links to its base
    else:
        yield from (library.parent for library in libraries_of(program, _RUNTIME_LIBRARY))


def _loader_under(prefix: Path) -> Path | None:
    candidates = (prefix / folder / _LOADER for folder in _LIBRARY_FOLDERS)
    return next((path.resolve() for path in candidates if os.path.isfile(path)), None)


def _sycl_under(prefix: Path) -> Path | None:
    found = (path for folder in _LIBRARY_FOLDERS for path in (prefix / folder).glob("libsycl.so.*"))
    return next(found, None)


def _runtime_of(loader: Path, headers: Path | None = None) -> Runtime:
    folders = [headers] if headers else [loader.parent.parent / name for name in _HEADER_FOLDERS]
    for folder in folders:
        for name in HEADER_NAMES:
            if os.path.isfile(folder / name):
                return Runtime(loader, (folder / name).resolve())
    raise InputError(
        f"the runtime in {loader.parent} has no header: there is no ur_api.h in {folders[0]}. "
        "Install release 2025.0 or later with its intel-sycl-rt package (2024.2 ships no header), "
        "or name the folder of this runtime's ur_api.h with --headers."
    )
