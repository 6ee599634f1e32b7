"""Flushes: a command may never start until its queue is flushed, which blocks other queues."""

from collections.abc import Iterable

from msgspec import Struct

from urtrace.state.facts import Announce, Unflushed
from urtrace.state.model import Command, Object
from urtrace.trace.call import Call


class Flushes(Struct):
    _announce: Announce
    # By two queues: the first command of one that waits for an unflushed command of the other.
    owed: dict[tuple[Object | None, Object | None], tuple[Command, Command]] = {}

    def note(self, waiter: Command, awaited: Iterable[Command]) -> None:
        for each in awaited:
            if each.queue is not waiter.queue and is_unflushed(each):
                old = self.owed.get(key := (waiter.queue, each.queue))
                if not old or not is_unflushed(old[1]):
                    self.owed[key] = waiter, each

    def check_wait(self, commands: int, call: Call) -> None:
        """The host begins to wait for this set of commands."""
        for key, (waiter, awaited) in list(self.owed.items()):
            if not is_unflushed(awaited):
                del self.owed[key]
            elif waiter.bit & commands:
                del self.owed[key]
                queue = awaited.queue
                last = queue.flushed if queue and queue.flushed is not queue.created else None
                threads = {call.thread, awaited.call.thread, (last or call).thread}
                self._announce(Unflushed(waiter, awaited, len(threads) > 1))


def flush(queue: Object | None, call: Call) -> None:
    if queue and queue.flushed:
        queue.flushed = call


def is_unflushed(command: Command) -> bool:
    queue, call = command.queue, command.launch or command.call
    if not (command.bit and queue and queue.flushed and queue.references):
        return False
    return queue.flushed.number < call.number
