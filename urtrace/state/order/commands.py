"""Submitting commands: each is begun when its call is entered, and committed or aborted later."""

from collections.abc import Sequence

from urtrace.effects.kinds import Allocate, Free, FreeEach, Launch, Map, Replay, Submit, Unmap
from urtrace.state import facts
from urtrace.state.memory.accesses import Accesses
from urtrace.state.memory.aliases import Aliases
from urtrace.state.memory.launches import Launches
from urtrace.state.memory.uses import whole
from urtrace.state.model import Allocation, Command, GraphNode, Mapping, Object
from urtrace.state.order.flushes import flush
from urtrace.state.order.graphs import Graphs
from urtrace.state.order.hazards import Hazards
from urtrace.state.order.part import Part
from urtrace.state.order.queues import clear_out, order_of
from urtrace.state.order.scheduler import Replayed, Scheduler
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call


class Commands(Part):
    _accesses: Accesses
    _aliases: Aliases
    _launches: Launches
    _graphs: Graphs
    _scheduler: Scheduler
    _hazards: Hazards

    def begin(self, submit: Submit, call: Call) -> Command | GraphNode:
        role, action = submit.role, submit.action
        uses = self._accesses.resolve(submit.accesses) if submit.accesses else []
        if type(action) is FreeEach and action.function:  # which frees them at an unknown time
            role, action = "native command", None
        kind = Replayed if type(action) is Replay else Command
        command = kind(role, call, uses, self._live.get(submit.queue), submit.is_blocking)
        if action is None:
            if len(uses) == 2 and uses[0].space is uses[1].space:
                self._announce(facts.CopyInOneSpace(*uses))
            elif role in ("native command", "image copy"):
                command.writes_unseen = True
                self._unchecked[Unchecked.COMMANDS_NOT_FOLLOWED] += 1
        elif type(action) is Launch:
            launched, is_taken_over = self._launches.launch(action, command), False
            for take_over in self._subscribers.launch_begun:
                is_taken_over |= take_over(launched, command)
            if not is_taken_over:
                self._launches.bounds.check(launched, command, uses)
        elif type(action) is Unmap:
            command.takes = self._mappings.unmap(action, uses) or ()
        elif type(action) is Free:
            self._free([action], command)
        elif type(action) is FreeEach:
            self._free([Free(each, action.owner) for each in action.pointers], command)
        for subscriber in self._subscribers.command_begun:
            subscriber(command)
        if Submit in self._wanted:
            self._announce(submit)
        if self._aliases.peers and not submit.graph:
            self._aliases.check(command)

        events: list[Object] = []
        after: list[Command] = []
        for handle in submit.events:
            if event := self._live.get(handle):
                events.append(event)
                if event.is_imported and not event.signal:  # a host task may be behind it
                    command.writes_unseen, command.native_event = True, event
                if earlier := self._timeline.signalled_by(event):
                    after.append(earlier)
        is_recording = submit.graph or self._graphs.captures
        if is_recording and (node := self._graphs.record(submit, command, events)):
            self._announce(facts.Recorded(command, self._live.get(submit.graph)))
            return node
        if type(command) is Replayed and type(action) is Replay:
            graph = self._graphs.of(action.graph)
            command.queue = command.queue or (graph.queue if graph else None)
            after = self._scheduler.replay(graph, command, after)
        behind: Sequence[Command] = ()
        if queue := command.queue:
            order = queue.order or order_of(queue)
            if not order.is_in_order and len(order.loose) > order.room:
                clear_out(order)
            behind = order.place(command, role, bool(submit.events))
        self._scheduler.start(command, after, behind)
        if self._mappings.by_space or self._allocations.has_virtual:
            self._note_mapped(command)
        if command.is_blocking:
            flush(queue, call)
            if self._flushes.owed:
                self._flushes.check_wait(command.ancestors, call)
        return command

    def commit(self, submit: Submit, begun: Command | GraphNode, call: Call) -> None:
        action = submit.action
        command = begun.command if isinstance(begun, GraphNode) else begun
        if action is None or type(action) is Launch:
            pass
        elif type(action) is Allocate:
            self._allocate(action, command, call)
        elif type(action) is Map:
            self._mappings.map(action, call)
            if buffer := self._live.get(action.buffer):
                for take_back in self._subscribers.buffer_returned:
                    take_back(buffer.place[0])
        elif isinstance(command.takes, Mapping):
            self._mappings.forget(command.takes)
        if isinstance(begun, GraphNode):
            self._graphs.name(submit, begun)
            return
        if event := self._live.get(submit.event):
            event.signal, command.event, command.event_type = command, event.number, event.handle[0]
            command.event_object = event if command.bit else None
            if event.has_unseen_users:
                self._timeline.native |= command.holder().ancestors
        for subscriber in self._subscribers.command_committed:
            subscriber(command, event)
        if type(command) is Replayed:
            command.graph, command.started, command.replaced = None, (), ()
        if command.is_blocking:
            self._timeline.complete(command.holder().ancestors)

    def abort(self, submit: Submit, begun: Command | GraphNode, call: Call) -> None:
        command = begun.command if isinstance(begun, GraphNode) else begun
        if isinstance(command.takes, Mapping):
            self._mappings.add(command.takes)
        else:
            for freed in command.takes:
                self._allocations.abort_free(submit, freed, call)
        started = [command]
        if isinstance(command, Replayed) and (graph := command.graph):
            started += command.started
            graph.last_launch, *launched = command.replaced
            for node, earlier in zip(graph.nodes, launched, strict=False):
                node.launched = earlier
        for each in started:
            each.uses = []
            for subscriber in self._subscribers.command_aborted:
                subscriber(each)
        # If anything depends on it by now, it stays on the timeline. That can only hide a race.
        if command.queue and order_of(command.queue).withdraw(command):
            self._timeline.complete(sum(each.bit for each in started))

    def _free(self, frees: Sequence[Free], command: Command) -> None:
        freed = (self._hazards.free(each, command.call, True) for each in frees)
        command.takes = [*filter(None, freed)]
        command.uses += map(whole, command.takes)

    def _allocate(self, allocate: Allocate, command: Command, call: Call) -> None:
        """Stream-ordered memory may be used only by commands that follow its allocation."""
        self._allocations.allocate(allocate, call, is_enqueued=True)
        if command.bit and (allocation := self._allocations.live_at(allocate.pointer)):
            command.uses = [whole(allocation)]
            self._conflicts.list_again(command)

    def _note_mapped(self, command: Command) -> None:
        mappings = self._mappings
        for use in () if command.bit & self._timeline.blocked else command.uses:
            if isinstance(space := use.space, Allocation) and space.kind == "virtual":
                self._announce(facts.VirtualUse(command, use, space))
            elif space in mappings.by_space:
                near = (mappings.within(space, each.region) for each in use.footprints())
                for mapping in dict.fromkeys(each for found in near for each in found):
                    self._announce(facts.MappedUse(command.role, use, mapping))
