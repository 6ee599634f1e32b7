"""Paths: resolves and shows them, even once the traced command has removed the working folder."""

import atexit
import contextlib
import os
import re
import shutil
import tempfile
from pathlib import Path

from urtrace.terminal.errors import InputError


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path(os.readlink("/proc/self/cwd").removesuffix(" (deleted)"))


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, it does not raise on a loop of links. The next system call will."""
    return Path(os.path.realpath(working_folder() / path))


def temporary_folder() -> Path:
    """It lasts until this process exits."""
    try:
        folder = tempfile.mkdtemp(prefix="urtrace-")
    except OSError as error:
        cure = "Set TMPDIR to a folder with free space."
        raise InputError(f"cannot write temporary files: {error.strerror}. {cure}") from error
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).absolute()


def start_of(path: Path, size: int = 256) -> bytes:
    """The first bytes of a regular file, or none if it cannot be read."""
    if os.path.isfile(path):
        with contextlib.suppress(OSError), path.open("rb") as file:
            return file.read(size)
    return b""


def is_runtime_header(path: str) -> bool:
    """Whether it is SYCL's or the C++ library's, whose lines are of no help to a user."""
    return "/include/sycl/" in path or "/include/c++/" in path


def shown_path(path: str | Path) -> str:
    return str(path).removeprefix(f"{working_folder()}{os.sep}")


def within_packages(path: str) -> str:
    """The path of an installed package's file, without the folders above the package."""
    return re.sub(r"^.*/(?:site|dist)-packages/", "", path)
