"""Costs: shows each effect that has succeeded to the parts that look for wasted time."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from urtrace.effects import kinds
from urtrace.state.costs.builds import Builds
from urtrace.state.costs.copies import Copies
from urtrace.state.costs.loops import Loops
from urtrace.state.costs.waits import Waits
from urtrace.state.costs.wastes import Wastes
from urtrace.state.memory.spaces import Allocation
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command, GraphNode
from urtrace.trace import records
from urtrace.trace.call import Call

if TYPE_CHECKING:
    from urtrace.state.state import State


class Costs:
    def __init__(self, state: "State") -> None:
        self.wastes = wastes = Wastes(state.stacks)
        self._state = state
        self._copies, self._waits = Copies(state, wastes), Waits(state, wastes)
        self._loops = loops = Loops(state.objects, state.timeline, wastes)
        builds = Builds(state.objects, wastes)
        self.begins: dict[type, Callable[[Any, Call], None]] = {
            kinds.Submit: self._copies.begin,
            kinds.Wait: self._copies.begin,
        }
        # These come before the state's own commit, while a command is still pending.
        self.commits: dict[type, Callable[[Any, Any, Call], None]] = {
            kinds.Submit: self._submit,
            kinds.Wait: self._wait,
            kinds.Free: self._free,
            kinds.FreePiece: lambda piece, begun, call: self._waits.interrupt(),
            kinds.Release: self._release,
            kinds.NewBuffer: loops.make_buffer,
        }
        # These come after the state's own change.
        self.changes: dict[type, Callable[[Any, Call], None]] = {
            kinds.Allocate: self._allocate,
            kinds.NewQueue: loops.make_queue,
            kinds.NewContext: loops.make_context,
            kinds.Build: builds.note,
            kinds.Link: builds.note,
            records.Digested: self._copies.receive,
            records.DeviceTimes: self._copies.time,
        }

    def _submit(self, submit: kinds.Submit, begun: Command | GraphNode, call: Call) -> None:
        if isinstance(begun, Command):
            self._copies.submit(begun, call)
            self._waits.submit(begun, call)

    def _wait(self, wait: kinds.Wait, commands: Sequence[Command], call: Call) -> None:
        awaited = self._state.timeline.ancestors_of(commands)
        if wait.is_over is None:  # or else it only asks
            self._copies.wait(awaited, call)
            self._waits.wait(wait, awaited, call)

    def _allocate(self, allocate: kinds.Allocate, call: Call) -> None:
        self._waits.has_open_memory |= allocate.kind != "device"
        self._loops.allocate(allocate, call)

    def _free(self, free: kinds.Free, freed: Allocation | None, call: Call) -> None:
        self._waits.interrupt()
        self._copies.uploads.forget(freed)
        self._loops.end(free.pointer, call)

    def _release(self, release: kinds.Release, obj: Object | None, call: Call) -> None:
        if obj and obj.released is call and obj.noun in ("mem", "queue", "context"):
            self._waits.interrupt()
            self._copies.uploads.forget(obj)
            self._loops.end(release.handle, call)
