"""Kernel builds: each instrumented kernel is built in a helper process before the program gets it.

A driver's compiler may crash on code that it has never seen. That then costs only the helper.
"""

import contextlib
import os
import pickle
import select
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from urtrace.api.registry import APIS
from urtrace.api.support import ApiSupport, KernelBuilder
from urtrace.kernels.reasons import Reason
from urtrace.run.binary_cache import CachedFile, driver_key

_SECONDS = 300  # after which a compiler counts as hung
_OWN_PYTHON = ("PYTHON", "URTRACE_")  # the helper takes the checker's values of these variables


class _Helper:
    def __init__(self, builder: KernelBuilder, pids: set[int]) -> None:
        environment = {n: v for n, v in builder.environment if not n.startswith(_OWN_PYTHON)}
        environment |= {n: v for n, v in os.environ.items() if n.startswith(_OWN_PYTHON[0])}
        self._process = subprocess.Popen(
            builder.command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the program
        )
        pids.add(self._process.pid)
        self.has_device = bool(self._answer())

    def build(self, code: bytes, options: bytes) -> tuple[bytes, bool] | None:
        """The builder's answer, or None if the driver's compiler has crashed or hung."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            pickle.dump((code, options), self._process.stdin)
            self._process.stdin.flush()
        built: tuple[bytes, bool] | None = self._answer()
        return built

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):  # a driver may have started compilers
            os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError), self._process:
            pass

    def _answer(self) -> Any:
        assert self._process.stdout
        waiting = select.poll()
        waiting.register(self._process.stdout)
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(self._process.stdout) if waiting.poll(_SECONDS * 1000) else None
        return None


class KernelBuilds:
    """One helper serves all the processes that use the same driver in the same way."""

    def __init__(self) -> None:
        self.pids: set[int] = set()
        self._helper: tuple[object, _Helper] | None = None

    def binary(
        self,
        builder: tuple[ApiSupport, KernelBuilder],
        cache: Path | None,
        code: bytes,
        options: bytes,
        must_vectorize: bool,
    ) -> bytes | Reason:
        """The binary, or why there is none. It is empty where the program must build the code
        again, as it now safely can. With no `cache`, nothing is kept for later runs."""
        api, how = builder
        prefix = api.compiler_variables
        setup = how.driver, [each for each in how.environment if each[0].startswith(prefix)]
        kept = CachedFile(cache, driver_key(how.driver) + repr((setup, options)).encode() + code)
        if (binary := kept.read()) is not None:
            return binary
        if not (helper := self._helper_for(how, setup)):
            return Reason.NO_HELPER
        if not (built := helper.build(code, api.options_for_cpu(options))):
            self.stop()
            return Reason.COMPILER_CRASHED
        binary, is_scalar = built
        if not binary:
            return Reason.DRIVER_REFUSED
        if is_scalar and must_vectorize:
            return Reason.NOT_VECTORIZED
        kept.write(binary := binary if how.makes_binaries else b"")
        return binary

    def stop(self) -> None:
        if self._helper:
            self._helper[1].stop()
        self._helper = None

    def _helper_for(self, builder: KernelBuilder, setup: object) -> _Helper | None:
        if not self._helper or self._helper[0] != setup:
            self.stop()
            with contextlib.suppress(OSError):
                self._helper = setup, _Helper(builder, self.pids)
        return self._helper[1] if self._helper and self._helper[1].has_device else None


def builder_for(
    libraries: Sequence[str], environment: Mapping[str, str], is_for_pocl: bool
) -> tuple[ApiSupport, KernelBuilder] | None:
    found = (
        (api, api.kernel_builder(libraries, environment, is_for_pocl)) for api in APIS.values()
    )
    return next(((api, builder) for api, builder in found if builder), None)
