"""Suppressions: entries for known findings, which survive an edit of the source."""

import glob
import linecache
import os
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from urtrace.terminal.names import unwrapped

if TYPE_CHECKING:  # a config is read before the program starts, and these are slow to import
    from urtrace.finding import Finding
    from urtrace.trace.location import Frame

NAMED_FRAMES = 3  # how many of the program's own frames identify a finding
Count = Annotated[int, Meta(ge=0, le=10**18)]
_BRACKETED = re.compile(r"(?<=.)(?:<[^<>]*>|\([^()]*\)|\[[^\[\]]+\]|\{[^{}]*\})")
_DECORATION = re.compile(r"::(?:\$_\d+|'lambda\d*'|(?=::))|\.[\w.]+$| (?:const\b|volatile\b|&+)")


class Suppression(Struct, frozen=True, kw_only=True, omit_defaults=True, cache_hash=True):
    """Every key that is given must match: `function`, `library` and `file` in one frame."""

    rule: str = "*"
    call: str = "*"
    kernel: str | None = None
    function: str | None = None
    library: str | None = None
    file: str | None = None
    test: str | None = None
    stack: tuple[str, ...] = ()
    source: str | None = None
    max_count: Count | None = None
    max_bytes: Count | None = None
    max_references: Count | None = None
    max_places: Count | None = None
    reason: str

    def matches(self, finding: "Finding", own: tuple["Frame", ...]) -> bool:
        """`own` holds the frames of the finding's stack that are the program's own."""
        return (
            self.fits_call(finding)
            and (self.kernel is None or self._is_kernel(finding.site.kernel))
            and (self.test is None or any(self._is_test(name) for name in finding.tests))
            and (not self.stack or self.stack == functions_of(own[: len(self.stack)]))
            and (
                self.function is self.library is self.file is None
                or any(map(self._is_frame, finding.site.frames))
            )
            and (self.source is None or self._is_source(finding, own))
        )

    def fits_call(self, finding: "Finding") -> bool:
        """Whether the finding matches those keys that need no stack."""
        return (
            finding.is_of(self.rule)
            and fnmatchcase(finding.site.function, self.call)
            and (self.max_count is None or finding.count <= self.max_count)
            and (self.max_bytes is None or finding.bytes <= self.max_bytes)
            and (self.max_references is None or finding.references <= self.max_references)
        )

    def _is_frame(self, frame: "Frame") -> bool:
        names = (frame.function or "", plain_name(frame.function))
        return (
            (self.function is None or any(_fits(name, self.function) for name in names))
            and (self.library is None or _is_path(frame.library, self.library))
            and (self.file is None or _is_path(frame.file, self.file))
        )

    def _is_kernel(self, name: str | None) -> bool:
        names = (name, unwrapped(name), plain_kernel_name(name)) if name else ()
        return any(_fits(each, self.kernel or "") for each in names)

    def _is_test(self, name: str) -> bool:
        """The pattern may match any consecutive parts of `folder/file.py::Class::test[case]`."""
        pattern = self.test or ""
        starts = [0, *(match.end() for match in re.finditer("/|::", name))]
        ends = [*(match.start() for match in re.finditer(r"::|\[", name)), len(name)]
        return any(_fits(name[a:b], pattern) for a in starts[:16] for b in ends[:8] + ends[-1:])

    def _is_source(self, finding: "Finding", own: tuple["Frame", ...]) -> bool:
        """Whether `source` is the host's line or the kernel's. A missing file matches anything."""
        host, kernel = source_of(own), kernel_source_of(finding)
        is_missing = not (kernel if self.kernel and finding.site.inner_frames else host)
        return is_missing or unspaced(self.source or "") in map(
            unspaced, filter(None, (host, kernel))
        )


def describe(finding: "Finding", own: tuple["Frame", ...], reason: str) -> Suppression:
    """An entry for this finding that names no address, line number or folder."""
    site = finding.site
    has_kernel_line = finding.is_in_kernel and site.inner_frames
    frames = site.inner_frames if has_kernel_line else own
    file, library = (frames[0].file, frames[0].library) if frames else (None, None)
    return Suppression(
        rule=finding.rule,
        call=site.function,
        kernel=plain_kernel_name(site.kernel) if finding.is_in_kernel and site.kernel else None,
        file=_pattern_for(file),
        library=None if file else _pattern_for(library),
        stack=functions_of(own[:NAMED_FRAMES]),
        source=kernel_source_of(finding) if has_kernel_line else source_of(own),
        reason=reason,
    )


def keys_without_symbols(own: tuple["Frame", ...]) -> set[str]:
    """The keys of an entry that this stack lacks the symbols for, as in a build without -g."""
    parts = {"stack": "function", "file": "file", "source": "line"}
    return {key for key, part in parts.items() if not (own and getattr(own[0], part))}


def unspaced(line: str) -> str:
    return "".join(line.split())


def _pattern_for(path: str | None) -> str | None:
    return glob.escape(PurePath(path or "").name.strip()) or None


def functions_of(frames: tuple["Frame", ...]) -> tuple[str, ...]:
    return tuple(plain_name(frame.function) for frame in frames)


def source_of(frames: tuple["Frame", ...]) -> str | None:
    if not frames or not (file := frames[0].file) or not os.path.isfile(file):
        return None
    return " ".join(linecache.getline(file, frames[0].line or 0).split()) or None


def kernel_source_of(finding: "Finding") -> str | None:
    frames, source = finding.site.inner_frames, finding.site.source
    if not source:
        return source_of(frames)
    line = b"".join(source.text.splitlines()[(frames[0].line or 0) - 1 :][:1])
    return " ".join(line.decode(errors="replace").split()) or None


def plain_kernel_name(name: str) -> str:
    """A name that all of SYCL's variants of a kernel share. A lambda gets its function's."""
    return plain_name(unwrapped(name)).rstrip(":")


@lru_cache(maxsize=4096)
def plain_name(function: str | None) -> str:
    """`void app::upload<int>(int*) [clone .cold]` is `app::upload`, whichever tools built it."""
    name, removed = (function or "").replace("(anonymous namespace)::", "")[:4096], 1
    while removed:
        name, removed = _BRACKETED.subn("", name)
    return (_DECORATION.sub("", name).split() or ["?"])[-1]


def _fits(text: str, pattern: str) -> bool:
    """Names hold brackets, which as a pattern would not match themselves."""
    return text == pattern or fnmatchcase(text, pattern)


def _is_path(path: str | None, pattern: str) -> bool:
    """A pattern may leave out any number of the path's leading folders."""
    pattern = pattern.removeprefix("./")
    return path is not None and (_fits(path, pattern) or fnmatchcase(path, f"*/{pattern}"))
