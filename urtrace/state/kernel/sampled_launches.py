"""Sampled launches: by default, each launch is first checked from its call, as on any device.

The shim then says if it has given that launch probes or inline bounds, or could not have its bounds
checked. It says nothing of a launch whose bounds an earlier one has proved.
"""

from urtrace.kernels.probes import FaultKind
from urtrace.state.facts import Launched
from urtrace.state.kernel.bounded_launches import BoundedLaunches
from urtrace.state.kernel.running_launches import RunningLaunches
from urtrace.state.kernel.tally import LaunchTally
from urtrace.state.memory.declared import DeclaredMemory
from urtrace.state.model import Command, Object
from urtrace.state.order.part import Part
from urtrace.state.samples import Samples
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call
from urtrace.trace.records import Faulted, LaunchBounded, LaunchProbed, LaunchUnchecked, Located

_OF_BOUNDS = (FaultKind.OUTSIDE, FaultKind.FREED, FaultKind.WILD)


class SampledLaunches(Part):
    _checks_races: bool
    _running: RunningLaunches
    _bounded: BoundedLaunches
    _declared: DeclaredMemory
    _tally: LaunchTally
    _samples: Samples
    _latest: dict[int, tuple[Launched, Command]] = {}  # by thread

    def begin(self, launched: Launched, command: Command) -> bool:
        self._latest[command.call.thread] = launched, command
        self._bounded.note(command, command.uses)
        return False

    def kernel_of(self, call: Call) -> Object | None:
        _, command = self._latest.get(call.thread, (None, None))
        return command.kernel if command and command.call is call else None

    def probe(self, probed: LaunchProbed, call: Call) -> None:
        if probed.thread not in self._latest:
            return
        launched, command = self._latest[probed.thread]
        command.may_fault = True
        self._samples.launches += 1
        self._samples.partial_launches += not probed.is_whole
        self._declared.note_launch(launched, command)
        self._running.begin(launched, command)
        timeline = self._timeline
        if self._checks_races and not command.has_race and not command.bit & timeline.blocked:
            # Its races are checked once more, by the bytes that it really uses.
            self._unchecked[Unchecked.RACES_UNDECIDED] -= command.has_race is None
            unordered = timeline.members(~command.ancestors & ~timeline.blocked)
            earlier = sum(each.bit for each in unordered if each.number < command.number)
            is_undecided = self._running.defer_races(command, earlier) and command.has_race is None
            self._unchecked[Unchecked.RACES_UNDECIDED] += is_undecided

    def note_inline_bounds(self, bounded: LaunchBounded, call: Call) -> None:
        if bounded.thread in self._latest:
            self._latest[bounded.thread][1].may_fault = True

    def locate(self, located: Located, call: Call) -> None:
        if located.thread in self._latest:
            self._running.name_variable(located, self._latest[located.thread][0])

    def skip(self, unchecked: LaunchUnchecked, call: Call) -> None:
        if unchecked.thread in self._latest:
            _, command = self._latest[unchecked.thread]
            self._tally.note_reason(command, unchecked.reason)
            self._unchecked[Unchecked.LAUNCHES_NOT_BOUNDED] += command.is_unbounded
            command.is_unbounded = False

    def fault(self, seen: Faulted, call: Call) -> None:
        (self._bounded if seen.kind in _OF_BOUNDS else self._running).fault(seen, call)
