"""Wording for GPUs: which of the built-in ones do not allow a thing, and how to ask a device."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from urtrace.config.gpus import built_in_files, load_gpu
from urtrace.device.gpu import Gpu

_built_in = cache(lambda name: load_gpu(name, Path()))
_names = cache(built_in_files)


def built_in() -> Iterator[tuple[str, Gpu]]:
    """Each is loaded only when it is reached, since most launches fit the first."""
    return ((name, _built_in(name)) for name in _names())


def advice(cure: str, query: str, fails_on: Callable[[Gpu], object]) -> str:
    """A finding's help: the cure, the query that would have told, and the GPUs that it is for."""
    names = [name for name, gpu in built_in() if fails_on(gpu)]
    if len(names) == len(_names()):
        which = "No built-in GPU allows this."
    elif names:
        listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        which = f"Of the built-in GPUs, {listed} {'do' if names[1:] else 'does'} not allow this."
    else:
        which = "Every built-in GPU allows this."
    return f"{cure} The query is {query}. {which}"
