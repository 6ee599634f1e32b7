"""Untraced processes: finds those that have started the runtime without the shim.

That happens when one loses the run's variables. Only its memory map then shows it, so a process
that lives for less than the time between two looks can pass unseen.
"""

import contextlib
import os
import re
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from urtrace.run.procfs import every_pid, parent_of
from urtrace.shim.cache import LIBRARY, PRIVATE_LOADER
from urtrace.terminal.text import say

ADAPTER_VARIABLE = "URTRACE_ADAPTER"
# A debugger or a linker maps an adapter too, but not as code.
_RUNNING_ADAPTER = re.compile(rb" r-xp .*/libur_adapter_")
_LEAST_REST_SECONDS = 0.01
_RESTS_PER_LOOK = 30  # so that looking takes a small share of one core


class UntracedSearch:
    def __init__(self, root: int, injection: Mapping[str, str]) -> None:
        self.untraced: dict[int, str] = {}  # each with its program
        self.followed: set[int] = set()  # which need no look
        self._names_adapter = ADAPTER_VARIABLE in injection
        self._is_ours = {root: True}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, daemon=True)
        self._thread.start()

    def look_at(self, pid: int) -> None:
        if pid in self.followed or pid in self.untraced:
            return
        with contextlib.suppress(OSError):
            maps = Path(f"/proc/{pid}/maps").read_bytes()
            # The stack comes last, and is missing if the process ended during the reading.
            is_whole = b"[stack]" in maps
            if is_whole and _RUNNING_ADAPTER.search(maps) and not self._has_shim(pid, maps):
                self.untraced[pid] = os.path.basename(os.readlink(f"/proc/{pid}/exe"))
                say(f"process {pid} uses the runtime untraced")

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _has_shim(self, pid: int, maps: bytes) -> bool:
        """A test runner loads the shim in any case. Only a shim that is in use loads a loader."""
        if PRIVATE_LOADER.encode() in maps:
            return True
        return LIBRARY.encode() in maps and (
            self._names_adapter
            or ADAPTER_VARIABLE.encode() in Path(f"/proc/{pid}/environ").read_bytes()
        )

    def _keep_looking(self) -> None:
        rest = _LEAST_REST_SECONDS
        while not self._stopped.wait(rest):
            began = time.thread_time()
            with contextlib.suppress(OSError):
                self._is_ours = {pid: self._descends(pid) for pid in every_pid()}
            for pid in [pid for pid, is_ours in self._is_ours.items() if is_ours]:
                self.look_at(pid)
            rest = max(_LEAST_REST_SECONDS, _RESTS_PER_LOOK * (time.thread_time() - began))

    def _descends(self, pid: int | None) -> bool:
        while pid and pid not in self._is_ours:
            pid = parent_of(pid)
        return bool(pid and self._is_ours[pid])
