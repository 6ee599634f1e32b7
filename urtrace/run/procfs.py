"""Other processes: what /proc says of them, though any may end at any time."""

import contextlib
import os
import platform
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_FUTEX = {"x86_64": "202"}.get(platform.machine(), "98")
_SWITCHES = re.compile(r"^voluntary_ctxt_switches:\s*(\d+)", re.M)


class TaskState(NamedTuple):
    """A value that stays the same while a thread stays in one wait, or runs without any."""

    is_running: bool
    detail: str


def every_pid() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def parent_of(pid: int) -> int | None:
    return int(fields[1]) if (fields := _status_fields(pid))[1:] else None


def start_time_of(pid: int) -> int:
    """In nanoseconds since 1970, rounded up to a clock tick. If it has ended, this is now."""
    now, tick = time.time_ns(), 10**9 // os.sysconf("SC_CLK_TCK")
    ticks = _status_fields(pid)[19:20]
    booted = now - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    return booted + (int(ticks[0]) + 1) * tick if ticks else now


def identity_of(pid: int) -> str:
    """Unlike a pid, it is not used again for a later process."""
    return f"{pid}-{b''.join(_status_fields(pid)[19:20]).decode()}"


def descendants_of(roots: set[int]) -> set[int]:
    """The roots, and all the processes below them."""
    parents = {pid: parent_of(pid) for pid in every_pid()} if roots else {}
    found = set(roots)
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return found


def command_of(pid: int) -> list[str]:
    return os.fsdecode(_read(pid, "cmdline")).split("\0")


def environment_of(pid: int) -> dict[str, str]:
    """As it was when the process started. Empty if it cannot be read."""
    entries = (os.fsdecode(each).partition("=") for each in _read(pid, "environ").split(b"\0"))
    return {name: value for name, _, value in entries if name}


def program_of(pid: int) -> str:
    """Raises OSError if the process has ended."""
    return os.path.basename(os.readlink(f"/proc/{pid}/exe"))


def own_pid_of(pid: int) -> int:
    """The process's pid in its own namespace. Raises OSError if it has ended."""
    found = re.search(rb"^NSpid:.*\b(\d+)$", Path(f"/proc/{pid}/status").read_bytes(), re.M)
    return int(found[1]) if found else pid


def has_mapped(pid: int, name: str) -> bool:
    """Whether it maps this file. That shows that a pid from a log is the same process here."""
    return os.fsencode(name) in _read(pid, "maps")


def catches(pid: int, signal: int) -> bool:
    caught = re.search(rb"^SigCgt:\s*(\w+)", _read(pid, "status"), re.M)
    return bool(caught and int(caught[1], 16) >> (signal - 1) & 1)


def steady_tasks(pid: int) -> Iterator[tuple[int, TaskState]]:
    """The threads that are running, or that wait on a futex with no time limit."""
    with contextlib.suppress(OSError):
        for folder in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                if state := _steady_state(folder):
                    yield int(folder.name), state


def _status_fields(pid: int) -> list[bytes]:
    """Those of /proc/PID/stat that follow the program's name."""
    return _read(pid, "stat").rpartition(b")")[2].split()


def _read(pid: int, name: str) -> bytes:
    """Empty if the process has ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def _steady_state(folder: Path) -> TaskState | None:
    status = (folder / "status").read_text(errors="replace")
    if "\nState:\tR" in status:
        return TaskState(True, "".join(_SWITCHES.findall(status)))
    call = (folder / "syscall").read_text()  # its number, its arguments, and where it was made
    number, *arguments = call.split()
    return TaskState(False, call) if number == _FUTEX and arguments[3] == "0x0" else None
