"""Pieces: lets a pool allocator in Python tell urtrace of its sub-allocations of USM or SVM.

Both calls do nothing without urtrace. `python -m urtrace.pieces` prints a C header for them.
"""

import ctypes
import os
from contextlib import suppress
from pathlib import Path

from urtrace.api.registry import INJECTED_APIS
from urtrace.api.support import LIBRARY

_shim: ctypes.CDLL | None = None


def alloc(pointer: int, size: int) -> None:
    """Announce that the allocator has handed out `size` bytes at `pointer`."""
    if shim := _find_shim():
        shim.urtracePieceAlloc(ctypes.c_void_p(pointer), ctypes.c_size_t(size))


def free(pointer: int) -> None:
    """Announce that the allocator has taken back the piece that starts at `pointer`."""
    if shim := _find_shim():
        shim.urtracePieceFree(ctypes.c_void_p(pointer))


def _find_shim() -> ctypes.CDLL | None:
    global _shim
    if not _shim and any(api.variable in os.environ for api in INJECTED_APIS):
        with suppress(OSError):
            _shim = ctypes.CDLL(LIBRARY, os.RTLD_NOLOAD)
    return _shim


if __name__ == "__main__":
    print(Path(__file__).with_name("urtrace.h").read_text(), end="")
