"""Shown frames: which of a site's frames a reader needs, and whose source is quoted."""

import re
from pathlib import PurePath
from typing import NamedTuple

from urtrace.check.frames import frames_that_name, package_of
from urtrace.finding import Site
from urtrace.kernels.ir import SOURCE_FILE
from urtrace.state.libraries import is_runtime_library
from urtrace.trace.location import Frame

_LIBRARY_FRAMES = 2  # that are shown above the program's own
_TEST_RUNNERS = ("pytest", "_pytest", "pluggy")
_STARTS_PYTHON = re.compile(r"<frozen runpy>|/runpy\.py$|/bin/py\.?test$")
_HEADER = re.compile(r"\.(?:h|hh|hpp|hxx|h\+\+|cuh|inl|inc|ipp|tpp|tcc)$|/include/[^.]*$")
_INCLUDED = re.compile(r".*/include/[^/]+(?=/)")


class ShownFrames(NamedTuple):
    """`frames` begins with the one that the site points at. A number stands for hidden frames."""

    callees: list[Frame]  # those of installed packages, and any others that have no line
    frames: list[Frame | int]
    own: Frame | None  # the first in the program's own source, if that is a later one


def shown_frames(site: Site, limit: int, is_whole: bool = False) -> ShownFrames:
    """With `is_whole`, the frames of a header library count against the limit like any others."""
    packaged = list(filter(_tells, site.package_stack))
    callees = [*dict.fromkeys([*packaged[:1], *frames_that_name(tuple(packaged))[-1:]])]
    # A frame with no name has an offset, which is all that a stripped program gives.
    host = [*filter(_tells, site.stack)] or [e for e in site.stack if e.offset][:limit]
    frames = [*site.inner_frames, *(host or site.stack[:1])]
    first = 0 if site.inner_frames else next((at for at, e in enumerate(frames) if _has_file(e)), 0)
    callees, frames = callees + frames[:first][-_LIBRARY_FRAMES:], frames[first:]
    if not frames:
        return ShownFrames(callees, [], None)
    own = next((at for at, each in enumerate(frames) if _is_own(each)), 0)
    library = _library_of(frames[0])
    caller = next(
        (at for at, e in enumerate(frames) if _has_file(e) and _library_of(e) != library), 0
    )
    above = min(own, limit if is_whole or frames[0].file == SOURCE_FILE else limit // 3 or 1)
    kept = {*range(above), min(caller, own), *range(own, own + max(limit - above, 1))}
    shown: list[Frame | int] = []
    before = -1
    for at in sorted(kept & set(range(len(frames)))):
        shown += [at - before - 1] * (at > before + 1) + [frames[before := at]]
    return ShownFrames(callees, shown, frames[own] if own else None)


def _tells(frame: Frame) -> bool:
    return not (
        not (frame.function or frame.line)
        or (frame.function or "").lower().startswith("__pyx_")
        or package_of(frame) in _TEST_RUNNERS
        or _STARTS_PYTHON.search(frame.file or "")
        or is_runtime_library(PurePath(frame.library or "").name)
    )


def _is_own(frame: Frame) -> bool:
    """A header may be a library's or the program's, but the file that includes it is the latter."""
    return _has_file(frame) and not _HEADER.search(frame.file or "")


def _has_file(frame: Frame) -> bool:
    """Generated code, such as pyopencl's call of a kernel, has a name in angle brackets."""
    return bool(frame.line) and not (frame.file or "").startswith("<")


def _library_of(frame: Frame) -> str:
    """The folder that the frame's file shares with the rest of its library."""
    included = _INCLUDED.match(frame.file or "")
    return included[0] if included else str(PurePath(frame.file or "").parent)
