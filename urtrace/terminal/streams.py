"""The standard streams, any of which may be closed, full or without a reader."""

import atexit
import contextlib
import io
import os
import sys
from collections.abc import Iterator

_NAMES = ("stdin", "stdout", "stderr")


def prepare_streams() -> None:
    """Make the streams safe to write to. urtrace's processes call it before opening a file."""
    for number in _fill_closed():
        setattr(sys, _NAMES[number], os.fdopen(number, "w" if number else "r", closefd=False))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    atexit.register(_drop_unwritten)


@contextlib.contextmanager
def sparing_streams() -> Iterator[None]:
    """In the user's process, keep files that the block opens off descriptors 0 to 2."""
    fillers = _fill_closed()
    try:
        yield
    finally:
        for number in fillers:
            os.close(number)


def _fill_closed() -> list[int]:
    """Open /dev/null on each closed stream. It is close-on-exec, so a child finds it closed."""
    fillers = []
    while (number := os.open(os.devnull, os.O_RDWR)) < len(_NAMES):
        fillers.append(number)
    os.close(number)
    return fillers


def _drop_unwritten() -> None:
    """Discard output that cannot be flushed, or Python would retry at exit and exit with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
