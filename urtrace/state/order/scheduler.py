"""The scheduler: puts commands on the timeline, and checks each for races once it can run."""

from collections.abc import Sequence

from msgspec import structs

from urtrace.effects.kinds import CompleteUserEvent, NewUserEvent
from urtrace.state import facts
from urtrace.state.memory.uses import is_host_memory
from urtrace.state.model import Allocation, Command, Graph, GraphNode
from urtrace.state.order.hazards import Hazards
from urtrace.state.order.part import Part
from urtrace.state.order.queues import order_of
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call


class Replayed(Command):
    """The command that ends a graph's launch. It keeps what is needed to undo a failed launch."""

    graph: Graph | None = None
    started: Sequence[Command] = ()
    replaced: Sequence[Command | None] = ()  # the graph's last launch, and each node's


class Scheduler(Part):
    _hazards: Hazards

    def create_user_event(self, new: NewUserEvent, call: Call) -> None:
        event = self._live[new.event]
        user_event = Command("user event", call, [], event=event.number, event_type=event.handle[0])
        self._timeline.add(user_event, (), ())
        self._timeline.user_events |= user_event.bit
        event.signal = user_event

    def complete_user_event(self, given: CompleteUserEvent, call: Call) -> None:
        """The blocked commands start only now, so they are checked for races only now."""
        timeline = self._timeline
        user_event = timeline.signalled_by(self._live.get(given.event))
        if not user_event or user_event.role != "user event":
            return
        bit = user_event.holder().bit
        timeline.user_events &= ~bit
        for command in [e for e in timeline.oldest_first(timeline.blocked) if e.ancestors & bit]:
            if given.status < 0:
                command.uses = []
            if not command.ancestors & timeline.user_events & timeline.pending:
                timeline.blocked ^= command.bit
                self._find_races(command)
        timeline.complete(user_event.bit)

    def start(self, command: Command, after: Sequence[Command], behind: Sequence[Command]) -> None:
        timeline, queue = self._timeline, command.queue
        timeline.add(command, after, behind)
        ancestors = command.ancestors
        is_unseen = not queue or queue.has_unseen_users or self._natives.has_unseen_commands
        if (is_unseen or command.role == "native command") and not command.launch:
            timeline.native |= ancestors
        if after:
            self._flushes.note(command, after)
        if facts.Submitted in self._wanted:
            self._announce(facts.Submitted(command, after, tuple(behind)))
        if command.writes_unseen:
            timeline.unseen_writers |= command.bit
            timeline.with_unseen_writers |= ancestors
        elif timeline.unseen_writers and timeline.unseen_writers & ancestors & timeline.pending:
            timeline.with_unseen_writers |= command.bit
        if timeline.user_events and ancestors & timeline.user_events & timeline.pending:
            timeline.blocked |= command.bit
            command.source_may_change = True  # the host may fill it before it sets the user event
            return
        if not (command.uses or command.kernel) or timeline.pending == command.bit:
            return
        if timeline.pending != ancestors:
            self._find_races(command)
        for use in command.uses if command.role == "copy" else ():
            if not use.writes and is_host_memory(use):
                command.source_may_change = self._hazards.is_written_by_another(command, use)

    def _find_races(self, command: Command) -> None:
        timeline = self._timeline
        unordered = timeline.pending & ~command.ancestors & ~timeline.blocked
        if unordered:  # a launch with no uses may yet be seen to touch a variable
            for subscriber in self._subscribers.checking_races:
                unordered = subscriber(command, unordered)
            self._hazards.find_races(command, unordered)

    def replay(self, graph: Graph | None, ending: Replayed, after: list[Command]) -> list[Command]:
        """Start a graph's commands, and return them for the launch's own command to follow."""
        if not graph:
            return after
        queue = ending.queue
        ending.graph = graph
        ending.replaced = [graph.last_launch, *(node.launched for node in graph.nodes)]
        opening = Command(ending.role, ending.call, [], queue, writes_unseen=ending.writes_unseen)
        behind = order_of(queue).next_behind() if queue else ()
        self.start(opening, [*after, *filter(None, [graph.last_launch])], behind)
        graph.last_launch = ending
        own_frees = {None, *(node.command.call for node in graph.nodes)}
        ending.started = started = [opening]
        for node in graph.nodes:
            uses = [structs.replace(use) for use in node.command.uses]
            command = structs.replace(node.command, uses=uses, queue=queue, launch=ending.call)
            for use in uses:
                space = use.space
                if isinstance(space, Allocation) and space.freed not in own_frees and use.is_real():
                    self._announce(facts.StaleMemory(command, space))
            if graph.is_rewired or node.is_updated:
                command.uses, command.writes_unseen, command.declared = [], True, None
                self._unchecked[Unchecked.COMMANDS_NOT_FOLLOWED] += 1
            elif command.role == "copy" and any(not u.writes and is_host_memory(u) for u in uses):
                self._unchecked[Unchecked.COPIES_NOT_WATCHED] += 1
            for subscriber in self._subscribers.launch_replayed if command.kernel else ():
                subscriber(command)
            earlier = (
                each.launched if isinstance(each, GraphNode) else self._timeline.signalled_by(each)
                for each in node.after
            )
            self.start(command, [opening, *filter(None, earlier)], ())
            node.launched = command
            started.append(command)
        return started
