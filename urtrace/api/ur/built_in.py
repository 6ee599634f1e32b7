"""The built-in loader: finds the functions of a loader that is linked into libsycl.

libsycl exports none of them. Its symbol table names them, unless it has been stripped. Then SYCL is
started on an adapter that says which functions have called it.
"""

import json
import os
import re
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from urtrace.api.support import BackendOnlyError
from urtrace.api.ur.discover import NAME_THE_HEADER
from urtrace.api.ur.header import Header
from urtrace.api.ur.layout import GETTER, Layout, compile_adapter, foreign_header
from urtrace.terminal.errors import InputError

_SYMBOL = struct.Struct("=I4xQ8x")  # of an Elf64_Sym: its name and its value
_DISPATCHER = re.compile(r"_ZN9ur_loader(\d+)(ur\w+)")  # what a table holds for each function
_ANSWERED_BY_THE_LOADER = ("urLoader", "urDeviceGetSelected")
_RUNTIME_VARIABLES = ("UR_", "SYCL_", "XPTI_", "ONEAPI_")
_REFUSAL = "UR_RESULT_ERROR_INVALID_ENUMERATION"  # of flags that urLoaderInit does not know
_PROBE_SECONDS = 60
# The loader's getter calls the adapter's getter of the same name. Further out, urLoaderInit is the
# first of the loader's functions that has called another library, for std::call_once.
_SPY = """\
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
#include <unwind.h>
static char *loader;
static int calls, has_left_loader;
static char *library_at(void *code) { Dl_info i; return dladdr(code, &i) ? i.dli_fbase : NULL; }
static void say(const char *name, void *code) {
  dprintf(1, "\\n%s at %td\\n", name, (char *)_Unwind_FindEnclosingFunction(code) - loader);
}
static _Unwind_Reason_Code find_init(struct _Unwind_Context *frame, void *spy) {
  void *code = (void *)_Unwind_GetIP(frame);
  if (library_at(code) != loader)
    has_left_loader = library_at(code) != spy;
  else if (has_left_loader)
    say("urLoaderInit", code), _exit(0);
  return _URC_NO_REASON;
}
static int called(const char *getter, void *caller) {
  loader = library_at(caller);
  say(getter, caller);
  if (++calls == GETTERS)
    _Unwind_Backtrace(find_init, library_at(&calls));
  return 0;
}
#define GETTER(name) int name(void) { return called(#name, __builtin_return_address(0)); }
"""


class BuiltInLoader(NamedTuple):
    functions: dict[str, int]  # each one's offset in the library
    layout: Layout


def probe_built_in(
    sycl: Path, header: Header, force_load: str, compiler: Sequence[str], scratch: Path
) -> BuiltInLoader:
    """`force_load` is the variable that makes the loader load an adapter."""
    getters = sorted({*map(bytes.decode, re.findall(GETTER.pattern.encode(), sycl.read_bytes()))})
    symbols = _symbols_of(sycl)
    needed = {"urLoaderInit", *getters}
    if not needed <= symbols.keys():
        spy = scratch / "libspy.so"
        definitions = " ".join(f"GETTER({getter})" for getter in getters)
        compile_adapter(f"#define GETTERS {len(getters)}\n{_SPY}{definitions}", compiler, spy)
        seen = _probe(sycl, variables={force_load: f"'{spy}'"})
        symbols |= {name: int(at) for name, at in re.findall(r"^(\w+) at (\d+)$", seen, re.M)}
    offsets = {name: symbols[name] for name in (*needed, "urLoaderTearDown") if name in symbols}
    if len(set(offsets.values())) < len(offsets) or not needed <= offsets.keys():
        raise _not_found(sycl)

    if (refusal := header.constants("ur_result_t").get(_REFUSAL)) is None:
        raise foreign_header(f"it has no {_REFUSAL}")
    answer = _probe(sycl, str(header.version), str(refusal), json.dumps(offsets))
    tables: dict[str, list[int]] = json.loads(answer.splitlines()[-1])
    if not tables:
        raise _not_found(sycl)
    layout = _named_layout(tables, symbols) or _declared_layout(sycl, header, tables)
    slots = {name: tables[getter][at] for getter in tables for name, at in layout[getter].items()}
    declared = _forwarded(header)
    if missing := [name for name in declared if name not in slots]:
        raise foreign_header(f"{sycl} has no {missing[0]}")
    known = {g: {n: at for n, at in table.items() if n in declared} for g, table in layout.items()}
    return BuiltInLoader(slots | offsets, known)


def declared_order(header: Header, getters: Sequence[str]) -> Layout:
    """A function is in the table with the longest name that begins its own. Those that end in
    `Exp` have tables of their own. The order is that of the structs of their parameters."""
    layout: Layout = {getter: {} for getter in getters}
    tables = {getter: getter[len("urGet") : -len("ProcAddrTable")] for getter in getters}
    functions = {name.lower(): name for name in _forwarded(header)}
    for parameters in header.declarations.parameter_structs():
        if name := functions.get(parameters.removesuffix("_params_t").replace("_", "")):
            fitting = (
                getter
                for getter, table in tables.items()
                if name.startswith(f"ur{table.removesuffix('Exp')}")
                and name.endswith("Exp") == table.endswith("Exp")
            )
            if getter := max(fitting, key=len, default=None):
                layout[getter].setdefault(name, len(layout[getter]))
    return layout


def _declared_layout(sycl: Path, header: Header, tables: dict[str, list[int]]) -> Layout:
    """The header's order is trusted only if each table has just the length that it says."""
    layout = declared_order(header, [*tables])
    for getter, slots in tables.items():
        if len(slots) != len(layout[getter]):
            counts = f"{len(slots)} functions, and not {len(layout[getter])}"
            cause = f"ur_api.h does not fit {sycl}, whose {getter} gives {counts}"
            raise BackendOnlyError(cause, f"{NAME_THE_HEADER}, or use a libsycl with its symbols")
    return layout


def _named_layout(tables: dict[str, list[int]], symbols: dict[str, int]) -> Layout:
    """Empty if the library has no names for what its tables hold."""
    matches = ((_DISPATCHER.match(symbol), at) for symbol, at in symbols.items())
    names = {at: match[2][: int(match[1])] for match, at in matches if match}
    layout = {
        getter: {names[at]: slot for slot, at in enumerate(slots) if at in names}
        for getter, slots in tables.items()
    }
    return layout if any(layout.values()) else {}


def _forwarded(header: Header) -> list[str]:
    functions = header.declarations.functions
    return [name for name in functions if not name.startswith(_ANSWERED_BY_THE_LOADER)]


def _symbols_of(library: Path) -> dict[str, int]:
    """It unpacks the table itself, since pyelftools takes a second for one of this size."""
    with library.open("rb") as file:
        elf = ELFFile(file)
        if not (table := elf.get_section_by_name(".symtab")):
            return {}
        names = elf.get_section(table["sh_link"]).data().decode("latin-1")
        symbols = _SYMBOL.iter_unpack(table.data())
        return {names[name : names.index("\0", name)]: value for name, value in symbols if value}


def _probe(sycl: Path, *arguments: str, variables: dict[str, str] | None = None) -> str:
    kept = {
        name: os.environ[name] for name in os.environ if not name.startswith(_RUNTIME_VARIABLES)
    }
    try:
        run = subprocess.run(
            [sys.executable, "-Pm", "urtrace.api.ur.built_in_probe", sycl, *arguments],
            env=kept | (variables or {}),
            input=b"",
            capture_output=True,
            timeout=_PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(f"{sycl} did not start in {_PROBE_SECONDS} s. Try again.") from error
    if run.returncode < 0:
        raise _not_found(sycl)
    if run.returncode:
        cause = os.fsdecode(run.stderr).strip().rpartition("\n")[2].removeprefix("OSError: ")
        raise InputError(f"cannot load the runtime: {cause}. Put its libraries on LD_LIBRARY_PATH.")
    return os.fsdecode(run.stdout)


def _not_found(sycl: Path) -> BackendOnlyError:
    return BackendOnlyError(
        f"the functions of the loader in {sycl} were not found",
        "put the libur_loader.so.0 of the same release beside it",
    )
