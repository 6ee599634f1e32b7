"""Untraced processes: finds those that have started the runtime, or a driver, without the shim.

That happens when one loses the run's variables, or has a loader that ignores them. Only its memory
map then shows it, so a process that lives for less than the time between two looks can pass unseen.
"""

import contextlib
import os
import re
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from urtrace.api.opencl.discover import LAYERS, LOADER_PREFIX, NO_HEADERS, ignores_layers, is_loader
from urtrace.api.ur.runtime import FORCE_LOAD
from urtrace.files.programs import libraries_of, programs_in
from urtrace.run.procfs import every_pid, own_pid_of, parent_of, program_of
from urtrace.shim.cache import LIBRARY, PRIVATE_LOADER
from urtrace.terminal.text import say

ADAPTER_VARIABLE = "URTRACE_ADAPTER"
# A debugger or a linker maps an adapter too, but not as code.
_RUNNING_ADAPTER = re.compile(rb" r-xp .*/libur_adapter_")
_RUNNING_LOADER = re.compile(rb" r-xp [^/\n]*(/.*/libOpenCL[^/\n]*)$", re.M)
_RUNNING_DRIVER = re.compile(
    rb" r-xp .*/lib(?:intelocl|igdrcl|pocl|nvidia-opencl|amdocl|RusticlOpenCL|MesaOpenCL)"
)
_LINKED_IN = (
    "it has an OpenCL loader linked in that loads no layers, or it calls the driver directly. "
    "Link it to a shared libOpenCL"
)
_KEEP = "Keep {} and URTRACE_* in its environment"
_LEAST_REST_SECONDS = 0.01
_RESTS_PER_LOOK = 30  # so that looking takes a small share of one core


def why_opencl_is_unseen(command: Sequence[str], has_layer: bool) -> str | None:
    """For a command that links to an OpenCL loader. A short run leaves no other evidence."""
    for program in programs_in(command):
        if is_loader(program) and ignores_layers(program):
            return _LINKED_IN
        for loader in libraries_of(program, LOADER_PREFIX):
            if obstacle := _obstacle(loader, has_layer):
                return obstacle
    return None


def _obstacle(loader: Path, has_layer: bool) -> str | None:
    if not has_layer:
        return f"the shim has no layer for OpenCL. {NO_HEADERS.removesuffix('.')}"
    if ignores_layers(loader):
        return (
            f"its OpenCL loader, {loader}, loads no layers. Put one that does first in "
            "LD_LIBRARY_PATH: ocl-icd 2.3 or later, or that of Khronos"
        )
    return None


class UntracedSearch:
    def __init__(self, root: int, injection: Mapping[str, str]) -> None:
        self._untraced: dict[int, tuple[str, str]] = {}  # each with its program, and the cause
        self.followed: set[int] = set()  # which need no look
        self.ever_followed: set[int] = set()
        # Those that have a driver and not yet the shim. Each has the pid by which it knows itself.
        self._suspects: dict[int, tuple[int, str]] = {}
        self._names_adapter = ADAPTER_VARIABLE in injection
        self._has_layer = LAYERS in injection
        self._is_ours = {root: True}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, daemon=True)
        self._thread.start()

    def look_at(self, pid: int) -> None:
        if pid in self.followed or pid in self._untraced:
            return
        with contextlib.suppress(OSError):
            maps = Path(f"/proc/{pid}/maps").read_bytes()
            # The stack comes last, and is missing if the process ended during the reading.
            is_whole = b"[stack]" in maps
            if LIBRARY.encode() in maps:
                self._suspects.pop(pid, None)
            elif is_whole and _RUNNING_DRIVER.search(maps) and pid not in self._suspects:
                self._suspects[pid] = own_pid_of(pid), program_of(pid)
            if is_whole and (cause := self._cause(pid, maps)):
                self._untraced[pid] = program_of(pid), cause
                say(f"process {pid} uses the runtime untraced")

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def found(self) -> dict[int, tuple[str, str]]:
        """Each with its program and the cause. Call it when all logs have been taken."""
        return {
            pid: (program, _LINKED_IN)
            for pid, (own_pid, program) in self._suspects.items()
            if own_pid not in self.ever_followed
        } | self._untraced

    def _cause(self, pid: int, maps: bytes) -> str | None:
        """A loader opens its drivers before its layers, so a missing shim alone proves nothing."""
        if _RUNNING_ADAPTER.search(maps):
            is_traced = self._has_shim(pid, maps)
            return (
                None if is_traced else f"it used the runtime untraced. {_KEEP.format(FORCE_LOAD)}"
            )
        if not (_RUNNING_DRIVER.search(maps) and (loader := _RUNNING_LOADER.search(maps))):
            return None
        if obstacle := _obstacle(Path(os.fsdecode(loader[1])), self._has_layer):
            return obstacle
        environment = Path(f"/proc/{pid}/environ").read_bytes()
        is_lost = Path(f"/proc/{pid}/cmdline").read_bytes() and LAYERS.encode() not in environment
        if is_lost and LIBRARY.encode() not in maps:
            return f"it used OpenCL untraced. {_KEEP.format(LAYERS)}"
        return None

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
