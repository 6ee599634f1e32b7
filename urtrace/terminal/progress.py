"""A progress bar on the terminal, for work that turns out to be long."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from urtrace.terminal.text import printable

if TYPE_CHECKING:
    import rich.progress

PATIENCE_SECONDS = 0.5


class Progress:
    def __init__(self) -> None:
        self._is_wanted = sys.stderr.isatty()
        self._due = time.monotonic() + PATIENCE_SECONDS
        self._bar: rich.progress.Progress | None = None
        self._title, self._done, self._total = "", 0, 0

    @contextlib.contextmanager
    def task(self, title: str, total: int) -> Iterator[None]:
        self._title, self._done, self._total = printable(title), 0, total
        try:
            yield
        finally:
            self._erase()

    def advance(self, steps: int) -> None:
        self._done += steps
        if self._is_wanted and time.monotonic() >= self._due:
            self._bar = bar = self._bar or self._new_bar()
            bar.update(bar.task_ids[0], completed=min(self._done, self._total))

    def give_way(self) -> None:
        """Remove the bar for good, since other text is about to use the terminal."""
        self._is_wanted = False
        self._erase()

    def _new_bar(self) -> "rich.progress.Progress":
        from rich import console, progress  # slow to import

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task(self._title, total=self._total, completed=self._done)
        bar.start()
        return bar

    def _erase(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
