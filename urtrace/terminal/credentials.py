"""Credentials: redacts those of a command line, since reports and traces get passed around."""

import re
from collections.abc import Sequence

_STARS = rb"\1***"
_NAME = (
    rb"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|key)|pwd|secret|token|credentials?|cookie"
    rb"|(?:api|access|secret|private)key|auth(?:orization)?)"
)
# A null stands between words. A value may have any letter, so it lasts until the end of its word.
_CREDENTIALS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rb"(://)[^/\0\s]+(?=@)",
        rb"(%b[\"']? ?(?:=|:(?!:)))[^\0]+" % _NAME,
        rb"((?<![^\0\s])-[\w.-]{0,60}%b[\0 ])(?!--)[^\0]+" % _NAME,
        rb"(\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-))(?=[\w-]{0,99}[a-z\d]{20})[\w-]+",
    )
]


def redacted(words: Sequence[bytes]) -> list[bytes]:
    line = b"\0".join(words)
    for pattern in _CREDENTIALS:
        line = pattern.sub(_STARS, line)
    return line.split(b"\0") if words else []
