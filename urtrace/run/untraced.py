"""Untraced processes: finds those that have started the runtime, or a driver, without the shim.

That happens when one loses the run's variables, or has a loader that ignores them. Only its memory
map then shows it, so a process that lives for less than the time between two scans can pass unseen.
"""

import contextlib
import os
import threading
import time
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path

from urtrace.api.model import Api
from urtrace.api.registry import INJECTED_APIS
from urtrace.api.support import LIBRARY
from urtrace.run.procfs import every_pid, own_pid_of, parent_of, program_of
from urtrace.terminal.text import say

_LEAST_REST_SECONDS = 0.01
_REST_PER_SCAN_TIME = 30  # so that scanning takes a small share of one core


def missed_devices(model: Api, paths: Iterable[bytes]) -> Iterator[str]:
    """For a traced process: why it may have used devices through an API that its shim lacks."""
    traced = {function.api for function in model.functions}
    libraries = b"\n".join(paths)
    return filter(
        None, (api.why_missed(libraries) for api in INJECTED_APIS if api.name not in traced)
    )


class UntracedSearch:
    def __init__(self, root: int, injection: Mapping[str, str]) -> None:
        self._untraced: dict[int, tuple[str, str]] = {}  # each with its program, and the cause
        self.followed: dict[int, bool] = {}  # each traced process, and whether it still runs
        self.helpers: Container[int] = ()  # the sessions of the checker's own, which load drivers
        # Those that have loaded a driver, and not yet the shim. Each has its pid in its own
        # namespace, its program, and the cause to report if the shim never comes.
        self._suspects: dict[int, tuple[int, str, str]] = {}
        self._injection = injection
        self._is_ours = {root: True}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, daemon=True)
        self._thread.start()

    def look_at(self, pid: int) -> None:
        if self.followed.get(pid) or pid in self._untraced:
            return
        with contextlib.suppress(OSError):
            if os.getsid(pid) in self.helpers:
                return
            maps = Path(f"/proc/{pid}/maps").read_bytes()
            if has_shim := LIBRARY.encode() in maps:
                self._suspects.pop(pid, None)
            if b"[stack]" not in maps:  # it comes last, so the process ended during the reading
                return
            for api in () if has_shim else INJECTED_APIS:
                missed = None if api.variable in self._injection else api.why_missed(maps)
                if pid not in self._suspects and (cause := missed or api.why_suspect(maps)):
                    self._suspects[pid] = own_pid_of(pid), program_of(pid), cause
            # Only the first API is asked, since it may have started a later one as its backend.
            for api in INJECTED_APIS:
                if api.is_running(maps, api.variable in self._injection):
                    # A map is read in pieces, and so may show a library without an earlier one.
                    with contextlib.suppress(OSError):
                        maps += Path(f"/proc/{pid}/maps").read_bytes()
                    if cause := api.why_untraced(pid, maps, self._injection):
                        self._untraced[pid] = program_of(pid), cause
                        say(f"process {pid} uses the runtime untraced")
                    break

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def found(self) -> dict[int, tuple[str, str]]:
        """Each with its program and the cause. Call it when all logs have been taken."""
        return {
            pid: (program, cause)
            for pid, (own_pid, program, cause) in self._suspects.items()
            if own_pid not in self.followed
        } | self._untraced

    def _keep_looking(self) -> None:
        rest = _LEAST_REST_SECONDS
        while not self._stopped.wait(rest):
            began = time.thread_time()
            with contextlib.suppress(OSError):
                self._is_ours = {pid: self._descends(pid) for pid in every_pid()}
            for pid in [pid for pid, is_ours in self._is_ours.items() if is_ours]:
                self.look_at(pid)
            rest = max(_LEAST_REST_SECONDS, _REST_PER_SCAN_TIME * (time.thread_time() - began))

    def _descends(self, pid: int | None) -> bool:
        while pid and pid not in self._is_ours:
            pid = parent_of(pid)
        return bool(pid and self._is_ours[pid])
