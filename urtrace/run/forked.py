"""Forked workers: they inherit their work, since the rules in a config cannot be pickled."""

import contextlib
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_work: list[Callable[[Path], Any]] = []  # in a worker


@contextlib.contextmanager
def forked_workers(work: Callable[[Path], T], count: int) -> Iterator[Callable[[Path], Future[T]]]:
    """Gives a function that has a worker begin on a path. Work that has not begun by the end of the
    block is cancelled."""
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _work.append, (work,))
    try:
        yield lambda path: pool.submit(_do, path)
    finally:
        pool.shutdown(cancel_futures=True)


def _do(path: Path) -> Any:
    return _work[-1](path)
