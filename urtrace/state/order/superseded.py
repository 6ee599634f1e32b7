"""Superseded commands: pending ones that need no checking, since later ones do all that they do.

Take two commands from one line that touch the same bytes, where the second is ordered after the
first. Whatever races with the first races with the second too, and the second is pending for at
least as long. So once the program has no event for the first, the timeline can do without it. This
keeps the timeline of a loop that never waits short, and loses no race.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

from urtrace.state.model import Allocation, Command, MemoryUse, Object
from urtrace.state.order.part import Part


class Superseded(Part):
    def among(self, commands: Sequence[Command], old: Sequence[Command]) -> int:
        """The set of the old ones among these commands that others supersede."""
        timeline = self._timeline
        # An open wait still needs its commands, and a blocked command has yet to be compared.
        if timeline.open_waits or timeline.blocked & timeline.pending:
            return 0
        unflushed = {each for pair in self._flushes.owed.values() for each in pair}
        times = Counter([use.key() for each in commands for use in each.uses])
        repeated = (
            each for each in old if all(times[e.key()] > 1 or not _can_race(e) for e in each.uses)
        )
        candidates = set(filter(_may_leave, repeated)) - unflushed
        # For each line and each use: the commands that come before a command that has it.
        followed: dict[Hashable, int] = {}
        found = 0
        for command in reversed(commands) if candidates else ():
            bit, stack, is_superseded = command.bit, command.call.stack, command in candidates
            line = command.queue, command.role, command.kernel and command.kernel.label
            for key in (line, *map(MemoryUse.key, filter(_can_race, command.uses))):
                if not (before := followed.get((stack, key), 0)) & bit:
                    followed[stack, key] = before | command.ancestors
                    is_superseded = False
            if is_superseded:
                found |= bit
        return found


def _may_leave(command: Command) -> bool:
    """Whether no later call or record can refer to this very command."""
    if type(command) is not Command or command.launch or command.call.is_open:
        return False
    if command.event_object and not command.event_object.is_gone:
        return False
    if command.role == "copy":  # the shim may report a change to its host memory
        return all(map(_is_on_device, command.uses))
    return command.role in ("kernel", "fill", "marker", "barrier")


def _is_on_device(use: MemoryUse) -> bool:
    space = use.space
    return isinstance(space, Object) or (isinstance(space, Allocation) and space.kind == "device")


def _can_race(use: MemoryUse) -> bool:
    """Whether a later command can still use its memory."""
    return not (isinstance(use.space, Object) and use.space.is_gone)
