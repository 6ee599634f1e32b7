"""The timeline: which commands may still be running, and which of them come before which.

Each pending command holds one bit, so a set of commands is an integer and "comes before" is an
AND. A command that the host has seen complete comes before all later ones, and needs no bit.
"""

from collections.abc import Callable, Iterable, Iterator

from urtrace.state.model import Command, GraphNode, Object
from urtrace.state.order.summaries import Summaries, Summary, count_as_forgotten
from urtrace.state.unchecked import Counts

MAX_PENDING = 1 << 13  # older ones are summarised, to keep time and memory flat
_MIN_BITS = 256
# The timeline's sets of commands, other than `pending`.
_SETS = "native", "unseen_writers", "with_unseen_writers", "user_events", "blocked"


class Timeline:
    def __init__(self, unchecked: Counts) -> None:
        self._unchecked = unchecked
        # Called when bits are reassigned. Sets of commands that are kept elsewhere are then stale.
        self.on_reuse: Callable[[], None] = lambda: None
        self.on_retire: list[Callable[[Command, bool], object]] = []  # with: is it complete?
        self.pending = 0
        # Commands that native code may have waited for, or made other work wait for.
        self.native = 0
        self.unseen_writers = 0  # commands that write unknown memory
        self.with_unseen_writers = 0  # commands that are ordered with one of those
        self.user_events = 0  # those that the host has not set yet
        self.blocked = 0  # commands that wait for one of those
        self._commands: dict[int, Command] = {}  # by the length of their bit, oldest first
        self._free: list[int] = []
        self._count = 0

    def members(self, commands: int) -> Iterator[Command]:
        commands &= self.pending
        while commands:
            command = self._commands[commands.bit_length()]
            commands ^= command.bit
            yield command

    def oldest_first(self, commands: int) -> list[Command]:
        return sorted(self.members(commands), key=lambda command: command.number)

    def ancestors_of(self, commands: Iterable[Command]) -> int:
        found = 0
        for command in commands:
            found |= command.holder().ancestors if command.summary else command.ancestors
        return found

    def signalled_by(self, event: Object | None) -> Command | None:
        """The command that a wait for this event would be for."""
        command = event.signal if event else None
        if isinstance(command, GraphNode):
            command = command.launched
        if command and command.summary:
            count_as_forgotten(command.holder(), self._unchecked)
        return command

    def add(self, command: Command, after: Iterable[Command]) -> None:
        if not self._free:
            self._reuse_bits()
        position = self._free.pop()
        self._commands[position] = command
        command.number = self._count = self._count + 1
        command.bit = ancestors = 1 << position - 1
        self.pending |= ancestors
        for earlier in after:
            ancestors |= earlier.holder().ancestors if earlier.summary else earlier.ancestors
        command.ancestors = ancestors

    def complete(self, commands: int) -> None:
        commands &= self.pending
        if commands == self.pending:
            done, self._commands = list(self._commands.values()), {}
        else:
            done = list(self.members(commands))
            for command in done:
                del self._commands[command.bit.bit_length()]
        self.pending ^= commands
        for command in done:
            command.bit = command.ancestors = 0
            command.uses = []
            for retire in self.on_retire:
                retire(command, type(command) is not Summary)

    def _reuse_bits(self) -> None:
        pending, commands = self.pending, list(self._commands.values())
        for command in commands:
            command.ancestors &= pending
        summaries = None
        old, recent = commands[:-MAX_PENDING], commands[-MAX_PENDING:]
        if old and type(recent[0]) is not Summary:
            summaries = Summaries(old, recent, self._unchecked)
            self._commands = {each.bit.bit_length(): each for each in (*summaries.made, *recent)}
            self.pending = summaries.widened(pending)
            for command in old:
                for retire in self.on_retire:
                    retire(command, False)
        for name in _SETS:
            kept = getattr(self, name) & pending
            setattr(self, name, summaries.widened(kept) if summaries else kept)
        count = len(self._commands)
        bits = max(_MIN_BITS, count + min(count, MAX_PENDING // 2))
        self._free = [n for n in range(bits, 0, -1) if n not in self._commands]
        self.on_reuse()
