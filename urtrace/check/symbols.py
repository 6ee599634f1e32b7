"""Symbols: resolves the stacks of findings to functions, files and lines."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import PurePath

from msgspec import structs

from urtrace.check.frames import Frames, library_in
from urtrace.state.libraries import Library, is_runtime_library, library_of
from urtrace.state.stacks import Stacks
from urtrace.trace.location import Frame
from urtrace.trace.records import Module, PythonFrame, Stack

_TOOLS = {"llvm-symbolizer": ["--output-style=GNU"], "addr2line": []}
_OWN_TOOL = "urtrace.check.addr2line"
_PLACE = re.compile(r"(?P<file>.*):(?P<line>\d+|\?)(?: \(discriminator \d+\))?")
_MAX_SYMBOLIZERS = 4  # at once, since each uses file descriptors
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}

_ByAddress = dict[int, list[Frame]]
KnownFrames = dict[tuple[bytes, int, int], _ByAddress]  # by file, then by offset


def find_symbolizer() -> list[str] | None:
    """A command that takes addr2line's options: the system's, or else urtrace's own."""
    for name, options in _TOOLS.items():
        if path := shutil.which(name):
            return [path, *options]
    return [sys.executable, "-Pm", _OWN_TOOL] if find_spec("symbolic") else None


def resolve(
    numbers: set[int], every: Stacks, earlier: KnownFrames | None = None
) -> dict[int, Frames]:
    """Resolve these stacks. `earlier` is a cache, since tests and processes share libraries."""
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and most runs find nothing

    earlier = {} if earlier is None else earlier
    stacks = list(filter(None, map(every.find, numbers)))
    places = {stack.number: every.places_of(stack) for stack in stacks}
    wanted: dict[Module, list[int]] = defaultdict(list)
    for address, module in {place for each in places.values() for place in each}:
        if module:
            wanted[module].append(address)
    with ThreadPoolExecutor(_MAX_SYMBOLIZERS) as pool:
        answers = [earlier.setdefault((m.path, m.size, m.mtime), {}) for m in wanted]
        resolved = pool.map(_resolve_in, wanted, wanted.values(), answers)
        known = dict(zip(wanted, resolved, strict=True))
    return {
        stack.number: _frames_of(
            stack, [f for at, module in places[stack.number] if module for f in known[module][at]]
        )
        for stack in stacks
    }


def _frames_of(stack: Stack, native: list[Frame]) -> Frames:
    """Python's frames go where the interpreter was entered last, outside any extension's."""
    inside = [library_in(frame) is Library.INTERPRETER for frame in native]
    entries = (n for n in range(1, len(native)) if inside[n] and not inside[n - 1])
    at = max(entries, default=len(native))
    # From 3.13 on, the interpreter calls a constructor through a frame of its own.
    python = (_python_frame(frame) for frame in stack.python if frame.file != b"__init__")
    return (*native[:at], *python, *native[at:])


def _python_frame(frame: PythonFrame) -> Frame:
    name = frame.name.decode(_ENCODINGS.get(frame.name_width, "latin-1"), "replace")
    file = frame.file.decode(_ENCODINGS.get(frame.file_width, "latin-1"), "replace")
    return Frame(name, file, frame.line if frame.line > 0 else None, None)


def _resolve_in(module: Module, addresses: list[int], found: _ByAddress) -> _ByAddress:
    library = module.path.decode(errors="replace")
    name, unknown = PurePath(library).name, [Frame(None, None, None, library)]
    # One byte before a return address is inside the call.
    offsets = [address - module.bias - 1 for address in addresses]
    is_shown = library_of(name) not in (Library.SHIM, Library.INTERPRETER)
    if is_shown and (new := set(offsets) - found.keys()):
        found |= _ask_symbolizer(module, new, library)
        lineless = [each for each in new if not any(f.line for f in found.get(each, ()))]
        is_named = lineless and not is_runtime_library(name) and module.is_unchanged()
        build_id = _build_id(module) if is_named else None
        for offset in lineless:
            frame = (found.get(offset) or unknown)[-1]
            found[offset] = [structs.replace(frame, offset=offset, build_id=build_id)]
    return {at: found.get(offset) or unknown for at, offset in zip(addresses, offsets, strict=True)}


def _build_id(module: Module) -> str | None:
    from elftools.common.exceptions import ELFError  # slow to import
    from elftools.elf.elffile import ELFFile
    from elftools.elf.segments import NoteSegment

    with contextlib.suppress(OSError, ELFError), open(module.path, "rb") as file:
        segments = ELFFile(file).iter_segments("PT_NOTE")
        notes = (n for each in segments if isinstance(each, NoteSegment) for n in each.iter_notes())
        return next((n["n_desc"] for n in notes if n["n_type"] == "NT_GNU_BUILD_ID"), None)
    return None


def _ask_symbolizer(module: Module, offsets: Iterable[int], library: str) -> _ByAddress:
    tool = find_symbolizer()
    if not tool or not module.is_unchanged():
        return {}
    try:
        answer = subprocess.run(
            [*tool, "-a", "-f", "-i", "-C", "-e", module.path],
            input="".join(f"{offset:#x}\n" for offset in offsets),
            env=os.environ | {"DEBUGINFOD_URLS": ""},  # a report must not wait for the network
            capture_output=True,
            errors="replace",
            check=False,
        )
    except OSError:  # the findings count without their lines
        return {}
    parts = re.split(r"^(0x[0-9a-f]+)\n", answer.stdout, flags=re.M)
    found = {}
    for offset, text in zip(parts[1::2], parts[2::2], strict=True):
        lines = text.splitlines()
        pairs = zip(lines[::2], lines[1::2], strict=False)
        found[int(offset, 16)] = [_frame(function, place, library) for function, place in pairs]
    return found


def _frame(function: str, place: str, library: str) -> Frame:
    match = _PLACE.fullmatch(place)
    line = int(match["line"]) if match and match["line"] != "?" else 0
    file = os.path.normpath(match["file"]) if match and line else None
    return Frame(None if function == "??" else function, file, line or None, library)
