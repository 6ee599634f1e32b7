"""The binary cache: names the file, beside the shim, that keeps an instrumented kernel."""

import contextlib
import hashlib
import math
import os
import re
from functools import cache
from pathlib import Path

from urtrace.state.libraries import name_of
from urtrace.state.stacks import Stacks

_MAX_FILES = 4096
_DRIVER = "libintelocl"


def binary_path(model: bytes, stacks: Stacks, code: bytes, options: bytes) -> bytes:
    """Empty if it cannot be kept. The name is a hash of all that decides the binary."""
    drivers = [(m.path, m.size, m.mtime) for m in stacks.modules if name_of(m).startswith(_DRIVER)]
    folder = _folder_beside(Path(os.fsdecode(model)))
    if not drivers or not folder:
        return b""
    key = hashlib.sha256(repr((drivers, _processor(), options)).encode() + code)
    return bytes(folder / key.hexdigest())


def prune(folder: Path, max_files: int, max_bytes: float = math.inf) -> None:
    """Removes the oldest files, while other runs may be using the folder."""
    files = []
    for file in folder.iterdir():
        with contextlib.suppress(OSError):
            status = file.stat()
            files.append((status.st_mtime, status.st_size, file))
    total = 0
    for count, (_, size, file) in enumerate(sorted(files, reverse=True), 1):
        total += size
        if count > max_files or total > max_bytes:
            with contextlib.suppress(OSError):
                file.unlink()


@cache
def _folder_beside(model: Path) -> Path | None:
    folder = model.with_name("kernels")
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        prune(folder, _MAX_FILES)
    return folder if folder.is_dir() else None


@cache
def _processor() -> list[str]:
    """Machines with different processors may share one cache."""
    return re.findall(r"^(?:model name|flags).*", Path("/proc/cpuinfo").read_text(), re.M)[:2]
