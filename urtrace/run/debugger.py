"""The debugger: has GDB let the faults on protected pages through, for --break-on-error."""

import re
from collections.abc import Sequence
from pathlib import PurePath

_GDB = re.compile(r"gdb(?:-oneapi|-multiarch)?")
_PAGE_IS_PROTECTED = 2  # SEGV_ACCERR. GDB still stops at any other fault.
_COMMANDS = "catch signal SIGSEGV", f"condition $bpnum $_siginfo.si_code != {_PAGE_IS_PROTECTED}"


def passing_faults(command: Sequence[str]) -> list[str] | None:
    """The command with GDB's options for that, or None if it does not start GDB."""
    if not _GDB.fullmatch(PurePath(command[0]).name):
        return None
    return [command[0], *(word for each in _COMMANDS for word in ("-iex", each)), *command[1:]]
