"""Summaries: old pending commands, folded together so that many share one bit of the timeline.

A summary keeps the memory that its commands use, so a race with any of them is still found. A
command that follows one of them is assumed to follow them all. That can hide a race, and is
counted.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from functools import reduce
from operator import or_

from msgspec import structs

from urtrace.state.model import Command, MemoryUse
from urtrace.state.unchecked import Counts, Unchecked

MAX_USES = 1 << 15  # in all summaries together
_MAX_USES_EACH, _MAX_KINDS = 256, 256


class Summary(Command):
    uncounted: int = 0  # its commands that have not been counted as unchecked
    latest: dict[Hashable, MemoryUse] = {}  # from each calling line

    def absorb(self, command: Command) -> None:
        self.uncounted += command.uncounted if isinstance(command, Summary) else 1
        self.ancestors |= command.ancestors
        for use in command.uses:
            use.command = origin = use.command or command
            place = type(use), use.space, use.parameter, use.writes, origin.call.stack
            if (kept := self.latest.get(place)) and kept.absorb(use):
                kept.command = structs.replace(origin, event=None, uses=[])  # it has no one event
            else:
                self.latest[place] = use
                self.uses.append(use)
        command.summary, command.bit, command.ancestors, command.uses = self, 0, 0, []
        command.event_object = None


def count_as_forgotten(summary: Command, unchecked: Counts) -> None:
    """Count a summary's commands as unchecked, once they can no longer be told apart."""
    if isinstance(summary, Summary) and summary.bit:
        unchecked[Unchecked.COMMANDS_FORGOTTEN] += summary.uncounted
        summary.uncounted = 0


class Summaries:
    """Folds the old commands into summaries, and updates the ancestors of the recent ones."""

    def __init__(self, old: list[Command], recent: list[Command], unchecked: Counts) -> None:
        self._unchecked = unchecked
        self._old = sum(command.bit for command in old)
        self.made: dict[Summary, int] = {}  # each with the bits that it stands for
        self._by_position: dict[int, Summary] = {}
        self._widened: dict[int, int] = {}
        self._fold(old, followed=reduce(or_, (command.ancestors for command in recent)))
        self._ancestors = {summary: summary.ancestors for summary in self.made}
        for command in recent:
            command.ancestors = self.widened(command.ancestors, is_counted=True)
        for summary in self.made:
            summary.ancestors = self.widened(summary.ancestors)
        self._forget_excess()

    def widened(self, commands: int, is_counted: bool = False) -> int:
        """A set of commands, with each old one replaced by its summary and those before that."""
        old = commands & self._old
        if old not in self._widened:
            waiting, done, bits = old, 0, 0
            while waiting:
                summary = self._by_position[waiting.bit_length()]
                done, bits = done | self.made[summary], bits | summary.bit
                waiting = (waiting | self._ancestors[summary]) & ~done
                if is_counted and self.made[summary] & ~old:
                    count_as_forgotten(summary, self._unchecked)
            self._widened[old] = bits
        return commands ^ old | self._widened[old]

    def _fold(self, old: list[Command], followed: int) -> None:
        """Commands from one line and queue tend to be waited for together."""
        kinds: list[Callable[[Command], Hashable]] = [
            lambda command: (command.queue, command.call.stack, not command.bit & followed),
            lambda command: command.queue,
            lambda command: None,
        ]
        kind_of = next(each for each in kinds if len({*map(each, old)}) <= _MAX_KINDS)
        filling: dict[Hashable, Summary] = {}
        for command in old:
            kind, bit = kind_of(command), command.bit
            summary = filling.get(kind)
            if not summary or len(summary.uses) + len(command.uses) > _MAX_USES_EACH:
                new = Summary(command.role, command.call, [], command.queue, bit=bit)
                summary = filling[kind] = command if isinstance(command, Summary) else new
                summary.number = command.number
            if summary is not command:
                summary.absorb(command)
            if summary.queue is not command.queue:
                count_as_forgotten(summary, self._unchecked)
            self.made[summary] = self.made.get(summary, 0) | bit
            self._by_position[bit.bit_length()] = summary

    def _forget_excess(self) -> None:
        """Forget the oldest uses of the line that has the most, until few enough are left."""
        load = Counter[int]()
        for summary in self.made:
            load[summary.call.stack] += len(summary.uses)
        excess = load.total() - MAX_USES
        for summary in sorted(self.made, key=lambda each: -load[each.call.stack]):
            if excess > 0:
                excess -= len(summary.uses)
                summary.uses, summary.latest = [], {}
                count_as_forgotten(summary, self._unchecked)
