"""Waits: finds those for commands that their own thread had waited for already."""

from collections import defaultdict
from typing import TYPE_CHECKING

from urtrace.effects.kinds import Wait
from urtrace.state.costs.kinds import CostTotals, EmptyWaits
from urtrace.state.costs.unseen import has_unseen_work
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command
from urtrace.trace.call import Call

if TYPE_CHECKING:
    from urtrace.state.state import State


class Waits:
    """What a poll, a callback or another thread saw complete may be pending in the next run."""

    def __init__(self, state: "State", wastes: CostTotals) -> None:
        self._state, self._wastes = state, wastes
        self._awaited: dict[Command, int] = {}  # by which thread, until they are retired
        # By queue, the threads that have seen its commands complete. None is no wait's.
        self._seers: dict[Object | None, set[int | None]] = defaultdict(set)
        state.timeline.on_retire.append(self._retire)

    def wait(self, wait: Wait, commands: int, call: Call) -> None:
        if commands & self._state.timeline.pending or not self._is_foregone(wait, call.thread):
            self._wastes.at(EmptyWaits(first=call)).is_ever_needed = True
        else:
            self._wastes.add(EmptyWaits(first=call), call.duration or 0)
        if queue := self._state.objects.find(wait.queue):
            self._seers[queue] = {call.thread}
        self.see_complete(commands, call)

    def see_complete(self, commands: int, call: Call) -> None:
        self._awaited = dict.fromkeys(self._state.timeline.members(commands), call.thread)

    def forget(self, queue: Object) -> None:
        self._seers.pop(queue, None)

    def _retire(self, command: Command, is_complete: bool) -> None:
        self._seers[command.queue].add(self._awaited.pop(command, None))

    def _is_foregone(self, wait: Wait, thread: int) -> bool:
        state = self._state
        signals = (state.timeline.signalled_by(state.objects.find(each)) for each in wait.events)
        queues = [each.queue if each else None for each in signals]
        queues = queues or [state.objects.find(wait.queue)]
        return all(
            not has_unseen_work(state, each) and self._seers[each] <= {thread} for each in queues
        )
