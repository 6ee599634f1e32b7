"""Costs: shows each effect that has succeeded to the parts that look for wasted time."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from urtrace.effects import kinds
from urtrace.state.costs.builds import Builds
from urtrace.state.costs.chains import Chains
from urtrace.state.costs.copies import Copies
from urtrace.state.costs.kinds import CostTotals
from urtrace.state.costs.loops import Loops
from urtrace.state.costs.waits import Waits
from urtrace.state.memory.spaces import Allocation
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command, GraphNode
from urtrace.trace import records
from urtrace.trace.call import Call

if TYPE_CHECKING:
    from urtrace.state.state import State

Step = Callable[..., object]


class Costs:
    def __init__(self, state: "State") -> None:
        """Joins the state's own tables, so that a run without advice pays nothing."""
        self.wastes = wastes = CostTotals(state.stacks)
        self._state = state
        self._copies, self._chains = Copies(state, wastes), Chains(state, wastes)
        self._waits = Waits(state, wastes)
        self._loops = loops = Loops(state.objects, state.timeline, wastes)
        builds = Builds(state.objects, wastes)
        begins: dict[type, Step] = {
            kinds.Submit: self._copies.begin,
            kinds.Wait: self._copies.begin,
        }
        # These come before the state's own commit, while a command is still pending.
        commits: dict[type, Step] = {
            kinds.Submit: self._submit,
            kinds.Wait: self._wait,
            kinds.Free: self._free,
            kinds.FreePiece: lambda piece, begun, call: self._chains.interrupt(),
            kinds.Release: self._release,
            kinds.NewBuffer: loops.make_buffer,
        }
        # These come after the state's own change.
        changes: dict[type, Step] = {
            kinds.Allocate: self._allocate,
            kinds.NewQueue: loops.make_queue,
            kinds.NewContext: _in_turn(loops.make_context, builds.make_context),
            kinds.Build: builds.note,
            kinds.Link: builds.note,
            records.Digested: self._copies.receive,
            records.DeviceTimes: self._copies.time,
        }
        for kind, commit in commits.items():
            own = state.phases[kind]
            begin = _in_turn(begins.get(kind), own.begin)
            state.phases[kind] = own._replace(begin=begin, commit=_in_turn(commit, own.commit))
        for kind, change in changes.items():
            state.changes[kind] = _in_turn(state.changes.get(kind), change)

    def _submit(self, submit: kinds.Submit, begun: Command | GraphNode, call: Call) -> None:
        if isinstance(begun, Command):
            self._copies.submit(begun, call)
            self._chains.submit(begun, call)
            if begun.is_blocking:
                self._waits.see_complete(begun.ancestors, call)

    def _wait(self, wait: kinds.Wait, commands: Sequence[Command], call: Call) -> None:
        awaited = self._state.timeline.ancestors_of(commands)
        if wait.is_over is None:  # or else it only asks
            self._copies.wait(awaited, call)
            self._waits.wait(wait, awaited, call)
            self._chains.wait(awaited, call)

    def _allocate(self, allocate: kinds.Allocate, call: Call) -> None:
        self._chains.has_open_memory |= allocate.kind != "device"
        self._loops.allocate(allocate, call)

    def _free(self, free: kinds.Free, freed: Allocation | None, call: Call) -> None:
        self._chains.interrupt()
        self._copies.uploads.forget(freed)
        self._loops.end(free.pointer, call)

    def _release(self, release: kinds.Release, obj: Object | None, call: Call) -> None:
        if obj and obj.released is call and obj.noun in ("mem", "queue", "context"):
            self._chains.interrupt()
            self._copies.uploads.forget(obj)
            self._waits.forget(obj)
            self._loops.end(release.handle, call)


def _in_turn(first: Step | None, second: Step | None) -> Callable[..., Any]:
    """It returns what the second does."""

    def take(*arguments: object) -> object:
        if first:
            first(*arguments)
        return second(*arguments) if second else None

    return take
