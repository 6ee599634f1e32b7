"""Stacks: the process's call stacks, and the libraries that it has loaded."""

import math
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from urtrace.state import libraries
from urtrace.state.libraries import Library, is_runtime_library, library_of, name_of
from urtrace.state.played import PlayedGpu
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.trace.records import Ending, Module, Stack

if TYPE_CHECKING:
    import sqlite3

_MAX_IN_MEMORY, _MAX_ADDRESSES = 4096, 1 << 14
_CALLER_FRAMES = 16  # every stack has room for this many after the runtime's frames
_NEVER_ASKING = {*libraries.FORWARDERS, *libraries.SYSTEM, Library.SYCL, Library.CPU_DRIVER}


class Stacks:
    def __init__(self, unchecked: Counts, played: PlayedGpu) -> None:
        self._unchecked, self._played = unchecked, played
        self._latest: dict[int, bytes] = {}  # encoded, which takes a fifth of the room
        self.modules: list[Module] = []
        self._last_number = 0
        self._stacks_before: dict[Module, int] = {}  # the last stack before each was loaded
        self.has_sycl = self.has_adapter = self.has_device_library = False
        self.at_exit = 0
        self.modules_of = lru_cache(_MAX_IN_MEMORY)(self._modules_of)
        self._modules_at = lru_cache(_MAX_ADDRESSES)(self._find_modules_at)
        self.caller_of = lru_cache(_MAX_IN_MEMORY)(self._caller_of)

    def __getstate__(self) -> object:
        """Enough for another process to resolve the stacks."""
        older = self._older.execute("SELECT * FROM stacks") if "_older" in vars(self) else ()
        return dict(older) | self._latest, self.modules, self._stacks_before

    def __setstate__(self, state: Any) -> None:
        Stacks.__init__(self, Counts(), PlayedGpu())
        self._latest, self.modules, self._stacks_before = state

    def add(self, stack: Stack, call: object) -> None:
        if len(self._latest) >= _MAX_IN_MEMORY:
            self._older.executemany("REPLACE INTO stacks VALUES (?, ?)", self._latest.items())
            self._latest.clear()
        self._latest[stack.number] = msgspec.msgpack.encode(stack)
        self._last_number = max(self._last_number, stack.number)

    def add_module(self, module: Module, call: object) -> None:
        self.modules.append(module)
        self._modules_at.cache_clear()
        self._stacks_before[module] = self._last_number
        library = library_of(name_of(module))
        self.has_sycl |= library is Library.SYCL
        self.has_adapter |= library is Library.ADAPTER
        self.has_device_library |= library in libraries.DEVICE_LIBRARIES
        if library is Library.ONEMKL and not self._played.gpu:  # on a GPU it launches kernels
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
        """The library that was at this address when the stack was taken."""
        if len(found := self._modules_at(address)) == 1:
            return found[0]
        earlier = (each for each in reversed(found) if self._stacks_before[each] < stack)
        return next(earlier, found[0] if found else None)

    def places_of(self, stack: Stack) -> list[tuple[int, Module | None]]:
        """Each frame's address and library, innermost first."""
        return [(address, self.module_at(address, stack.number)) for address in stack.addresses]

    def is_sycl(self, number: int) -> bool:
        """Whether the SYCL runtime made this call. With no stack, assume so if it is loaded."""
        callers = (each for each in self._libraries_of(number) if each not in libraries.FORWARDERS)
        return next(callers, None) is Library.SYCL if number else self.has_sycl

    def has_own_frames(self, number: int) -> bool:
        """Whether the stack has the program's frames, as SYCL's threads do only in host tasks."""
        stack, names = self.find(number), map(name_of, self.modules_of(number))
        return bool(stack and stack.python) or not all(map(is_runtime_library, names))

    def is_on_worker(self, number: int) -> bool:
        """Whether the stack is of a thread that SYCL has started."""
        frames = [each for each in self._libraries_of(number) if each not in libraries.SYSTEM]
        return frames[-1:] == [Library.SYCL]

    def is_inside_onemkl(self, number: int) -> bool:
        return Library.ONEMKL in self._libraries_of(number)

    def is_inside_sycl(self, number: int) -> bool:
        """Whether SYCL's runtime is among the callers, even if it has called the program back."""
        return Library.SYCL in self._libraries_of(number)

    def exit_skips_destructors(self) -> bool:
        """Whether the program called `exit`, rather than return from `main` or leave Python."""
        frames = self._libraries_of(self.at_exit)[:-1]  # without the entry point
        callers = [each for each in frames if each not in (Library.SHIM, Library.LIBC)]
        return bool(callers) and callers[0] is not Library.INTERPRETER

    @cached_property
    def may_ask_for_aspects(self) -> bool:
        """Whether the program has code that asks SYCL what a device has. No call shows that, since
        SYCL keeps the answers."""
        own = (
            each for each in self.modules[::-1] if library_of(name_of(each)) not in _NEVER_ASKING
        )
        return any(map(libraries.may_ask_for_aspects, own))

    def _find_modules_at(self, address: int) -> list[Module]:
        return [each for each in self.modules if each.start <= address < each.end]

    def _libraries_of(self, number: int) -> list[Library]:
        return [library_of(name_of(each)) for each in self.modules_of(number)]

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
        """Old stacks are kept in a temporary file, since any later call may refer to them."""
        import sqlite3  # slow to import, and most processes have few stacks

        database = sqlite3.connect("")
        database.execute("CREATE TABLE stacks (number INTEGER PRIMARY KEY, stack BLOB)")
        return database
