"""Launched PTX: what NVIDIA's OpenCL has compiled from a program's source, and its lines.

The option that gives PTX its lines can make a build fail, so the program's own build never has it.
The shim builds the source a second time, and that is used only if its code is the same.
"""

import os
from functools import lru_cache
from pathlib import Path

from urtrace.kernels.ptx.module import PtxModule
from urtrace.trace.protocol import Topic
from urtrace.trace.records import Request

_MAX_KEPT = 16


class _Compiled:
    def __init__(self, ptx: bytes) -> None:
        self.module, self.is_new = PtxModule(ptx), True


class LaunchedPtx:
    def __init__(self) -> None:
        self._compiled = lru_cache(_MAX_KEPT)(_Compiled)
        self._by_thread: dict[int, _Compiled] = {}

    def reply(self, request: Request) -> bytes:
        try:
            ptx = Path(os.fsdecode(request.data)).read_bytes()
        except OSError:  # the shim has stopped waiting
            return b""
        if request.topic == Topic.PTX:
            own = self._by_thread[request.thread] = self._compiled(ptx)
            wants_lines, own.is_new = own.is_new and not own.module.text.files, False
            return b"\1" * wants_lines
        if known := self._by_thread.get(request.thread):
            with_lines = PtxModule(ptx)
            if with_lines.text.code() == known.module.text.code():
                known.module = with_lines
        return b""

    def take(self, thread: int) -> PtxModule | None:
        return found.module if (found := self._by_thread.pop(thread, None)) else None
