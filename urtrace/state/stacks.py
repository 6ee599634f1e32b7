"""The process's call stacks, and the libraries that they pass through."""

import os
import re
from functools import cache

from urtrace.trace.records import Ending, Module, Stack

INTERPRETER = re.compile(r"(?:lib)?python[\d.]*[dt]?(?:\.so[\d.]*)?")


class Stacks:
    def __init__(self) -> None:
        self.by_number: dict[int, Stack] = {}
        self.modules: list[Module] = []
        self.at_exit = 0
        self.libraries = cache(self._libraries)

    def add(self, stack: Stack, call: object) -> None:
        self.by_number[stack.number] = stack

    def add_module(self, module: Module, call: object) -> None:
        self.modules.append(module)

    def end(self, ending: Ending, call: object) -> None:
        self.at_exit = ending.stack

    def module_at(self, address: int) -> Module | None:
        # Where a library was unloaded, the later one at its address is the better guess.
        return next((m for m in reversed(self.modules) if m.start <= address < m.end), None)

    def _libraries(self, number: int) -> list[str]:
        """The file name of each frame's library, innermost first."""
        addresses = self.by_number[number].addresses if number in self.by_number else ()
        modules = filter(None, map(self.module_at, addresses))
        return [os.fsdecode(os.path.basename(module.path)) for module in modules]

    def is_sycl(self, number: int) -> bool:
        """Whether the SYCL runtime made this call."""
        return any(name.startswith("libsycl") for name in self.libraries(number))

    def exit_skips_destructors(self) -> bool:
        """Whether the program called `exit`, rather than return from `main` or leave Python."""
        names = self.libraries(self.at_exit)[:-1]  # the last frame is the program's entry point
        callers = [name for name in names if not name.startswith(("liburtrace.", "libc.", "libc-"))]
        return bool(callers) and not INTERPRETER.fullmatch(callers[0])
