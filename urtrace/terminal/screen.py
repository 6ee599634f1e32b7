"""The screen: writes coloured lines to a terminal, a pipe or a file."""

import contextlib
import os
import re
from collections.abc import Iterator
from functools import cache
from typing import TextIO

from urtrace.terminal.github_commands import guarded
from urtrace.terminal.text import Paint, unpainted

_STYLES = {
    "error": "bold red",
    "warning": "bold yellow",
    "note": "bold blue",
    "failure": "bold red",
    "success": "green",
    "help": "bold green",
    "emphasis": "bold",
    "function": "bold",
    "name": "dim",
    "muted": "dim",
    "handle": "cyan",
    "memory": "magenta",
    "address": "none",
    "constant": "yellow",
    "text": "green",
    "gutter": "bold blue",
    "place": "underline",
    "removed": "red",
    "added": "green",
    "changed": "reverse",
}
_MAX_WAITING_LINES, _MIN_WIDTH = 256, 40
_COLOUR = r"\x1b\[[\d;]*m"


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lines: list[str] = []
        self.paint = _painter() if _wants_colour(stream) else unpainted
        self.width = _width_of(stream)  # None where lines may be of any length

    def add(self, line: str, indent: int | None = None) -> None:
        """A long line is folded. It goes on at `indent`, or a little right of where it began."""
        if not self.width or len(line) <= self.width:
            self.add_whole(line)
            return
        indent = len(line) - len(line.lstrip(" ")) + 4 if indent is None else indent
        self.add_whole(f"\n{'':{indent}}".join(_folded(line, self.width, indent)))

    def add_heading(self, title: str) -> None:
        self.add("")
        self.add(self.paint("emphasis", title))

    def add_whole(self, line: str) -> None:
        self._lines.append(f"{line}\n")
        if len(self._lines) >= _MAX_WAITING_LINES:
            self.flush()

    def flush(self) -> None:
        text, self._lines = "".join(self._lines), []
        if text:
            self.write(guarded(text))

    def write(self, text: str) -> None:
        # A reader that has gone, such as `head`, must not end the check.
        with contextlib.suppress(OSError):
            self._stream.write(text)
            self._stream.flush()


def _folded(line: str, width: int, indent: int) -> Iterator[str]:
    at, room = 0, width
    while at < len(line) and (match := _row(room).match(line, at)):
        yield match[1]
        at, room = match.end(), max(width - indent, _MIN_WIDTH // 2)


@cache
def _row(width: int) -> re.Pattern[str]:
    """Matches one row: the rest of the line, the words that fit, or a word up to `(|,` or `::`."""
    codes = rf"(?:{_COLOUR})*+"
    row = rf"(?:{codes}.){{1,{width}}}"
    choices = rf"{row}{codes}$|{row}{codes}(?<! )(?= )|{row}(?:(?<=[(|,])|(?<=::))| *[^ ]*"
    return re.compile(rf"({choices}) *", re.S)


def _width_of(stream: TextIO) -> int | None:
    given = os.environ.get("COLUMNS", "")
    if given.isdecimal():
        columns = int(given[:4])
    else:
        columns = os.get_terminal_size(stream.fileno()).columns if stream.isatty() else 0
    return max(columns, _MIN_WIDTH) if columns else None


def _wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if forced := os.environ.get("FORCE_COLOR"):
        return forced != "0"
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _painter() -> Paint:
    from rich.style import Style  # slow to import, and a pipe does not need it

    # The codes that come before and after a text.
    codes = {role: Style.parse(style).render("|").split("|") for role, style in _STYLES.items()}
    return lambda role, text: text and text.join(codes[role])
