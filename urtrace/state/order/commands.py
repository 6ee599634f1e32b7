"""Submitting commands: each is begun when its call is entered, and committed or aborted later."""

from collections.abc import Container, Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from urtrace.effects.kinds import (
    Allocate,
    CompleteUserEvent,
    Free,
    FreeEach,
    Launch,
    Map,
    NewUserEvent,
    Replay,
    Submit,
    Unmap,
)
from urtrace.state import facts
from urtrace.state.facts import Announce
from urtrace.state.memory.spaces import Allocation, Mapping
from urtrace.state.memory.uses import MemoryUse, whole
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command, Graph, GraphNode
from urtrace.state.order.flushes import flush
from urtrace.state.order.queues import clear_out, order_of
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call

if TYPE_CHECKING:
    from urtrace.state.state import State


class Replayed(Command):
    """The command that ends a graph's launch, with what the launch has replaced."""

    graph: Graph | None = None
    started: Sequence[Command] = ()
    replaced: Sequence[Command | None] = ()  # the graph's last launch, and each node's


class Commands:
    def __init__(self, state: "State", announce: Announce, wanted: Container[type]) -> None:
        self._state, self._announce, self._wanted = state, announce, wanted
        self._live, self._timeline = state.objects.live, state.timeline

    def begin(self, submit: Submit, call: Call) -> Command | GraphNode:
        state, role, action = self._state, submit.role, submit.action
        uses = state.accesses.resolve(submit.accesses) if submit.accesses else []
        if type(action) is FreeEach and action.function:  # which frees them at a time unseen
            role, action = "native command", None
        kind = Replayed if type(action) is Replay else Command
        command = kind(role, call, uses, self._live.get(submit.queue), submit.is_blocking)
        if action is None:
            if len(uses) == 2 and uses[0].space is uses[1].space:
                self._announce(facts.CopyInOneSpace(*uses))
            elif role in ("native command", "image copy"):
                command.writes_unseen = True
                state.unchecked[Unchecked.COMMANDS_NOT_FOLLOWED] += 1
        elif type(action) is Launch:
            launched = state.launches.launch(action, command)
            if not (state.watches.checks and state.watches.begin(launched, command, submit)):
                state.launches.bounds.check(launched, command, uses)
        elif type(action) is Unmap:
            command.takes = state.mappings.unmap(action, uses) or ()
        elif type(action) is Free:
            self._free([action], command)
        elif type(action) is FreeEach:
            self._free([Free(each, action.owner) for each in action.pointers], command)
        if state.watches.checks:
            state.watches.note(command)
        if Submit in self._wanted:
            self._announce(submit)
        if state.aliases.peers and not submit.graph:
            state.aliases.check(command)

        events: list[Object] = []
        after: list[Command] = []
        for handle in submit.events:
            if event := self._live.get(handle):
                events.append(event)
                if event.is_imported and not event.signal:  # a host task may be behind it
                    command.writes_unseen, command.native_event = True, event
                if earlier := self._timeline.signalled_by(event):
                    after.append(earlier)
        is_recording = submit.graph or state.graphs.captures
        if is_recording and (node := state.graphs.record(submit, command, events)):
            self._announce(facts.Recorded(command, self._live.get(submit.graph)))
            return node
        if type(command) is Replayed and type(action) is Replay:
            graph = state.graphs.of(action.graph)
            command.queue = command.queue or (graph.queue if graph else None)
            after = self._replay(graph, command, after)
        behind: Sequence[Command] = ()
        if queue := command.queue:
            order = queue.order or order_of(queue)
            if not order.is_in_order and len(order.loose) > order.room:
                clear_out(order)
            behind = order.place(command, role, bool(submit.events))
        self._start(command, after, behind)
        if (state.mappings.by_space or state.allocations.has_virtual) and not (
            command.bit & self._timeline.held
        ):
            self._note_mapped(command)
        if command.is_blocking:
            flush(queue, call)
            if state.flushes.owed:
                state.flushes.check_wait(command.ancestors, call)
        return command

    def commit(self, submit: Submit, begun: Command | GraphNode, call: Call) -> None:
        state, action = self._state, submit.action
        command = begun.command if isinstance(begun, GraphNode) else begun
        if action is None or type(action) is Launch:
            pass
        elif type(action) is Allocate:
            self._allocate(action, command, call)
        elif type(action) is Map:
            state.mappings.map(action, call)
            if buffer := self._live.get(action.buffer):
                state.leases.end_buffer(buffer.place[0])
        elif isinstance(command.takes, Mapping):
            state.mappings.forget(command.takes)
        elif isinstance(command, Replayed):
            command.graph, command.started, command.replaced = None, (), ()
        if isinstance(begun, GraphNode):
            return state.graphs.name(submit, begun)
        if event := self._live.get(submit.event):
            event.signal, command.event, command.event_type = command, event.number, event.handle[0]
            if event.has_unseen_users:
                self._timeline.native |= command.holder().ancestors
        if state.leases.are_on:
            state.leases.commit(command, event)
        if command.is_blocking:
            self._timeline.complete(command.holder().ancestors)
        return None

    def abort(self, submit: Submit, begun: Command | GraphNode, call: Call) -> None:
        command = begun.command if isinstance(begun, GraphNode) else begun
        if isinstance(command.takes, Mapping):
            self._state.mappings.add(command.takes)
        else:
            for freed in command.takes:
                self._state.allocations.abort_free(submit, freed, call)
        started = [command]
        if isinstance(command, Replayed) and (graph := command.graph):
            started += command.started
            graph.last_launch, *launched = command.replaced
            for node, earlier in zip(graph.nodes, launched, strict=False):
                node.launched = earlier
        for each in started:
            each.uses = []
            self._state.watches.abort(each)
        # If anything has come behind it, its place stays, which can only hide a race.
        if command.queue and order_of(command.queue).withdraw(command):
            self._timeline.complete(sum(each.bit for each in started))

    def close_gate(self, new: NewUserEvent, call: Call) -> None:
        event = self._live[new.event]
        gate = Command("user event", call, [], event=event.number, event_type=event.handle[0])
        self._timeline.add(gate, ())
        self._timeline.gates |= gate.bit
        event.signal = gate

    def open_gate(self, opened: CompleteUserEvent, call: Call) -> None:
        """What was held may start only now, so all that is complete by now has come before it."""
        timeline = self._timeline
        gate = timeline.signalled_by(self._live.get(opened.event))
        if not gate or gate.role != "user event":
            return
        bit = gate.holder().bit
        timeline.gates &= ~bit
        behind = (each for each in timeline.members(timeline.held) if each.ancestors & bit)
        for command in sorted(behind, key=lambda each: each.number):
            if opened.status < 0:
                command.uses = []
            if not command.ancestors & timeline.gates & timeline.pending:
                timeline.held ^= command.bit
                self._find_races(command)
        timeline.complete(gate.bit)

    def _free(self, frees: Sequence[Free], command: Command) -> None:
        freed = (self._state.free(each, command.call, is_enqueued=True) for each in frees)
        command.takes = [*filter(None, freed)]
        command.uses += map(whole, command.takes)

    def _allocate(self, allocate: Allocate, command: Command, call: Call) -> None:
        """Stream-ordered memory is valid only behind its allocation."""
        self._state.allocations.allocate(allocate, call, is_enqueued=True)
        if command.bit and (allocation := self._state.allocations.live_at(allocate.pointer)):
            command.uses = [whole(allocation)]
            self._state.hazards.conflicts.list_again(command)

    def _note_mapped(self, command: Command) -> None:
        mappings = self._state.mappings
        for use in command.uses:
            if isinstance(space := use.space, Allocation) and space.kind == "virtual":
                self._announce(facts.VirtualUse(command, use, space))
            elif space in mappings.by_space:
                near = (mappings.within(space, each.region) for each in use.footprints())
                for mapping in dict.fromkeys(each for found in near for each in found):
                    self._announce(facts.MappedUse(command.role, use, mapping))

    def _start(self, command: Command, after: Sequence[Command], behind: Sequence[Command]) -> None:
        timeline, hazards, queue = self._timeline, self._state.hazards, command.queue
        timeline.add(command, [*after, *behind] if after else behind)
        ancestors = command.ancestors
        is_unseen = not queue or queue.has_unseen_users or self._state.natives.has_unseen_commands
        if (is_unseen or command.role == "native command") and not command.launch:
            timeline.native |= ancestors
        if after:
            self._state.flushes.note(command, after)
        if facts.Submitted in self._wanted:
            self._announce(facts.Submitted(command, after, tuple(behind)))
        if command.writes_unseen:
            timeline.unseen_writers |= command.bit
            timeline.with_unseen_writers |= ancestors
        elif timeline.unseen_writers and timeline.unseen_writers & ancestors & timeline.pending:
            timeline.with_unseen_writers |= command.bit
        if timeline.gates and ancestors & timeline.gates & timeline.pending:
            timeline.held |= command.bit
            command.source_may_change = True  # the host may fill it before it opens the gate
            return
        if not command.uses or timeline.pending == command.bit:
            return
        if timeline.pending != ancestors:
            self._find_races(command)
        for use in command.uses if command.role == "copy" else ():
            if not use.writes and _is_host_memory(use):
                command.source_may_change = hazards.is_written_by_another(command, use)

    def _find_races(self, command: Command) -> None:
        timeline, state = self._timeline, self._state
        if command.uses and (unordered := timeline.pending & ~command.ancestors & ~timeline.held):
            if state.watches.checks:
                unordered = state.watches.put_off_races(command, unordered)
            state.hazards.find_races(command, unordered)

    def _replay(self, graph: Graph | None, ending: Replayed, after: list[Command]) -> list[Command]:
        """Start a graph's commands, and return them for the launch's own command to follow."""
        if not graph:
            return after
        queue, unchecked = ending.queue, self._state.unchecked
        ending.graph = graph
        ending.replaced = [graph.last_launch, *(node.launched for node in graph.nodes)]
        opening = Command(ending.role, ending.call, [], queue, writes_unseen=ending.writes_unseen)
        behind = order_of(queue).next_behind() if queue else ()
        self._start(opening, [*after, *filter(None, [graph.last_launch])], behind)
        graph.last_launch = ending
        own_frees = {None, *(node.command.call for node in graph.nodes)}
        ending.started = started = [opening]
        for node in graph.nodes:
            uses = [structs.replace(use) for use in node.command.uses]
            command = structs.replace(node.command, uses=uses, queue=queue, launch=ending.call)
            for use in uses:
                space = use.space
                if isinstance(space, Allocation) and space.freed not in own_frees and use.is_real():
                    self._announce(facts.StaleMemory(command, use, space))
            if graph.is_rewired or node.is_updated:
                command.uses, command.writes_unseen = [], True
                unchecked[Unchecked.COMMANDS_NOT_FOLLOWED] += 1
            elif command.role == "copy" and any(not u.writes and _is_host_memory(u) for u in uses):
                unchecked[Unchecked.COPIES_NOT_WATCHED] += 1
            earlier = (
                each.launched if isinstance(each, GraphNode) else self._timeline.signalled_by(each)
                for each in node.after
            )
            self._start(command, [opening, *filter(None, earlier)], ())
            node.launched = command
            started.append(command)
        return started


def _is_host_memory(use: MemoryUse) -> bool:
    space = use.space
    return space is None or (type(space) is Allocation and space.kind == "host")
