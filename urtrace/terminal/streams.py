"""The standard streams, any of which may be closed, full or without a reader."""

import atexit
import contextlib
import io
import os
import sys
from collections.abc import Iterator

_NAMES = ("stdin", "stdout", "stderr")


def prepare_streams() -> None:
    """For urtrace's own processes, before they open a file."""
    for number in _fill_closed():
        setattr(sys, _NAMES[number], os.fdopen(number, "w" if number else "r", closefd=False))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    atexit.register(_drop_unwritten)


@contextlib.contextmanager
def sparing_streams() -> Iterator[None]:
    """For the user's process: what the block opens does not take a closed stream's number."""
    fillers = _fill_closed()
    try:
        yield
    finally:
        for number in fillers:
            os.close(number)


def _fill_closed() -> list[int]:
    """A filler is closed by exec, so a program that is started finds the stream closed."""
    fillers = []
    while (number := os.open(os.devnull, os.O_RDWR)) < len(_NAMES):
        fillers.append(number)
    os.close(number)
    return fillers


def _drop_unwritten() -> None:
    """Python would try it again as it exits, and change the status to 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
