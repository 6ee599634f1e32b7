"""Text: makes the program's strings safe to print, and counts in words."""

import contextlib
import sys
from collections.abc import Callable

from urtrace.terminal.github_commands import guarded

Paint = Callable[[str, str], str]  # colours a text for its role, such as "error"


def unpainted(role: str, text: str) -> str:
    return text


def printable(text: str | bytes) -> str:
    """The program's text, with nothing left in it that a terminal would act on."""
    if isinstance(text, bytes):
        text = text.decode(errors="backslashreplace")
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def say(message: str) -> None:
    """Print one line on stderr, and ignore a full disk or a closed pipe."""
    with contextlib.suppress(OSError):
        print(guarded(f"urtrace: {printable(message)}\n"), end="", file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith(("s", "ch")) else "s"
    return f"{number:,} {noun}{ending}"
