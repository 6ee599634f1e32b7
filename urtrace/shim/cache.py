"""The shim cache: keeps each shim in a folder named by a hash of all that went into it."""

import contextlib
import functools
import hashlib
import os
import shlex
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import platformdirs

from urtrace.api.model import Api
from urtrace.api.support import LIBRARY
from urtrace.files.paths import temporary_folder
from urtrace.shim.compiler import find_compiler
from urtrace.shim.sources import Sources
from urtrace.terminal.errors import ExitStatus, InputError
from urtrace.terminal.text import say

MODEL = "api.msgpack"
_KEY_DIGITS = 16
_UNUSED_SECONDS = 30 * 86_400
_PACKAGE = Path(__file__).parents[1]
_OWN_FOLDERS, _SUFFIXES = ("api", "shim"), (".py", ".yaml", ".c", ".h", ".map")
# protocol.h is generated from these.
_OWN_FILES = ["trace/protocol.py", "trace/records.py", "kernels/probes.py", "state/unchecked.py"]
_OWN_FILES += ["state/libraries.py", "terminal/errors.py", "kernels/source/build.py"]
_OWN_FILES += ["kernels/reasons.py", "trace/environment.py"]


def cache_folder() -> Path:
    folder = os.environ.get("URTRACE_CACHE") or platformdirs.user_cache_dir("urtrace")
    return Path(folder).absolute()


def shim_path(sources: Sources, cache: Path) -> Path:
    """Where the shim for these sources is, or will be once it is built."""
    loaders = (each.loader.stat() for each in sources.values() if each.loader)
    stamps = [(each.st_size, each.st_mtime) for each in loaders]
    key = hashlib.sha256(repr((sources, stamps, sys.executable)).encode())
    headers = [path for each in sources.values() for path in each.headers]
    for path in (*map(str, headers), *sorted(_own_files())):
        with open(path, "rb", buffering=0) as file:
            key.update(file.read())
    return cache / key.hexdigest()[:_KEY_DIGITS] / LIBRARY


def _own_files() -> Iterator[str]:
    """Each run waits for this, and pathlib would take twice as long."""
    yield from (f"{_PACKAGE}/{name}" for name in _OWN_FILES)
    for folder, _, names in (each for top in _OWN_FOLDERS for each in os.walk(_PACKAGE / top)):
        yield from (f"{folder}/{name}" for name in names if name.endswith(_SUFFIXES))


class UnwritableCacheError(InputError):
    pass


def ensure_shim(sources: Sources, cache: Path | None = None) -> Path:
    cache = cache or cache_folder()
    shim = shim_path(sources, cache)
    if "," in str(shim):
        raise InputError(
            f"the loader cannot take a path with a comma, such as {shim}. "
            "Set URTRACE_CACHE to another folder."
        )
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        _require_private(cache)
        _mark_used(shim.parent)
        if not shim.exists():
            _build_once(sources, shim)
            _prune(cache)
        for path in (shim.parent, *shim.parent.glob("*.so")):
            _require_private(path)
    except OSError as error:
        raise UnwritableCacheError(
            f"cannot build the shim in {cache}: {error.strerror}. "
            "Set URTRACE_CACHE to a writable folder."
        ) from error
    return shim


@functools.cache
def model_in(folder: Path) -> Api:
    _mark_used(folder)  # without `urtrace run`, this is the only sign that the shim is in use
    return msgspec.msgpack.decode((folder / MODEL).read_bytes(), type=Api)


def shim_for_this_run(sources: Sources) -> Path:
    """Builds in a temporary folder if the cache cannot be written, as in many CI jobs."""
    try:
        return ensure_shim(sources)
    except UnwritableCacheError as error:
        say(f"{error} This run builds its own.")
    return ensure_shim(sources, temporary_folder())


def _mark_used(folder: Path) -> None:
    with contextlib.suppress(OSError):  # a cache may well be read-only
        os.utime(folder)


def _prune(cache: Path) -> None:
    """Removes shims that were long unused. A folder with no lock file is not one, and stays."""
    for lock in cache.glob("[0-9a-f]" * _KEY_DIGITS + ".lock"):
        folder = lock.with_suffix("")
        with contextlib.suppress(OSError):
            # Earlier releases do not call `_mark_used`, but loading a shim sets its access time.
            used = [folder.stat().st_mtime, *(e.stat().st_atime for e in folder.glob(LIBRARY))]
            if time.time() - max(used) > _UNUSED_SECONDS:
                shutil.rmtree(folder)
                lock.unlink()


def _require_private(path: Path) -> None:
    status = path.stat()
    # Where each user has a group of their own, folders are often writable by it.
    is_group_own = status.st_gid == os.getegid() == os.geteuid()
    others = stat.S_IWOTH if is_group_own else stat.S_IWOTH | stat.S_IWGRP
    if status.st_uid not in (0, os.geteuid()) or status.st_mode & others:
        raise InputError(
            f"other users can write to {path}, so a shim from there is not safe to load. "
            "Set URTRACE_CACHE to a folder of your own."
        )


def _build_once(sources: Sources, shim: Path) -> None:
    import pickle  # these are slow to import, and a cached shim does not need them

    from filelock import FileLock

    compiler = shlex.join(find_compiler())
    folder = shim.parent
    with FileLock(folder.with_suffix(".lock")):
        if shim.exists():
            return
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        if sys.stderr.isatty():
            say("building the shim for this runtime, once")
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        run = subprocess.run(
            [sys.executable, "-Pm", "urtrace.shim.build", folder],
            env=environment | {"CC": compiler},
            umask=0o077,
            input=pickle.dumps(sources),
            capture_output=True,
            check=False,
        )
        if run.returncode == ExitStatus.BAD_INPUT:
            raise InputError(os.fsdecode(run.stdout).strip())
        if not shim.exists():
            log = folder / "build.log"
            log.write_bytes(run.stdout + run.stderr)
            first = next(iter(sources.values()))
            raise InputError(
                f"could not build the shim for {first.loader or first.include} with {compiler}: "
                f"see {log}. "
                "Check that the loader is whole and the compiler works, or set CC to another."
            )
