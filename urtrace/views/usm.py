"""USM in use: how much a process holds, call by call."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from urtrace.check.checker import Checker
from urtrace.effects.kinds import Allocate, Free
from urtrace.trace.call import Call


class UsmBlock(NamedTuple):
    kind: str
    size: int
    stack: int


class UsmInUse:
    def __init__(self, checker: Checker, counts: Callable[[int], bool] = bool) -> None:
        """`counts` says, for a call's number, whether that call's allocation is counted."""
        self._counts = counts
        self.by_kind: Counter[str] = Counter()
        self._blocks: dict[int, UsmBlock] = {}
        self._changes: dict[int, list[tuple[UsmBlock, int]]] = {}  # by call
        self._freeing: dict[int, int] = {}
        checker.watch(Allocate, self._allocate)
        checker.watch(Free, self._free)

    def left(self, call: Call) -> list[tuple[UsmBlock, int]]:
        """The blocks that this call has allocated or freed, each with its change in bytes."""
        changes = self._changes.pop(call.number, [])
        pointer = self._freeing.pop(call.number, None)
        if pointer is not None and call.result != 0:
            self._blocks[pointer] = changes.pop()[0]
        for block, change in changes:
            self.by_kind[block.kind] += change
        return changes

    def _allocate(self, allocate: Allocate, call: Call) -> None:
        is_memory = allocate.pointer and allocate.kind != "virtual"  # virtual is only addresses
        if is_memory and self._counts(call.number):
            size = allocate.size * allocate.rows
            block = self._blocks[allocate.pointer] = UsmBlock(allocate.kind, size, call.stack)
            self._changes[call.number] = [(block, size)]

    def _free(self, free: Free, call: Call) -> None:
        # At once: another thread may be given the address before this call returns.
        if block := self._blocks.pop(free.pointer, None):
            self._changes[call.number] = [(block, -block.size)]
            self._freeing[call.number] = free.pointer
