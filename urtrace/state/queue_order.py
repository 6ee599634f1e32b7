"""Queue order: which earlier commands a queue makes a new one wait for."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from urtrace.effects.kinds import Role

T = TypeVar("T")  # a command, or a graph's node
MIN_ROOM = 16


class QueueOrder(Generic[T]):
    """The order of a queue, or of the commands that are being recorded into a graph."""

    def __init__(self, is_in_order: bool) -> None:
        self.is_in_order = is_in_order
        self.loose: list[T] = []  # the commands that no later one of the queue waits for
        self.room = MIN_ROOM  # how many of those to allow before complete ones are cleared out
        self._barrier: list[T] = []
        self._undo: tuple[T, list[T], list[T]] | None = None

    def next_behind(self) -> Sequence[T]:
        """The commands that an ordinary new command would wait for."""
        return self.loose if self.is_in_order else self._barrier

    def place(self, command: T, role: Role, has_wait_list: bool) -> Sequence[T]:
        loose, before = self.loose, self._barrier
        self._undo = command, loose, before
        if self.is_in_order or (role in ("marker", "barrier") and not has_wait_list):
            before, self.loose = loose, [command]
        else:
            loose.append(command)
        if role == "barrier":
            self._barrier = [command]
        return before

    def awaited(self) -> Sequence[T]:
        """The commands that a wait for the whole queue waits for."""
        self._undo = None
        return self.loose

    def withdraw(self, command: T) -> bool:
        """Undo `place`. False if a command or a wait has come since, and may depend on it."""
        if not self._undo or self._undo[0] is not command:
            return False
        (_, self.loose, self._barrier), self._undo = self._undo, None
        if self.loose[-1:] == [command]:
            self.loose.pop()
        return True
