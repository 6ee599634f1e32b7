"""Frames: which of a stack's are the program's own, and which an installed package's."""

import os
import re
from collections.abc import Collection
from enum import IntEnum, auto
from functools import lru_cache
from itertools import takewhile
from pathlib import PurePath

from urtrace.files.paths import is_runtime_header
from urtrace.state.libraries import Library, is_runtime_library, library_of
from urtrace.trace.location import Frame

_STANDARD_EXTENSION = "/lib-dynload/"  # such as ctypes, which may well have line tables
_RUNTIME_FUNCTION = re.compile(r"(?:[\w:*&]+ )*(?:sycl::_V1|std)::|_start$")
_PACKAGE = re.compile(r".*/(?:site|dist)-packages/([^/.]+)")
_INSTALLED = re.compile(rf"{_PACKAGE.pattern}|/lib(?:64)?/python3[.\d]*/|^<frozen |/bin/[^/.]+$")

Frames = tuple[Frame, ...]


class _Distance(IntEnum):
    """How far a frame is from the user's own code."""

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
    """The frames of the installed packages that the program's innermost line has called."""
    line = frames_that_name(own)[:1]
    inner = takewhile(lambda frame: frame not in line, frames)
    return tuple(each for each in inner if _is_packaged(each) and each not in own)


def frames_that_name(frames: Frames) -> Frames:
    """The frames that have lines, or all if none has. A library such as oneMKL has none."""
    return tuple(frame for frame in frames if frame.line) or frames


def package_of(frame: Frame) -> str | None:
    """The import name of the installed package that the frame is in."""
    match = _PACKAGE.match(frame.library or frame.file or "")
    return match[1] if match else None


def library_in(frame: Frame) -> Library:
    return library_of(os.path.basename(frame.library or ""))


def lacks_names(frames: Frames) -> bool:
    """Whether no stack was taken, or it passes through SYCL and the innermost function there has no
    name. A stripped library names only the outer ones, which it exports."""
    innermost = next((frame for frame in frames if library_in(frame) is Library.SYCL), None)
    return not frames or bool(innermost and not innermost.function)


def _is_packaged(frame: Frame) -> bool:
    return bool(package_of(frame)) and _distance(frame) < _Distance.RUNTIME


def _distance_for(frame: Frame, own_packages: Collection[str]) -> _Distance:
    is_own = own_packages and package_of(frame) in own_packages and _is_packaged(frame)
    return _Distance.OWN if is_own else _distance(frame)


@lru_cache(maxsize=4096)
def _distance(frame: Frame) -> _Distance:
    library, file = PurePath(frame.library or "").name, frame.file or ""
    if library_of(library) is Library.SHIM or file.endswith("/urtrace/pieces.py"):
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
