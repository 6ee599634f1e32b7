"""Excerpts: the source lines around a frame, if they are still those that the program ran."""

import contextlib
import os
from codecs import BOM_UTF8
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from urtrace.finding import Finding, Site
from urtrace.kernels.ir import SOURCE_FILE
from urtrace.reports.repository import on_disk
from urtrace.trace.location import Frame

CONTEXT_LINES = 2  # on each side of a fault
_MAX_BYTES = 16 << 20


class SourceExcerpt(NamedTuple):
    lines: dict[int, str]  # by number
    marked: int


def excerpt_of(
    frame: Frame, site: Site, finding: Finding, context: int = 0
) -> SourceExcerpt | None:
    """The frame is one of the site's. Blank lines at either end are left out."""
    if frame.file == SOURCE_FILE:
        rows = _rows_in(site.source.text) if site.source else []
    else:
        rows = _rows_of_file(frame, site, finding)
    if not frame.line or not 0 < frame.line <= len(rows):
        return None
    near = range(max(frame.line - context, 1), min(frame.line + context, len(rows)) + 1)
    filled = [n for n in near if n == frame.line or rows[n - 1].strip()]
    numbers = range(filled[0], filled[-1] + 1)
    return SourceExcerpt({n: rows[n - 1].decode(errors="replace") for n in numbers}, frame.line)


def _rows_of_file(frame: Frame, site: Site, finding: Finding) -> list[bytes]:
    """As a debugger does, this takes a file to have changed if it is newer than its binary. It
    must be older than the process too, which is all that Python's frames have to go by."""
    # A kernel's frame has no library. Its source is compiled by the driver, or with its launch.
    is_with_launch = frame.library == "" and not site.is_built_from_source
    binary = next((each.library for each in site.stack), None) if is_with_launch else frame.library
    with contextlib.suppress(OSError, ValueError):
        path = Path(finding.folder, on_disk(frame.file or ""))
        built = [os.stat(each).st_mtime_ns for each in [binary] if each and os.path.exists(each)]
        status, limit = path.stat(), min([finding.started, *built])
        if path.is_file() and status.st_mtime_ns <= limit and 0 < status.st_size <= _MAX_BYTES:
            return _read_rows(path, status.st_mtime_ns)
    return []


@lru_cache(maxsize=16)
def _read_rows(path: Path, modified: int) -> list[bytes]:
    return _rows_in(path.read_bytes())


@lru_cache(maxsize=16)
def _rows_in(text: bytes) -> list[bytes]:
    """Like compilers, `bytes.splitlines` ends a line only at CR, LF or both."""
    return text.removeprefix(BOM_UTF8).splitlines()
