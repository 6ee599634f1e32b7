"""The order that queues and events guarantee, and what the host has learnt of it."""

from collections.abc import Sequence

from urtrace.effects.kinds import Await, Awaited, Export, Import, NewQueue, Poll, Subscribe
from urtrace.state.commands import Command, Role, Step
from urtrace.state.objects import Objects
from urtrace.state.things import Object
from urtrace.state.timeline import Timeline
from urtrace.trace.call import Call
from urtrace.trace.records import Notified

# Running, submitted and queued. Other statuses are final.
_UNFINISHED = {status.to_bytes(4, "little") for status in (1, 2, 3)}
_BARRIER, _NATIVE = Role.BARRIER, Role.NATIVE  # Python 3.11 is slow to look these up.


def command_of(event: Object | None) -> Command | None:
    signal = event.signal if event else None
    return signal.launched if isinstance(signal, Step) else signal


def _past_of(event: Object | None) -> int:
    return command.past if (command := command_of(event)) else 0


class Queues:
    def __init__(self, objects: Objects, timeline: Timeline) -> None:
        self._objects = objects
        self._timeline = timeline
        self._so_far: dict[Object, int] = timeline.new_table()
        self._before_barrier: dict[Object, int] = timeline.new_table()
        self._awaited: dict[Call, int] = timeline.new_table()
        self._exposed: dict[None, int] = timeline.new_table()
        self._subscribed: dict[int, Object] = {}  # by the event's address

    # ---- Questions ----

    def is_exposed(self, command: Command) -> bool:
        """Whether native code could have waited for it, or made other work wait for it."""
        return bool(self._exposed.get(None, 0) & command.bit)

    def awaited_by(self, call: Call) -> int:
        return self._awaited.get(call, 0)

    # ---- Changes ----

    def create(self, new: NewQueue, call: Call) -> None:
        queue = self._objects.live[new.queue]
        queue.is_out_of_order = "OUT_OF_ORDER_EXEC_MODE_ENABLE" in new.flags
        queue.device = self._objects.find(new.device)

    def place(self, command: Command, after: Sequence[Command], waits_for_all: bool) -> None:
        """Add a command to the timeline, behind these and behind what its queue demands."""
        self._timeline.add(command)
        past = command.bit
        for earlier in after:
            past |= earlier.past
        queue = command.queue
        if not queue or command.launch:
            command.past = past
            return
        so_far = self._so_far.get(queue, 0)
        if waits_for_all or not queue.is_out_of_order:
            past |= so_far
        else:
            past |= self._before_barrier.get(queue, 0)
        if command.role == _BARRIER:
            self._before_barrier[queue] = past
        command.past, self._so_far[queue] = past, so_far | past
        if queue.is_native or command.role == _NATIVE:
            self.expose(past)

    def expose(self, commands: int) -> None:
        self._exposed[None] = self._exposed.get(None, 0) | commands

    def share(self, effect: Import | Export) -> None:
        if thing := self._objects.live.get(effect.handle):
            self.expose(self._so_far.get(thing, 0) | _past_of(thing))

    def begin_wait(self, wait: Await, call: Call) -> None:
        live, commands = self._objects.live, 0
        for event in wait.events:
            commands |= _past_of(live.get(("event", event)))
        if wait.queue and wait.queue in live:
            commands |= self._so_far.get(live[wait.queue], 0)
        if wait.device and (device := self._objects.find(wait.device)):
            for queue, so_far in self._so_far.items():
                if not queue.device or queue.device is device or queue.device.is_counted:
                    commands |= so_far  # a counted device is a part of another
        if commands:
            self._awaited[call] = commands

    def end_wait(self, awaited: Awaited, call: Call) -> None:
        commands = self._awaited.pop(call, 0)
        if any(awaited.answer[:1]):
            self._timeline.complete(commands)

    def abandon_wait(self, effect: object, call: Call) -> None:
        self._awaited.pop(call, 0)

    def poll(self, poll: Poll, call: Call) -> None:
        if self._timeline.pending and len(poll.status) >= 4 and poll.status[:4] not in _UNFINISHED:
            self._timeline.complete(_past_of(self._objects.live.get(poll.event)))

    def subscribe(self, subscribe: Subscribe, call: Call) -> None:
        if event := self._objects.live.get(subscribe.event):
            self._subscribed[subscribe.event[1]] = event

    def notify(self, notified: Notified, call: Call) -> None:
        if notified.event in self._subscribed:
            self._timeline.complete(_past_of(self._subscribed.pop(notified.event)))
        elif not self._objects.find(("event", notified.event)):
            # A loader that wraps handles lets the adapter's own through, so it may be any of them.
            while self._subscribed:
                self._timeline.complete(_past_of(self._subscribed.popitem()[1]))
