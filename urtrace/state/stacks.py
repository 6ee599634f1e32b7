"""Stacks: the process's call stacks, and the libraries that it has loaded."""

import math
import os
import re
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import msgspec

from urtrace.api.opencl.discover import LOADER_PREFIX
from urtrace.api.ur.runtime import LIBRARY_PREFIX
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.trace.records import Ending, Module, Stack

if TYPE_CHECKING:
    import sqlite3

INTERPRETER = re.compile(r"(?:lib)?python[\d.]*[dt]?(?:\.so[\d.]*)?")
SYCL = "libsycl"
_ONEMKL = ("libmkl_sycl", "libonemkl", "libonemath")
# These may use the device's memory with no command.
DEVICE_LIBRARIES = (*_ONEMKL, "libdnnl", "libonedal", "libccl", "libnccl", "libmpi")
_BELOW_THE_CALLER = ("liburtrace.", LIBRARY_PREFIX, LOADER_PREFIX)
_START_THREADS = ("libc.", "libc-", "libpthread", "libstdc++", "libasan", "libtsan")
_RUNTIME_LIBRARY = re.compile(
    r"lib(?:urtrace|ur_\w+|OpenCL[\w-]*|sycl[\w-]*|DPCTLSyclInterface|c|pthread|stdc\+\+|ffi[\w-]*|[at]san)\.so"
    r"|ld-linux"
)
_MAX_IN_MEMORY = 4096
_CALLER_FRAMES = 16  # which every stack has room for, however deep the runtime's part is


def name_of(module: Module) -> str:
    return os.fsdecode(os.path.basename(module.path))


def is_runtime_library(name: str) -> bool:
    return bool(_RUNTIME_LIBRARY.match(name) or INTERPRETER.fullmatch(name))


class Stacks:
    def __init__(self, unchecked: Counts) -> None:
        self._unchecked = unchecked
        self._latest: dict[int, bytes] = {}  # encoded, which takes a fifth of the room
        self.modules: list[Module] = []
        self._last_number = 0
        self._stacks_before: dict[Module, int] = {}  # how many there were when each was loaded
        self.has_sycl = self.has_adapter = self.has_device_library = False
        self.at_exit = 0
        self.modules_of = lru_cache(_MAX_IN_MEMORY)(self._modules_of)
        self.caller_of = lru_cache(_MAX_IN_MEMORY)(self._caller_of)

    def add(self, stack: Stack, call: object) -> None:
        if len(self._latest) >= _MAX_IN_MEMORY:
            self._older.executemany("REPLACE INTO stacks VALUES (?, ?)", self._latest.items())
            self._latest.clear()
        self._latest[stack.number] = msgspec.msgpack.encode(stack)
        self._last_number = max(self._last_number, stack.number)

    def add_module(self, module: Module, call: object) -> None:
        self.modules.append(module)
        self._stacks_before[module] = self._last_number
        self.has_sycl |= name_of(module).startswith(SYCL)
        self.has_adapter |= name_of(module).startswith(LIBRARY_PREFIX)
        self.has_device_library |= name_of(module).startswith(DEVICE_LIBRARIES)
        if name_of(module).startswith(_ONEMKL):
            self._unchecked[Unchecked.PROCESSES_WITH_ONEMKL] = 1

    def end(self, ending: Ending, call: object) -> None:
        self.at_exit = ending.stack

    def find(self, number: int) -> Stack | None:
        data = self._latest.get(number)
        if not data and "_older" in vars(self):
            query = "SELECT stack FROM stacks WHERE number = ?"
            (data,) = self._older.execute(query, [number]).fetchone() or [None]
        return msgspec.msgpack.decode(data, type=Stack) if data else None

    def module_at(self, address: int, stack: float = math.inf) -> Module | None:
        """The library that was there when this stack was taken. Another may have come since."""
        found = [each for each in self.modules if each.start <= address < each.end]
        earlier = (each for each in reversed(found) if self._stacks_before[each] < stack)
        return next(earlier, found[0] if found else None)

    def places_of(self, stack: Stack) -> list[tuple[int, Module | None]]:
        """Each frame's address and library, innermost first."""
        return [(address, self.module_at(address, stack.number)) for address in stack.addresses]

    def is_sycl(self, number: int) -> bool:
        """Whether the SYCL runtime made this call. With no stack, it did if it is loaded."""
        names = map(name_of, self.modules_of(number))
        caller = next((name for name in names if not name.startswith(_BELOW_THE_CALLER)), "")
        return caller.startswith(SYCL) if number else self.has_sycl

    def has_own_frames(self, number: int) -> bool:
        """SYCL's workers have none, unless they are running a host task."""
        stack, names = self.find(number), map(name_of, self.modules_of(number))
        return bool(stack and stack.python) or not all(map(is_runtime_library, names))

    def is_on_worker(self, number: int) -> bool:
        """Whether SYCL has started its thread."""
        names = map(name_of, reversed(self.modules_of(number)))
        return next((each for each in names if not each.startswith(_START_THREADS)), "").startswith(
            SYCL
        )

    def exit_skips_destructors(self) -> bool:
        """Whether the program called `exit`, rather than return from `main` or leave Python."""
        names = map(name_of, self.modules_of(self.at_exit)[:-1])  # but for the entry point
        callers = [name for name in names if not name.startswith(("liburtrace.", "libc.", "libc-"))]
        return bool(callers) and not INTERPRETER.fullmatch(callers[0])

    def _modules_of(self, number: int) -> list[Module]:
        """Each frame's library, innermost first."""
        stack = self.find(number)
        return [module for _, module in self.places_of(stack) if module] if stack else []

    def _caller_of(self, number: int) -> int:
        """A hash that is the same for all the calls that SYCL makes for one call of the program."""
        stack = self.find(number) or Stack(number, [], [])
        modules = self.places_of(stack)
        own = [at for at, module in modules if not (module and is_runtime_library(name_of(module)))]
        return hash((*own[:_CALLER_FRAMES], msgspec.msgpack.encode(stack.python)))

    @cached_property
    def _older(self) -> "sqlite3.Connection":
        """Any later call may name a stack again, so the older ones go to a temporary file."""
        import sqlite3  # slow to import, and most processes have few stacks

        database = sqlite3.connect("")
        database.execute("CREATE TABLE stacks (number INTEGER PRIMARY KEY, stack BLOB)")
        return database
