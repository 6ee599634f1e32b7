"""Which commands may still be running, and which of them come before which.

Each pending command holds one bit, so a set of commands is an integer and "comes before" is an
AND. A command that the host has seen complete comes before all later ones, and needs no bit.
"""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from urtrace.state.commands import Command
from urtrace.unchecked import Counts, Unchecked

MAX_PENDING = 1 << 13  # older ones are taken as complete, to keep time and memory flat
_MIN_BITS = 256


class Timeline:
    def __init__(self, unchecked: Counts) -> None:
        self.pending = 0
        self._unchecked = unchecked
        self.on_reuse: Callable[[], None] = lambda: None
        self._count = 0
        self.commands: dict[int, Command] = {}  # by the length of their bit
        self._free: list[int] = []
        self._tables: list[dict[Any, int]] = []

    @property
    def forgotten(self) -> int:
        return self._unchecked[Unchecked.COMMANDS_FORGOTTEN]

    def new_table(self) -> dict[Any, int]:
        """Sets kept here lose a command's bit before it goes to another."""
        self._tables.append({})
        return self._tables[-1]

    def add(self, command: Command) -> None:
        """Sets that are kept elsewhere than in a table or a command do not outlast this."""
        if not self._free:
            self._reuse_bits()
        position = self._free.pop()
        self._count += 1
        command.number = self._count
        command.bit = command.past = 1 << position - 1
        self.commands[position] = command
        self.pending |= command.bit

    def complete(self, commands: int) -> None:
        commands &= self.pending
        self.pending ^= commands
        while commands:
            command = self.commands.pop(commands.bit_length())
            commands ^= command.bit
            command.bit = command.past = 0
            command.reaches = ()

    def members(self, commands: int) -> Iterator[Command]:
        commands &= self.pending
        while commands:
            command = self.commands[commands.bit_length()]
            commands ^= command.bit
            yield command

    def latest(self, commands: int) -> Command | None:
        return max(self.members(commands), key=attrgetter("number"), default=None)

    def _reuse_bits(self) -> None:
        if len(self.commands) > MAX_PENDING:
            oldest = list(self.commands.values())[:-MAX_PENDING]
            self._unchecked[Unchecked.COMMANDS_FORGOTTEN] += len(oldest)
            self.complete(sum(command.bit for command in oldest))
        pending = self.pending
        for command in self.commands.values():
            command.past &= pending
        for table in self._tables:
            kept = {key: left for key, commands in table.items() if (left := commands & pending)}
            table.clear()
            table.update(kept)
        bits = max(_MIN_BITS, len(self.commands) + min(len(self.commands), MAX_PENDING // 2))
        self._free = [n for n in range(bits, 0, -1) if n not in self.commands]
        self.on_reuse()
