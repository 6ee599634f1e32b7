"""Costs: passes each effect that has succeeded to the parts that look for wasted time."""

from collections.abc import Callable, Sequence
from typing import Any

from urtrace.effects import kinds
from urtrace.state.core import Core
from urtrace.state.costs.builds import Builds
from urtrace.state.costs.chains import Chains
from urtrace.state.costs.copies import Copies
from urtrace.state.costs.kinds import CostTotals
from urtrace.state.costs.loops import Loops
from urtrace.state.costs.waits import Waits
from urtrace.state.model import Allocation, Command, GraphNode, Object
from urtrace.trace import records
from urtrace.trace.call import Call

Step = Callable[..., Any]


class Costs:
    def __init__(self, core: Core) -> None:
        """Adds its steps to the core's tables, so that a run without advice pays nothing."""
        self.totals, self._timeline = CostTotals(core.stacks), core.timeline
        shared = *core.shared, self.totals
        self._copies, self._chains, self._waits = Copies(*shared), Chains(*shared), Waits(*shared)
        self._loops, builds = Loops(*shared), Builds(*shared)
        core.timeline.keep_superseded()
        core.timeline.on_retire += self._copies.retire, self._waits.retire
        # These come before the core's own commit, while a command is still pending.
        commits: dict[type, Step] = {
            kinds.Submit: self._submit,
            kinds.Wait: self._wait,
            kinds.Free: self._free,
            kinds.FreePiece: lambda piece, begun, call: self._chains.interrupt(),
            kinds.Release: self._release,
            kinds.NewBuffer: self._loops.make_buffer,
        }
        # These come after the core's own change.
        changes: dict[type, Step] = {
            kinds.Allocate: self._allocate,
            kinds.NewQueue: self._loops.make_queue,
            kinds.NewContext: _in_turn(self._loops.make_context, builds.make_context),
            kinds.Build: builds.note,
            kinds.Link: builds.note,
            records.Digested: self._copies.receive,
            records.DeviceTimes: self._copies.time,
        }
        for kind, commit in commits.items():
            own = core.phases[kind]
            if kind in (kinds.Submit, kinds.Wait):
                own = own._replace(begin=_in_turn(self._copies.begin, own.begin))
            core.phases[kind] = own._replace(commit=_in_turn(commit, own.commit))
        for kind, change in changes.items():
            core.changes[kind] = _in_turn(core.changes.get(kind), change)

    def _submit(self, submit: kinds.Submit, begun: Command | GraphNode, call: Call) -> None:
        if isinstance(begun, Command):
            self._copies.submit(begun, call)
            self._chains.submit(begun, call)
            if begun.is_blocking:
                self._waits.see_complete(begun.ancestors, call)

    def _wait(self, wait: kinds.Wait, commands: Sequence[Command], call: Call) -> None:
        awaited = self._timeline.ancestors_of(commands)
        if wait.is_over is None:  # and not a query
            self._copies.wait(awaited, call)
            self._waits.wait(wait, awaited, call)
            self._chains.wait(awaited, call)

    def _allocate(self, allocate: kinds.Allocate, call: Call) -> None:
        self._chains.has_shared_memory |= allocate.kind != "device"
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


def _in_turn(first: Step | None, second: Step | None) -> Step:
    """One step that takes both, and returns what the second does."""

    def take(*arguments: object) -> object:
        if first:
            first(*arguments)
        return second(*arguments) if second else None

    return take
