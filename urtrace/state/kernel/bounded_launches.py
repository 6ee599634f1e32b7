"""Bounded launches: those with inline checks, whose faults may come at any time after their call.

No record says when such a launch has ended.
"""

from collections import deque
from itertools import chain

from msgspec import field

from urtrace.kernels.probes import FaultKind, SpaceKind
from urtrace.state.facts import Launched
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.kernel.running_launches import RunningLaunches
from urtrace.state.memory.bounds import Bounds
from urtrace.state.memory.kernel_uses import KernelUse
from urtrace.state.model import Command, Piece, Uses
from urtrace.state.order.part import Part
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call
from urtrace.trace.records import BoundedOnGpu, Faulted

MAX_RECENT = 256


class BoundedLaunches(Part):
    _running: RunningLaunches
    _bounds: Bounds
    # With their uses. After a blocking write, a driver may still be running an earlier launch.
    _recent: deque[tuple[Command, Uses]] = field(default_factory=lambda: deque(maxlen=MAX_RECENT))
    # Those on a GPU that have reported no overrun so far. The analysis may yet prove one.
    _silent: dict[Command, tuple[Launched, Uses]] = {}

    def note(self, command: Command, uses: Uses) -> None:
        self._recent.append((command, uses))

    def begin_on_gpu(self, bounded: BoundedOnGpu, call: Call) -> None:
        if found := self._running.leave_to_analysis(bounded.thread, bounded.entered):
            launched, command = found
            command.may_fault = True
            self.note(command, uses := list(command.uses))
            self._silent[command] = launched, uses
            self._unchecked[Unchecked.LAUNCHES_ONLY_BOUNDED] += 1

    def retire(self, command: Command, is_complete: bool = False) -> None:
        if found := self._silent.pop(command, None):
            self._bounds.check(found[0], command, found[1])

    def end(self) -> None:
        for command in list(self._silent):
            self.retire(command)

    def fault(self, seen: Faulted, call: Call) -> None:
        """The analysis, a sample and each thread of the inline checks may all see one overrun."""
        if not (found := self._launch_of(seen)):
            self._unchecked[Unchecked.LAUNCHES_PARTLY_CHECKED] += 1
            return
        fact, command = self._running.fact_of(*found, seen), found[0]
        if seen.space.kind is SpaceKind.PIECE and not _is_about_its_piece(fact, found[1]):
            return
        key = seen.kind, seen.access.lines, fact.parameter
        is_found = seen.kind is FaultKind.OUTSIDE and fact.memory in command.overruns
        if seen.kind is FaultKind.OUTSIDE:
            self._silent.pop(command, None)
        if not is_found and key not in command.overruns:
            command.overruns += (key,)
            self._announce(fact)

    def _launch_of(self, seen: Faulted) -> tuple[Command, Uses] | None:
        pending = ((each, each.uses) for each in self._timeline.members(self._timeline.pending))
        for command, uses in chain(reversed(self._recent), pending):
            if (command.call.thread, command.call.time) == (seen.thread, seen.entered):
                return command, uses
        return None


def _is_about_its_piece(fault: KernelFault, uses: Uses) -> bool:
    """An allocator may use its block as a whole, with the pointer of its first piece."""
    if not isinstance(piece := fault.memory, Piece):
        return False
    return all(use.piece for use in uses if type(use) is KernelUse and use.space is piece.outer)
