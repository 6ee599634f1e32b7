"""Symbols: resolves the stacks of findings to functions, files and lines."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath

from urtrace.files.paths import is_runtime_header
from urtrace.state.stacks import INTERPRETER, SYCL, Stacks
from urtrace.trace.location import Frame
from urtrace.trace.records import Module, PythonFrame, Stack

_TOOLS = {"llvm-symbolizer": ["--output-style=GNU"], "addr2line": []}
_PLACE = re.compile(r"(?P<file>.*):(?P<line>\d+|\?)(?: \(discriminator \d+\))?")
_MAX_SYMBOLIZERS = 4  # at once, since each takes descriptors
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}
_RUNTIME_LIBRARY = re.compile(
    r"lib(?:urtrace|ur_\w+|OpenCL[\w-]*|sycl[\w-]*|DPCTLSyclInterface|c|pthread|stdc\+\+|ffi[\w-]*|[at]san)\.so"
    r"|ld-linux"
)
_STANDARD_EXTENSION = "/lib-dynload/"  # such as ctypes, which may well have line tables
_RUNTIME_FUNCTION = re.compile(r"(?:[\w:*&]+ )*(?:sycl::_V1|std)::|_start$")
_INSTALLED = re.compile(
    r"/(?:site|dist)-packages/|/lib(?:64)?/python3[.\d]*/|^<frozen |/bin/[^/.]+$"
)

KnownFrames = dict[tuple[bytes, int, int], dict[int, list[Frame]]]  # by file, then by offset


def find_symbolizer() -> str | None:
    return next((path for name in _TOOLS if (path := shutil.which(name))), None)


def resolve(
    numbers: set[int], every: Stacks, earlier: KnownFrames | None = None
) -> dict[int, tuple[Frame, ...]]:
    """`earlier` keeps the answers, since a run's tests and processes share their libraries."""
    earlier = {} if earlier is None else earlier
    stacks = list(filter(None, map(every.find, numbers)))
    wanted: dict[Module, list[int]] = defaultdict(list)
    for address in {address for stack in stacks for address in stack.addresses}:
        if module := every.module_at(address):
            wanted[module].append(address)
    known: dict[int, list[Frame]] = {}
    with ThreadPoolExecutor(_MAX_SYMBOLIZERS) as pool:
        answers = [earlier.setdefault((m.path, m.size, m.mtime), {}) for m in wanted]
        for frames in pool.map(_resolve_in, wanted, wanted.values(), answers):
            known |= frames
    return {stack.number: _frames_of(stack, known) for stack in stacks}


def own_frames(frames: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """The program's own frames. Failing those, its libraries'; failing those, the runtime's."""
    nearest = min(map(_distance, frames), default=0)
    return tuple(frame for frame in frames if _distance(frame) == nearest)


def lacks_names(frames: tuple[Frame, ...]) -> bool:
    """Whether no stack was taken, or it passes through SYCL and no function there is named."""
    in_sycl = [frame for frame in frames if PurePath(frame.library or "").name.startswith(SYCL)]
    return not frames or (bool(in_sycl) and not any(frame.function for frame in in_sycl))


def is_runtime_library(name: str) -> bool:
    return bool(_RUNTIME_LIBRARY.match(name) or INTERPRETER.fullmatch(name))


def _distance(frame: Frame) -> int:
    library, file = PurePath(frame.library or "").name, frame.file or ""
    if library.startswith("liburtrace") or file.endswith("/urtrace/pieces.py"):
        return 4
    if (
        is_runtime_library(library)
        or _STANDARD_EXTENSION in (frame.library or "")
        or is_runtime_header(file)
        or (not file and _RUNTIME_FUNCTION.match(frame.function or ""))
    ):
        return 3
    if frame.library is None:
        return int(bool(_INSTALLED.search(file)) or not file)
    # Whoever installs a library with its line tables wants to see its lines.
    return 2 if not frame.line and _INSTALLED.search(frame.library) else 0


def _frames_of(stack: Stack, known: dict[int, list[Frame]]) -> tuple[Frame, ...]:
    """Python's frames go where the interpreter was entered last, outside any extension's."""
    native = [frame for address in stack.addresses for frame in known.get(address, ())]
    inside = [bool(INTERPRETER.fullmatch(PurePath(f.library or "").name)) for f in native]
    entries = (n for n in range(1, len(native)) if inside[n] and not inside[n - 1])
    at = max(entries, default=len(native))
    # From 3.13 on, the interpreter calls a constructor through a frame of its own.
    python = (_python_frame(frame) for frame in stack.python if frame.file != b"__init__")
    return (*native[:at], *python, *native[at:])


def _python_frame(frame: PythonFrame) -> Frame:
    name = frame.name.decode(_ENCODINGS.get(frame.name_width, "latin-1"), "replace")
    file = frame.file.decode(_ENCODINGS.get(frame.file_width, "latin-1"), "replace")
    return Frame(name, file, frame.line if frame.line > 0 else None, None)


def _resolve_in(
    module: Module, addresses: list[int], found: dict[int, list[Frame]]
) -> dict[int, list[Frame]]:
    library = module.path.decode(errors="replace")
    name = PurePath(library).name
    # One byte before a return address is inside the call.
    offsets = [address - module.bias - 1 for address in addresses]
    is_shown = not (name.startswith("liburtrace") or INTERPRETER.fullmatch(name))
    if is_shown and (new := set(offsets) - found.keys()):
        found |= _ask_symbolizer(module, new, library)
    return {
        address: found.get(offset) or [Frame(None, None, None, library)]
        for address, offset in zip(addresses, offsets, strict=True)
    }


def _ask_symbolizer(
    module: Module, offsets: Iterable[int], library: str
) -> Iterator[tuple[int, list[Frame]]]:
    tool = find_symbolizer()
    if not tool or not module.is_unchanged():
        return
    try:
        answer = subprocess.run(
            [tool, *_TOOLS[PurePath(tool).name], "-a", "-f", "-i", "-C", "-e", module.path],
            input="".join(f"{offset:#x}\n" for offset in offsets),
            env=os.environ | {"DEBUGINFOD_URLS": ""},  # a report must not wait for the network
            capture_output=True,
            errors="replace",
            check=False,
        )
    except OSError:  # the findings count without their lines
        return
    parts = re.split(r"^(0x[0-9a-f]+)\n", answer.stdout, flags=re.M)
    for offset, text in zip(parts[1::2], parts[2::2], strict=True):
        lines = text.splitlines()
        yield (
            int(offset, 16),
            [
                _frame(function, place, library)
                for function, place in zip(lines[::2], lines[1::2], strict=False)
            ],
        )


def _frame(function: str, place: str, library: str) -> Frame:
    match = _PLACE.fullmatch(place)
    line = int(match["line"]) if match and match["line"] != "?" else 0
    file = os.path.normpath(match["file"]) if match and line else None
    return Frame(None if function == "??" else function, file, line or None, library)
