"""Output files. Each is replaced whole or not at all, and none may be one of the inputs."""

import contextlib
import errno
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from urtrace.files.paths import real_path, shown_path, start_of
from urtrace.terminal.errors import InputError

_PROGRAM_STARTS = (b"\x7fELF", b"#!")
_NOT_RENAMED = (errno.EBUSY, errno.EXDEV, errno.EACCES, errno.EPERM)


def require_apart(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input, a program or another output, even through a link."""
    taken = {_identity(path): f"the run reads {shown_path(path)}" for path in inputs}
    for path in outputs:
        if _is_special(path):  # a device or a pipe has no contents to lose
            continue
        if (identity := _identity(path)) in taken:
            raise _unwritable(path, taken[identity])
        if start_of(path).startswith(_PROGRAM_STARTS):
            raise _unwritable(path, "it is a program")
        taken[identity] = f"the run writes {path} too"


def prepare(path: Path) -> None:
    """Make its folder, and refuse now what could not be written later."""
    with _complaining(path):
        if not is_stream(path):
            target = real_path(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            _require_writable(target)


def write(path: Path, content: bytes) -> None:
    prepare(path)  # the command may have removed its folder
    with replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` only if the block raises nothing. A link stays a link."""
    with _complaining(path), _opened(path) as file:
        yield file


def is_stream(path: Path) -> bool:
    """A device, a pipe or a file that the shell has opened is written to, and never replaced."""
    return _is_special(path) or _descriptor_of(path) is not None


def _is_special(path: Path) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return real_path(path)
    return status.st_dev, status.st_ino


def _descriptor_of(path: Path) -> int | None:
    """An inherited descriptor that is open for writing to this path, as for /dev/stdout."""
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            is_for_writing = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            is_same = os.path.samestat(os.fstat(number), path.stat())
            if is_for_writing and is_same and os.get_inheritable(number):
                return number
    return None


def _opened(path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
    if (descriptor := _descriptor_of(path)) is not None:
        return os.fdopen(os.dup(descriptor), "wb")
    return path.open("wb") if _is_special(path) else _via_temporary(real_path(path))


def _require_writable(target: Path) -> None:
    try:
        is_folder, needed = stat.S_ISDIR(target.stat().st_mode), target
    except FileNotFoundError:
        is_folder, needed = False, target.parent
        needed.stat()  # so that a missing folder is not reported as "permission denied"
    if is_folder:
        raise OSError(errno.EISDIR, "it is a folder")
    if not os.access(needed, os.W_OK):
        raise OSError(errno.EACCES, "permission denied")


@contextlib.contextmanager
def _via_temporary(target: Path) -> Iterator[BinaryIO]:
    _require_writable(target)
    folder = target.parent if os.access(target.parent, os.W_OK) else Path(tempfile.gettempdir())
    temporary = folder / f".urtrace-{os.urandom(8).hex()}.part"
    try:
        with temporary.open("xb") as file:
            with contextlib.suppress(OSError):  # there may be no old file, or no right to chown
                shutil.copymode(target, temporary)
                os.chown(temporary, (old := target.stat()).st_uid, old.st_gid)
            yield file
            file.flush()
            os.fsync(file.fileno())  # some file systems only now say that they are full
        try:
            temporary.replace(target)
        except OSError as error:
            if error.errno not in _NOT_RENAMED:
                raise
            _overwrite(target, temporary)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _overwrite(target: Path, temporary: Path) -> None:
    """Copy in place, for a bind mount or a read-only folder. The space is reserved first."""
    with temporary.open("rb") as source, target.open("r+b") as file:
        if size := temporary.stat().st_size:
            os.posix_fallocate(file.fileno(), 0, size)
        shutil.copyfileobj(source, file)
        file.truncate()


@contextlib.contextmanager
def _complaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unwritable(path, error.strerror) from error


def _unwritable(path: Path, cause: str | None) -> InputError:
    return InputError(f"cannot write {path}: {cause}. Name another file.")
