"""The pager: standard output that is paged on a terminal, and quiet under `head`."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator
from typing import TextIO

import click

from urtrace.terminal.errors import InputError
from urtrace.terminal.progress import Progress
from urtrace.terminal.screen import Terminal


class _CannotWrite(BaseException):
    """Not an `Exception`, since the checker would catch that, note a gap, and go on reading."""


class Output(Terminal):
    def __init__(self, pager: contextlib.ExitStack, may_page: bool) -> None:
        super().__init__(sys.stdout)
        self.progress = Progress()
        self._pager = pager
        self._may_page = may_page
        self._target: TextIO | None = None

    def write(self, text: str) -> None:
        try:
            self._target = self._target or self._open()
            self._target.write(text)
            self._target.flush()
        except OSError as error:
            raise _CannotWrite from error

    def _open(self) -> TextIO:
        """Called at the first write, so that the progress bar can show until then."""
        if not stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
            self.progress.give_way()
        if not (self._may_page and sys.stdout.isatty()):
            return sys.stdout
        os.environ.setdefault("LESS", "-FRX")  # as git does: keep colours, skip a short text
        return self._pager.enter_context(click.get_pager_file())


@contextlib.contextmanager
def standard_output(may_page: bool) -> Iterator[Output]:
    """If the reader closes the pipe, the block ends early and without an error."""
    try:
        with contextlib.ExitStack() as pager:
            output = Output(pager, may_page)
            yield output
            output.flush()
    except (_CannotWrite, BrokenPipeError) as stop:
        error = stop.__cause__
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write the output: {error.strerror}.") from error
