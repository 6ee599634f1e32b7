"""Paths: how they are shown, even once the traced command has removed the working folder."""

import os
import re
from pathlib import Path


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path(os.readlink("/proc/self/cwd").removesuffix(" (deleted)"))


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, it leaves a loop of links for the next system call to name."""
    return Path(os.path.realpath(working_folder() / path))


def is_runtime_header(path: str) -> bool:
    """Whether it is SYCL's or the C++ library's, whose lines are of no help to a user."""
    return "/include/sycl/" in path or "/include/c++/" in path


def shown_path(path: str | Path) -> str:
    return str(path).removeprefix(f"{working_folder()}{os.sep}")


def within_packages(path: str) -> str:
    """That of an installed package's file, from the package's name on."""
    return re.sub(r"^.*/(?:site|dist)-packages/", "", path)
