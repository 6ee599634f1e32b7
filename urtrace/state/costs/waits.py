"""Waits: finds the waits for commands that their own thread had waited for already."""

from collections import defaultdict

from msgspec import field

from urtrace.effects.kinds import Wait
from urtrace.state.costs.kinds import CostPart, EmptyWaits
from urtrace.state.model import Command, Object
from urtrace.trace.call import Call


class Waits(CostPart):
    """Only a thread's own earlier wait counts. What a poll, a callback or another thread saw
    complete may still be pending in the next run."""

    _awaited: dict[Command, int] = {}  # each with the thread that waits for it
    # The threads that have waited for each queue's commands. None is a poll or a callback.
    _waiters: dict[Object | None, set[int | None]] = field(default_factory=lambda: defaultdict(set))

    def wait(self, wait: Wait, commands: int, call: Call) -> None:
        if commands & self._timeline.pending or not self._has_waited_before(wait, call.thread):
            self._totals.at(EmptyWaits(first=call)).is_ever_needed = True
        else:
            self._totals.add(EmptyWaits(first=call), call.duration or 0)
        if queue := self._objects.find(wait.queue):
            self._waiters[queue] = {call.thread}
        self.see_complete(commands, call)

    def see_complete(self, commands: int, call: Call) -> None:
        self._awaited = dict.fromkeys(self._timeline.members(commands), call.thread)

    def forget(self, queue: Object) -> None:
        self._waiters.pop(queue, None)

    def retire(self, command: Command, is_complete: bool) -> None:
        self._waiters[command.queue].add(self._awaited.pop(command, None))

    def _has_waited_before(self, wait: Wait, thread: int) -> bool:
        signals = (self._timeline.signalled_by(self._objects.find(each)) for each in wait.events)
        queues = [each.queue if each else None for each in signals]
        queues = queues or [self._objects.find(wait.queue)]
        return all(
            not self._natives.has_unseen_work(each) and self._waiters[each] <= {thread}
            for each in queues
        )
