"""Other processes: what /proc says of them, though any may end at any time."""

import contextlib
import os
from pathlib import Path


def every_pid() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def parent_of(pid: int) -> int | None:
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return None


def descendants_of(roots: set[int]) -> set[int]:
    """With the roots themselves."""
    parents = {pid: parent_of(pid) for pid in every_pid()} if roots else {}
    found = set(roots)
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return found


def command_of(pid: int) -> list[str]:
    try:
        return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
    except OSError:
        return []
