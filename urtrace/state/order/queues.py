"""Queues: the order of each, and which commands the host has seen complete."""

from collections.abc import Sequence

from urtrace.effects.kinds import Flush, NewQueue, Poll, SetCallback, Wait
from urtrace.state.model import Command, Object
from urtrace.state.order.flushes import flush
from urtrace.state.order.part import Part
from urtrace.state.queue_order import MIN_ROOM, QueueOrder
from urtrace.trace.call import Call
from urtrace.trace.records import CalledBack, Notified


def order_of(queue: Object) -> QueueOrder[Command]:
    """A queue that native code has made is assumed to be in-order."""
    queue.order = queue.order or QueueOrder(is_in_order=True)
    return queue.order


def clear_out(order: QueueOrder[Command]) -> None:
    holders = (command.holder() for command in order.loose)
    order.loose = list(dict.fromkeys(holder for holder in holders if holder.bit))
    order.room = 2 * len(order.loose) + MIN_ROOM


class Queues(Part):
    _subscribed: dict[int, Object] = {}  # by the event's address

    def create(self, new: NewQueue, call: Call) -> None:
        """A new queue, or a change of a queue's order, which finishes the queue first."""
        if not (queue := self._live.get(new.queue)):
            return
        if queue.created is not call and not new.device:
            self._timeline.complete(self._timeline.ancestors_of(order_of(queue).loose))
        queue.order = QueueOrder(not new.is_out_of_order)
        queue.device = self._objects.find(new.device) or queue.device
        queue.flushed = call if new.needs_flush else None

    def flush(self, given: Flush, call: Call) -> None:
        flush(self._live.get(given.queue), call)

    def share(self, obj: Object) -> None:
        """Native code has this queue or event from now on."""
        last = obj.order.loose if obj.order else filter(None, [self._timeline.signalled_by(obj)])
        self._timeline.native |= self._timeline.ancestors_of(last)

    def begin_wait(self, wait: Wait, call: Call) -> Sequence[Command]:
        """The commands that are waited for. Those submitted during the wait are not among them."""
        live, timeline = self._live, self._timeline
        timeline.open_waits += 1
        if not timeline.pending:
            return ()
        commands = []
        for event in wait.events:
            if command := timeline.signalled_by(live.get(event)):
                commands.append(command)
                flush(command.queue, call)
        if wait.queue and (queue := live.get(wait.queue)) and queue.order:
            commands += queue.order.awaited()
            flush(queue, call)
        if wait.device and (device := self._objects.find(wait.device)):
            pending = timeline.members(timeline.pending)
            commands += (each for each in pending if each.queue and _may_run(each.queue, device))
        if self._flushes.owed:
            self._flushes.check_wait(timeline.ancestors_of(commands), call)
        return commands

    def end_wait(self, wait: Wait, commands: Sequence[Command], call: Call) -> None:
        self._timeline.open_waits -= 1
        if commands and wait.is_over is not False:
            self._timeline.complete(self._timeline.ancestors_of(commands))
            queue = wait.queue and self._live.get(wait.queue)
            if queue and queue.order and len(commands) > MIN_ROOM:
                clear_out(queue.order)

    def abort_wait(self, wait: Wait, commands: Sequence[Command], call: Call) -> None:
        self._timeline.open_waits -= 1

    def is_known(self, poll: Poll) -> bool:
        if not (poll.is_over and self._timeline.pending):
            return True
        event = self._live.get(poll.event)
        command = event.signal if event else None
        return type(command) is Command and not (command.bit or command.summary)

    def poll(self, poll: Poll, call: Call) -> None:
        if poll.is_over:
            self._complete(self._live.get(poll.event))

    def set_callback(self, callback: SetCallback, call: Call) -> None:
        self._objects.keep_for_callback(callback.event)
        if callback.is_for_end and (event := self._live.get(callback.event)):
            self._subscribed[callback.event[1]] = event

    def abort_callback(self, callback: SetCallback, begun: None, call: Call) -> None:
        self._objects.end_callback(callback.event[1], call)

    def end_callback(self, done: CalledBack, call: Call) -> None:
        self._objects.end_callback(done.event, call)

    def notify(self, notified: Notified, call: Call) -> None:
        address, any_event = notified.event, next(iter(self._subscribed.values()), None)
        if address in self._subscribed:
            self._complete(self._subscribed.pop(address))
        elif any_event and not self._objects.find((any_event.handle[0], address)):
            # A loader that wraps handles passes on the adapter's own, so it may be any event.
            while self._subscribed:
                self._complete(self._subscribed.popitem()[1])

    def _complete(self, event: Object | None) -> None:
        if command := self._timeline.signalled_by(event):
            self._timeline.complete(command.holder().ancestors)


def _may_run(queue: Object, device: Object) -> bool:
    """Only a sub-device is counted, and it may be a part of this device."""
    return not queue.device or queue.device is device or queue.device.is_counted
