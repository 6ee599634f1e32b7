"""Writing to a terminal, or to what stands in its place."""

import contextlib
import os
from typing import TextIO

from urtrace.arguments import Paint, unpainted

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
    "aside": "dim",
    "handle": "cyan",
    "memory": "magenta",
    "constant": "yellow",
    "text": "green",
    "place": "underline",
}


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lines: list[str] = []
        self.paint = _painter() if _wants_colour(stream) else unpainted

    def add(self, line: str) -> None:
        self._lines.append(f"{line}\n")

    def flush(self) -> None:
        text, self._lines = "".join(self._lines), []
        # A reader that has gone, such as `head`, must not end the check.
        with contextlib.suppress(OSError):
            if text:
                self._stream.write(text)
                self._stream.flush()


def _wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if forced := os.environ.get("FORCE_COLOR"):
        return forced != "0"
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _painter() -> Paint:
    from rich.style import Style  # slow to import, and a pipe does not need it

    styles = {role: Style.parse(style) for role, style in _STYLES.items()}
    return lambda role, text: styles[role].render(text)
