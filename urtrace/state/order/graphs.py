"""Graphs: command buffers and captured graphs, whose commands are kept now and run later."""

from msgspec import structs

from urtrace.effects import kinds
from urtrace.effects.kinds import Handle, Submit
from urtrace.state.model import Command, Graph, GraphNode, Object
from urtrace.state.order.part import Part
from urtrace.state.order.queues import order_of
from urtrace.state.queue_order import QueueOrder
from urtrace.trace.call import Call


class Graphs(Part):
    captures: dict[Object | None, tuple[Graph, QueueOrder[GraphNode]]] = {}  # by queue
    recorded: int = 0  # commands, in all graphs

    def of(self, handle: Handle | None) -> Graph | None:
        obj = self._live.get(handle)
        return obj.graph if obj else None

    def record(self, submit: Submit, command: Command, events: list[Object]) -> GraphNode | None:
        """Record the command into a graph, and return its node. None if it is to run now."""
        nodes = [event.signal for event in events if isinstance(event.signal, GraphNode)]
        if submit.graph:
            graph = self._or_new(submit.graph)
            order, points = graph.order, graph.sync_points
            nodes = [points[number] for number in submit.sync_points if number in points]
        else:
            for node in nodes:  # a queue that waits for a captured event joins the capture
                if command.queue and any(node.graph is each for each, _ in self.captures.values()):
                    self.captures.setdefault(command.queue, _capture(command.queue, node.graph))
            if command.queue not in self.captures:
                return None
            graph, order = self.captures[command.queue]
        node = GraphNode(command, [*events, *nodes], graph)
        node.after += order.place(node, command.role, bool(events))
        graph.nodes.append(node)
        self.recorded += 1
        for use in command.uses:
            if isinstance(use.space, Object):
                use.space.outlives_handle = True
        return node

    def name(self, submit: Submit, node: GraphNode) -> None:
        if submit.sync_point is not None:
            node.graph.sync_points[submit.sync_point] = node
        for obj in filter(None, map(self._live.get, (submit.event, submit.handle))):
            obj.signal = node

    def create(self, new: kinds.NewGraph, call: Call) -> None:
        queue = self._live.get(new.queue)
        graph = Graph(QueueOrder(order_of(queue).is_in_order if queue else new.is_in_order))
        self._live[new.graph].graph, graph.queue = graph, queue

    def finalize(self, finalize: kinds.Finalize, begun: None, call: Call) -> None:
        if graph := self.of(finalize.graph):
            graph.finalized = graph.finalized or call

    def begin_capture(self, begin: kinds.BeginCapture, call: Call) -> None:
        if queue := self._live.get(begin.queue):
            self.captures[queue] = _capture(queue, self._or_new(begin.graph))

    def end_capture(self, end: kinds.EndCapture, call: Call) -> None:
        if capture := self.captures.get(self._live.get(end.queue)):
            graph = self._live[end.graph].graph = capture[0]
            self.captures = {q: each for q, each in self.captures.items() if each[0] is not graph}

    def instantiate(self, instantiate: kinds.Instantiate, call: Call) -> None:
        graph = self._or_new(instantiate.graph)
        executable = structs.replace(graph, nodes=list(graph.nodes), finalized=call)
        executable.queue = self._live.get(instantiate.queue) or graph.queue
        self._live[instantiate.executable].graph = executable

    def rewire(self, rewire: kinds.Rewire, call: Call) -> None:
        node = self._node(rewire.handle)
        if graph := node.graph if node else self.of(rewire.handle):
            graph.is_rewired = True

    def update(self, update: kinds.UpdateLaunches, begun: None, call: Call) -> None:
        for node in filter(None, map(self._node, update.commands)):
            node.command.uses, node.is_updated = [], True

    def _or_new(self, handle: Handle | None) -> Graph:
        return self.of(handle) or Graph(QueueOrder(is_in_order=False))

    def _node(self, handle: Handle) -> GraphNode | None:
        obj = self._live.get(handle)
        return obj.signal if obj and isinstance(obj.signal, GraphNode) else None


def _capture(queue: Object, graph: Graph) -> tuple[Graph, QueueOrder[GraphNode]]:
    return graph, QueueOrder(order_of(queue).is_in_order)
