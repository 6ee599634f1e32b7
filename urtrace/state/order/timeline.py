"""The timeline: which commands may still be running, and which of them come before which.

Each pending command holds one bit, so a set of commands is an integer and "comes before" is an
AND. A command that the host has seen complete comes before all later ones, and needs no bit.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from urtrace.state.model import Command, GraphNode, Object
from urtrace.state.order.summaries import Summaries, Summary, count_as_forgotten
from urtrace.state.unchecked import Counts, Unchecked

MAX_PENDING = 1 << 13  # older ones are summarised, to keep time and memory flat
MIN_PENDING = 256  # the latest ones stay even if they are superseded
# The timeline's sets of commands, other than `pending`.
_SETS = "native", "unseen_writers", "with_unseen_writers", "user_events", "blocked"
# These counts depend on how many commands are pending, so a loop need not add to them evenly.
_UNEVEN = Unchecked.RACES_UNDECIDED, Unchecked.COMPARISONS_GIVEN_UP, Unchecked.COMMANDS_FORGOTTEN


class Timeline:
    def __init__(self, unchecked: Counts) -> None:
        self._unchecked = unchecked
        # Called when bits are reassigned. Sets of commands that are kept elsewhere are then stale.
        self.on_reuse: Callable[[], None] = lambda: None
        self.on_retire: list[Callable[[Command, bool], object]] = []  # with: is it complete?
        # Given commands in their order, and some of them: the set of those that are superseded.
        self.superseded: Callable[[Sequence[Command], Sequence[Command]], int] = lambda *_: 0
        self._kept = MIN_PENDING  # how many of the latest commands stay even if they are superseded
        self.open_waits = 0
        self.pending = 0
        # Commands that native code may have waited for, or made other work wait for.
        self.native = 0
        self.unseen_writers = 0  # commands that write unknown memory
        self.with_unseen_writers = 0  # commands that are ordered with one of those
        self.user_events = 0  # those that the host has not set yet
        self.blocked = 0  # commands that wait for one of those
        self._commands: dict[int, Command] = {}  # by the length of their bit, oldest first
        # Between two reuses, a later command gets a higher bit. These sets hold the commands from
        # before the last reuse, those from before the one before, and so on, down to none.
        self._older = [0]
        self._free: list[int] = []
        self.count = 0

    def members(self, commands: int) -> Iterator[Command]:
        """Newest first, so that no result depends on which bits the commands have."""
        commands &= self.pending
        for older in self._older:
            newer = commands & ~older
            commands ^= newer
            while newer:
                command = self._commands[newer.bit_length()]
                newer ^= command.bit
                yield command
            if not commands:
                return

    def oldest_first(self, commands: int) -> list[Command]:
        return list(self.members(commands))[::-1]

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

    def add(self, command: Command, after: Iterable[Command], behind: Iterable[Command]) -> None:
        """It follows the commands of its wait list, and those that its queue puts it behind."""
        if not self._free:
            self._reuse_bits()
        position = self._free.pop()
        self._commands[position] = command
        command.number = self.count = self.count + 1
        command.bit = ancestors = 1 << position - 1
        self.pending |= ancestors
        for earlier in after:
            ancestors |= self._followed(earlier) if earlier.summary else earlier.ancestors
        for earlier in behind:
            if not earlier.summary:
                ancestors |= earlier.ancestors
            else:  # a queue's last commands follow all of their summaries, but a barrier need not
                is_barrier = earlier.role == "barrier"
                ancestors |= self._followed(earlier) if is_barrier else earlier.holder().ancestors
        command.ancestors = ancestors

    def _followed(self, old: Command) -> int:
        """A new command follows this one, and is taken to follow all of its summary."""
        count_as_forgotten(summary := old.holder(), self._unchecked)
        return summary.ancestors

    def keep_superseded(self) -> None:
        """Call it if something follows each single command, as a viewer does."""
        self._kept = MAX_PENDING

    def complete(self, commands: int) -> None:
        self._remove(commands, is_complete=True)

    # ---- Passes of a loop, as state/passes.py describes ----

    def steady(self) -> object:
        return self._kept, [self._unchecked[kind] for kind in _UNEVEN]

    def counts(self) -> Counter[Any]:
        return Counter({"commands": self.count})

    def advance(self, counts: Counter[Any]) -> None:
        self.count += counts["commands"]
        self._free = []

    def memory_of(self, numbers: range) -> int | None:
        """Given the commands of the pass before the last: how many later commands it takes for all
        of a pass to leave the timeline. None if they may stay for ever."""
        pending = list(self._commands.values())
        left = [each for each in pending if each.number in numbers]
        superseded = self.superseded(pending, left)
        if len(numbers) > _longest_pass() or superseded.bit_count() < len(left):
            return None
        kept = MAX_PENDING if any(each.may_fault for each in left) else self._kept
        most = len(pending) + 2 * len(numbers)
        return kept + _interval(kept + most) if left or most > self._kept else 0

    # ---- Room for more commands ----

    def _remove(self, commands: int, is_complete: bool) -> None:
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
            command.uses, command.event_object = [], None
            for retire in self.on_retire:
                retire(command, is_complete and type(command) is not Summary)

    def _remove_superseded(self) -> None:
        commands, newest = list(self._commands.values()), self.count - MAX_PENDING
        # A launch that may report a fault stays for longer, since the report will name it.
        if old := [e for e in commands[: -self._kept] if not e.may_fault or e.number <= newest]:
            end = commands.index(old[-1]) + 1 + _longest_pass()
            superseded = self.superseded(commands[:end], old)
            if writers := superseded & self.unseen_writers:  # what follows one now stands for it
                self.unseen_writers |= sum(e.bit for e in commands if e.ancestors & writers)
            self._remove(superseded, is_complete=False)

    def _reuse_bits(self) -> None:
        self._remove_superseded()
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
        self._older = list(dict.fromkeys(each & self.pending for each in (-1, *self._older)))
        count = len(self._commands)
        room = _interval(count) - self.count % _interval(count)
        self._free = [n for n in range(count + room, 0, -1) if n not in self._commands][-room:]
        self.on_reuse()


def _longest_pass() -> int:
    """A loop with more commands in a pass is interpreted."""
    return MAX_PENDING // 2


def _interval(pending: int) -> int:
    """Bits are reused when the count of commands is a multiple of this power of two. So that
    happens at the same commands, whether or not passes of a loop were skipped before them."""
    return 1 << max(min(pending, _longest_pass()), MIN_PENDING).bit_length() - 1
