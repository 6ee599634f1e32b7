"""The table layout: learns each function's slot from the loader, since a header can be wrong.

The loader is given an adapter whose every slot returns its own number, and then each function
is called. This loads the loader, so it belongs in a process of its own.
"""

import ctypes
import os
import re
import subprocess
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from urtrace.api.ur.header import Header
from urtrace.terminal.errors import InputError

Layout = dict[str, dict[str, int]]  # table getter -> function -> slot

GETTER = re.compile(r"urGet\w+ProcAddrTable")
_FUNCTION = re.compile(r"ur(?!Print)[A-Z]")
_FIRST_NUMBER = 1 << 20  # above every result code but the last
_MAX_SLOTS = 512
_ZERO_ARGUMENTS = [ctypes.c_void_p()] * 32


def probe_layout(
    loader: Path, header: Header, force_load: str, compiler: Sequence[str], scratch: Path
) -> Layout:
    """`force_load` is the variable that makes the loader load an adapter."""
    functions, version = header.declarations.functions, header.version
    exported = _exported_names(loader)
    if missing := [name for name in functions if name not in exported]:
        raise foreign_header(f"{loader} has no {missing[0]}")
    getters = sorted(filter(GETTER.fullmatch, exported))
    adapter = scratch / "libnumbered.so"
    adapter.touch()  # the oldest loaders look for it as soon as they are loaded
    for name in [name for name in os.environ if name.startswith("UR_")]:
        del os.environ[name]
    os.environ[force_load] = f"'{adapter}'"
    try:
        library = ctypes.CDLL(str(loader))
    except OSError as error:
        raise InputError(
            f"cannot load the runtime: {error}. Put its libraries on LD_LIBRARY_PATH."
        ) from error

    slots = [(g, slot) for g in getters for slot in range(_table_size(library, g, version))]
    compile_adapter(_numbered_adapter(getters, slots), compiler, adapter)
    library["urLoaderInit" if "urLoaderInit" in exported else "urInit"](*_ZERO_ARGUMENTS)

    layout: Layout = {getter: {} for getter in getters}
    for name in functions:
        number = -1 if name.startswith("urLoader") else library[name](*_ZERO_ARGUMENTS)
        if 0 <= number - _FIRST_NUMBER < len(slots):
            getter, slot = slots[number - _FIRST_NUMBER]
            layout[getter][name] = slot
    if not any(layout.values()):
        raise InputError(
            f"{loader} does not serve the header's API version. "
            "Name the folder of this runtime's ur_api.h with --headers."
        )
    return layout


def exports_just(loader: Path, header: Header) -> bool:
    """Whether the loader has each of the header's functions, and no other."""
    names = (name for name in _exported_names(loader) if _FUNCTION.match(name))
    return {*filterfalse(GETTER.fullmatch, names)} == header.declarations.functions.keys()


def foreign_header(evidence: str) -> InputError:
    return InputError(
        f"the header belongs to another runtime: {evidence}. "
        "Name the folder of this runtime's ur_api.h with --headers."
    )


def compile_adapter(source: str, compiler: Sequence[str], adapter: Path) -> None:
    flags = ["-shared", "-fPIC", "-fno-sanitize=all"]  # Python loads it
    command = [*compiler, *flags, "-o", str(adapter), "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def _exported_names(library: Path) -> set[str]:
    with library.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym")
        assert isinstance(symbols, SymbolTableSection)
        return {s.name for s in symbols.iter_symbols() if s["st_shndx"] != "SHN_UNDEF"}


def _table_size(library: ctypes.CDLL, getter: str, version: int) -> int:
    """A loader that has no adapter yet fills a whole table with functions of its own."""
    table = (ctypes.c_void_p * _MAX_SLOTS)()
    library[getter](version, table)
    return max((slot + 1 for slot in range(_MAX_SLOTS) if table[slot]), default=0)


def _numbered_adapter(getters: list[str], slots: list[tuple[str, int]]) -> str:
    lines = [f"static int f{n}(void) {{ return {_FIRST_NUMBER + n}; }}" for n in range(len(slots))]
    for getter in getters:
        fills = (f"table[{slot}] = f{n};" for n, (g, slot) in enumerate(slots) if g == getter)
        lines.append(f"int {getter}(int version, void **table) {{ {' '.join(fills)} return 0; }}")
    return "\n".join(lines)
