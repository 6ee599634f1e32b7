"""The binary cache: the files, beside the shim, that keep instrumented kernels for later runs."""

import contextlib
import hashlib
import math
import os
import re
import tempfile
from functools import cache
from pathlib import Path

from urtrace import kernels

_MAX_FILES, _DIGEST_SIZE = 8192, 32


class CachedFile:
    """One file, whose name is a hash of all that decides its contents."""

    def __init__(self, model: Path | None, key: bytes) -> None:
        """It lies beside the shim's `model`. With none, nothing is kept."""
        folder = model and _folder_beside(model)
        self._path = folder and folder / hashlib.sha256(key).hexdigest()

    def read(self) -> bytes | None:
        """None if it is missing or damaged, since a driver trusts what it is given."""
        with contextlib.suppress(OSError):
            saved = self._path.read_bytes() if self._path else b""
            digest, contents = saved[:_DIGEST_SIZE], saved[_DIGEST_SIZE:]
            return contents if hashlib.sha256(contents).digest() == digest else None
        return None

    def write(self, contents: bytes) -> None:
        if not self._path:
            return
        with contextlib.suppress(OSError):
            with tempfile.NamedTemporaryFile(dir=self._path.parent, delete=False) as file:
                file.write(hashlib.sha256(contents).digest() + contents)
            os.replace(file.name, self._path)


def driver_key(driver: str) -> bytes:
    """All that decides a binary, apart from its code and its options."""
    with contextlib.suppress(OSError):
        status = os.stat(driver)
        return repr((driver, status.st_size, status.st_mtime_ns, _processor())).encode()
    return os.urandom(_DIGEST_SIZE)  # it has been removed, so nothing kept can be trusted


@cache
def rewriter_key() -> bytes:
    """The shim's folder stays the same when only urtrace's Python changes."""
    sources = sorted(Path(kernels.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(each.read_bytes() for each in sources)).digest()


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
