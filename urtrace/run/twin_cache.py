"""The twin cache: names the file, beside the shim, in which a twin's binary is kept."""

import contextlib
import hashlib
import os
import re
from functools import cache
from pathlib import Path

from urtrace.state.libraries import name_of
from urtrace.state.stacks import Stacks

_MAX_FILES = 4096
_DRIVER = "libintelocl"


def binary_path(model: bytes, stacks: Stacks, code: bytes, options: bytes) -> bytes:
    """Empty if there is none. The name stands for all that decides the binary."""
    drivers = [(m.path, m.size, m.mtime) for m in stacks.modules if name_of(m).startswith(_DRIVER)]
    folder = _folder_beside(Path(os.fsdecode(model)))
    if not drivers or not folder:
        return b""
    key = hashlib.sha256(repr((drivers, _processor(), options)).encode() + code)
    return bytes(folder / key.hexdigest())


@cache
def _folder_beside(model: Path) -> Path | None:
    """The oldest files make room. Other runs may be at work there too."""
    folder = model.with_name("twins")
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        files = sorted(folder.iterdir(), key=os.path.getmtime)
        for file in files[:-_MAX_FILES]:
            file.unlink()
    return folder if folder.is_dir() else None


@cache
def _processor() -> list[str]:
    """Machines may share a home."""
    return re.findall(r"^(?:model name|flags).*", Path("/proc/cpuinfo").read_text(), re.M)[:2]
