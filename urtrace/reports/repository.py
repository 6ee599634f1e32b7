"""The repository: where a finding is in it, and a fingerprint that outlasts edits."""

import glob
import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath

from urtrace.config.suppression import (
    NAMED_FRAMES,
    functions_of,
    kernel_source_of,
    plain_kernel_name,
    unspaced,
)
from urtrace.files.paths import real_path, working_folder
from urtrace.finding import Finding, Site
from urtrace.trace.location import Frame

_REPLACEMENT = "\ufffd"
_UNDECODED = re.compile("[\udc80-\udcff\ufffd]+")


class Repository:
    """The checkout around the current folder; failing that, the job's or the current folder."""

    def __init__(self) -> None:
        here = working_folder()
        checkouts = (folder for folder in (here, *here.parents) if os.path.exists(folder / ".git"))
        self.root = real_path(Path(next(checkouts, os.environ.get("GITHUB_WORKSPACE") or here)))

    def relative(self, file: str | None) -> str | None:
        """None for a file outside, and for Python's `<string>` and its like."""
        if not file or file.startswith("<") or "\0" in file:
            return None
        path = Path(os.path.realpath(on_disk(str(self.root / file))))
        return str(path.relative_to(self.root)) if path.is_relative_to(self.root) else None

    def frame_of(self, site: Site) -> Frame | None:
        """The innermost frame that a reviewer can be shown."""
        lined = [frame for frame in site.frames if frame.line]
        inside = (frame for frame in lined if self.relative(frame.file))
        return next(inside, next(iter(lined or site.frames), None))


def on_disk(path: str) -> str:
    """The real path of a frame's file, in whose name U+FFFD replaces bytes that are not UTF-8."""
    if _REPLACEMENT not in path or "\0" in path:
        return path
    found = glob.glob(glob.escape(path).replace(_REPLACEMENT, "*"), include_hidden=True)
    wanted = _UNDECODED.sub(_REPLACEMENT, path)
    return min((f for f in found if _UNDECODED.sub(_REPLACEMENT, f) == wanted), default=path)


def fingerprints(findings: Sequence[Finding]) -> list[str]:
    """A hash for each finding. Those with equal hashes are numbered in the order of their lines."""
    names, seen = [""] * len(findings), Counter[str]()
    for index in sorted(range(len(findings)), key=lambda index: _lines(findings[index])):
        digest = hashlib.sha256("\0".join(_names(findings[index])).encode()).hexdigest()[:16]
        seen[digest] += 1
        names[index] = f"{digest}:{seen[digest]}"
    return names


def _lines(finding: Finding) -> tuple[list[int], list[int]]:
    inner = finding.site.inner_frames if finding.is_in_kernel else ()
    return [e.line or 0 for e in finding.site.stack], [e.line or 0 for e in reversed(inner)]


def _names(finding: Finding) -> list[str]:
    """What is hashed. A bug in a kernel adds its source line, or else the argument concerned."""
    site, frames = finding.site, finding.site.stack[:NAMED_FRAMES]
    files = [PurePath(frame.file or frame.library or "").name for frame in frames]
    names = [finding.rule, site.function, *files, *functions_of(frames)]
    if finding.is_in_kernel:
        line = unspaced(kernel_source_of(finding) or "") if site.inner_frames else finding.subject
        names += plain_kernel_name(site.kernel or ""), str(line)
    return names
