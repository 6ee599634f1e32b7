"""Discovery: finds the loader and the header of the Unified Runtime that a command will use.

The loader is libur_loader.so.0. In a runtime that has no such file, it is the libsycl that has one
built in. The header always comes from the loader's own prefix, or from the user.
"""

import os
import re
import shutil
import site
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from urtrace.api.support import BackendOnlyError
from urtrace.files.paths import working_folder
from urtrace.files.programs import file_holds, libraries_of, programs_in
from urtrace.terminal.errors import InputError
from urtrace.terminal.installing import install_command

HEADER_NAMES = ("unified-runtime/ur_api.h", "ur_api.h", "sycl/ur_api.h")
NAME_THE_HEADER = "name the folder of this runtime's ur_api.h with --headers"
# Relative to the loader's prefix. The last is the source tree above a build folder.
_HEADER_FOLDERS = ("include", "../include")
_LOADER = "libur_loader.so.0"
_LIBRARY_FOLDERS = ("lib", "lib64", ".", "compiler/latest/lib")
_PREFIX_VARIABLES = ("CMPLR_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "ONEAPI_ROOT")
_RUNTIME_LIBRARY = r"lib(?:ur_loader|sycl[\w-]*)\.so"
_SYCL = re.compile(r"libsycl(?:-preview)?\.so\.\d+")
_IN_EVERY_LOADER = b"UR_ADAPTERS_SEARCH_PATH"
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
            f"there is no runtime in {prefix}: it has no lib/libur_loader.so.0, and no libsycl "
            "with a built-in loader. Give --runtime the folder above the one that holds either."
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
        f"--runtime, or run `{install_command('cpu')}`."
    )


def names_runtime(command: Sequence[str]) -> bool:
    """Whether a program in the command links to a runtime, or is a Python that has one."""
    prefixes = (prefix for each in programs_in(command) for prefix in _prefixes_of(each))
    return any(_loader_under(prefix) or _sycl_under(prefix) for prefix in prefixes)


def built_in_loader(folder: Path) -> Path | None:
    """The folder's libsycl, if it has a loader linked in."""
    try:
        names = sorted(filter(_SYCL.fullmatch, os.listdir(folder)), reverse=True)  # previews last
    except OSError:
        return None
    paths = (folder / name for name in names)
    return next((path.resolve() for path in paths if file_holds(path, _IN_EVERY_LOADER)), None)


def is_built_in(loader: Path) -> bool:
    return loader.name.startswith("libsycl")


def _loader_of(program: Path) -> Path | None:
    """The loader of the program's own runtime. Another release's loader would crash it."""
    prefixes = list(_prefixes_of(program))
    loader = next(filter(None, map(_loader_under, prefixes)), None)
    if not loader and (sycl := next(filter(None, map(_sycl_under, prefixes)), None)):
        raise InputError(
            f"{program} uses the runtime in {sycl.parent}, which has no {_LOADER}, and whose "
            "libsycl has no loader built in. Install the intel-cmplr-lib-ur package of the same "
            "release."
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
    for folder in (prefix / name for name in _LIBRARY_FOLDERS):
        if os.path.isfile(folder / _LOADER):
            return (folder / _LOADER).resolve()
        if sycl := built_in_loader(folder):
            return sycl
    return None


def _sycl_under(prefix: Path) -> Path | None:
    found = (path for folder in _LIBRARY_FOLDERS for path in (prefix / folder).glob("libsycl.so.*"))
    return next(found, None)


def _runtime_of(loader: Path, headers: Path | None = None) -> Runtime:
    folders = [headers] if headers else [loader.parent.parent / name for name in _HEADER_FOLDERS]
    for folder in folders:
        for name in HEADER_NAMES:
            if os.path.isfile(folder / name):
                return Runtime(loader, (folder / name).resolve())
    lack = f"the runtime in {loader.parent} has no header: there is no ur_api.h in {folders[0]}"
    if is_built_in(loader) and not headers:
        raise BackendOnlyError(lack, NAME_THE_HEADER, folders[0])
    raise InputError(
        f"{lack}. Install release 2025.0 or later with its intel-sycl-rt package (2024.2 ships "
        "no header), or name the folder of this runtime's ur_api.h with --headers."
    )
