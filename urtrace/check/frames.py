"""Frames: which of a stack's are the program's own, and which an installed package's."""

import re
from collections.abc import Collection
from enum import IntEnum, auto
from functools import lru_cache
from itertools import takewhile
from pathlib import PurePath

from urtrace.files.paths import is_runtime_header
from urtrace.state.stacks import SYCL, is_runtime_library
from urtrace.trace.location import Frame

_STANDARD_EXTENSION = "/lib-dynload/"  # such as ctypes, which may well have line tables
_RUNTIME_FUNCTION = re.compile(r"(?:[\w:*&]+ )*(?:sycl::_V1|std)::|_start$")
_PACKAGE = re.compile(r".*/(?:site|dist)-packages/([^/.]+)")
_INSTALLED = re.compile(rf"{_PACKAGE.pattern}|/lib(?:64)?/python3[.\d]*/|^<frozen |/bin/[^/.]+$")

Frames = tuple[Frame, ...]


class _Distance(IntEnum):
    """From the reader."""

    OWN = auto()
    INSTALLED_PYTHON = auto()
    INSTALLED_LIBRARY = auto()
    RUNTIME = auto()
    URTRACE = auto()


def own_frames(frames: Frames, own_packages: Collection[str] = ()) -> Frames:
    """The program's own frames. Failing those, its libraries'; failing those, the runtime's."""
    distances = [_distance_for(frame, own_packages) for frame in frames]
    nearest = min(distances, default=None)
    return tuple(frame for frame, far in zip(frames, distances, strict=True) if far == nearest)


def package_frames(frames: Frames, own: Frames) -> Frames:
    """Those of the installed packages that the innermost own frame has called."""
    inner = takewhile(lambda frame: frame not in own[:1], frames)
    return tuple(each for each in inner if package_of(each) and _distance(each) < _Distance.RUNTIME)


def package_of(frame: Frame) -> str | None:
    """The name by which it is imported."""
    match = _PACKAGE.match(frame.library or frame.file or "")
    return match[1] if match else None


def lacks_names(frames: Frames) -> bool:
    """Whether no stack was taken, or it passes through SYCL and no function there is named."""
    in_sycl = [frame for frame in frames if PurePath(frame.library or "").name.startswith(SYCL)]
    return not frames or (bool(in_sycl) and not any(frame.function for frame in in_sycl))


def _distance_for(frame: Frame, own_packages: Collection[str]) -> _Distance:
    distance = _distance(frame)
    is_own = own_packages and distance < _Distance.RUNTIME and package_of(frame) in own_packages
    return _Distance.OWN if is_own else distance


@lru_cache(maxsize=4096)
def _distance(frame: Frame) -> _Distance:
    library, file = PurePath(frame.library or "").name, frame.file or ""
    if library.startswith("liburtrace") or file.endswith("/urtrace/pieces.py"):
        return _Distance.URTRACE
    if (
        is_runtime_library(library)
        or _STANDARD_EXTENSION in (frame.library or "")
        or is_runtime_header(file)
        or (not file and _RUNTIME_FUNCTION.match(frame.function or ""))
    ):
        return _Distance.RUNTIME
    if frame.library is None:
        return _Distance.INSTALLED_PYTHON if _INSTALLED.search(file) or not file else _Distance.OWN
    # Whoever installs a library with its line tables wants to see its lines.
    is_installed = not frame.line and _INSTALLED.search(frame.library)
    return _Distance.INSTALLED_LIBRARY if is_installed else _Distance.OWN
