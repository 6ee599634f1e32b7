"""Running launches: those of instrumented kernels that have not yet reported the bytes they used.

Until that record comes, all that is known of a launch's bytes is what the analysis of its code has
found. So its races are checked only then. If it never comes, the analysis decides.
"""

from collections import deque
from itertools import islice

from msgspec import Struct

from urtrace.kernels.probes import FaultKind
from urtrace.state.facts import Launched
from urtrace.state.kernel.facts import AtomicOnHost, KernelFault
from urtrace.state.kernel.probed import check_pieces, fault_in, touched_uses
from urtrace.state.kernel.races import DeferredRaces, Unordered
from urtrace.state.kernel.tally import LaunchTally
from urtrace.state.kernel.unwritten import UnwrittenMemory
from urtrace.state.memory.bounds import Bounds
from urtrace.state.memory.variables import Variables
from urtrace.state.model import Allocation, Command, GlobalVariable, MemoryUse, Object, Uses
from urtrace.state.order.hazards import Hazards
from urtrace.state.order.part import Part
from urtrace.state.order.summaries import Summary
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call
from urtrace.trace.records import Faulted, InstrumentedInGraph, Located, Touched

_MAX_DEFERRED = 64  # commands that a new one may race with. The analysis decides for the rest.


class _RunningLaunch(Struct, eq=False):
    command: Command
    launched: Launched
    uses: list[MemoryUse]  # replaced in place, since its deferred races share the list
    needs_bounds_check: bool  # its probes are to check its bounds, and have found no overrun yet
    races: list[DeferredRaces] = []


class RunningLaunches(Part):
    _probes_bounds: bool
    _bounds: Bounds
    _unwritten: UnwrittenMemory
    _hazards: Hazards
    _tally: LaunchTally
    _variables: Variables
    _running: dict[Command, _RunningLaunch] = {}
    # The same, by the thread and the time of their call. The runs of a recorded launch have the
    # call that recorded it, and end in the order in which they were enqueued.
    _by_call: dict[tuple[int, int], deque[_RunningLaunch]] = {}
    _located: dict[int, GlobalVariable] = {}  # by address

    def kernel_of(self, call: Call) -> Object | None:
        launch = self._oldest(call.thread, call.time)
        return launch.command.kernel if launch else None

    def begin(self, launched: Launched, command: Command) -> bool:
        """True if the probes will check its bounds."""
        launch = _RunningLaunch(command, launched, command.uses, self._probes_bounds)
        self._running[command] = launch
        self._by_call.setdefault(_key(command), deque()).append(launch)
        return self._probes_bounds

    def record(self, recorded: InstrumentedInGraph, call: Call) -> None:
        if launch := self._oldest(recorded.thread, recorded.entered):
            self._remove(launch).command.instrumented = launch.launched

    def replay(self, command: Command) -> None:
        if isinstance(command.instrumented, Launched):
            self.begin(command.instrumented, command)

    def abort(self, command: Command) -> None:
        if launch := self._running.get(command):
            self._remove(launch).uses.clear()
            self._check_races(launch)

    def locate(self, located: Located, call: Call) -> None:
        if launch := self._oldest(located.thread, located.entered):
            self.name_variable(located, launch.launched)

    def name_variable(self, located: Located, launched: Launched) -> None:
        if variable := self._variables.named(located.name, launched.kernel, launched.owner):
            self._located[located.start] = variable

    def defer_races(self, command: Command, unordered: int) -> int:
        """Returns those of the unordered commands that are to be checked now."""
        if not self._running:
            return unordered
        timeline, own = self._timeline, self._running.get(command)
        earlier, launches = [], [own] if own else []
        for other in islice(timeline.members(unordered), _MAX_DEFERRED):
            if type(other) is not Summary and ((launch := self._running.get(other)) or own):
                earlier.append(Unordered(other, other.uses, bool(timeline.native & other.bit)))
                launches += filter(None, [launch])
                unordered ^= other.bit
        if own and unordered:
            self._count_if_hidden(own)
        races = DeferredRaces(command, command.uses, earlier, len(launches))
        for launch in launches:
            launch.races.append(races)
        return unordered

    def fault(self, seen: Faulted, call: Call) -> None:
        if launch := self._oldest(seen.thread, seen.entered):
            launch.needs_bounds_check &= seen.kind is not FaultKind.OUTSIDE
            self._announce(self.fact_of(launch.command, launch.uses, seen))

    def fact_of(self, command: Command, uses: Uses, seen: Faulted) -> KernelFault:
        return fault_in(command, seen, uses, self._allocations, self._located)

    def finish(self, touched: Touched, call: Call) -> None:
        if not (launch := self._oldest(touched.thread, touched.entered)):
            return
        self._remove(launch)
        if touched.reason:
            self._tally.note_reason(launch.command, touched.reason)
        if not touched.is_whole:
            self._check_bounds(launch)
            if touched.regions:  # there were too many to report them all
                self._count_if_hidden(launch)
        seen = touched_uses(touched, launch.uses, self._allocations, self._located)
        if touched.is_whole and any(use.piece for use in launch.uses):
            self._check_pieces(launch, seen)
        launch.uses[:] = seen
        for use in seen:
            if use.writes:
                self._unwritten.note_write(use)
                self._note_atomics(launch.command, use)
        if launch.command.bit:
            self._conflicts.list_again(launch.command)
        self._check_races(launch)

    def has(self, thread: int, entered: int) -> bool:
        return (thread, entered) in self._by_call

    def leave_to_analysis(self, thread: int, entered: int) -> tuple[Launched, Command] | None:
        """For a launch that will not report the bytes that it has used."""
        if not (launch := self._oldest(thread, entered)):
            return None
        self._check_races(self._remove(launch))
        return launch.launched, launch.command

    def end(self) -> None:
        """The analysis decides for the launches that were still running when the records ended."""
        for launch in list(self._running.values()):
            if launch.command.number and not launch.command.holder().bit:  # it ended with no record
                self._unchecked[Unchecked.LAUNCHES_PARTLY_CHECKED] += 1
            self._check_bounds(self._remove(launch))
            self._check_races(launch)

    def _oldest(self, thread: int, entered: int) -> _RunningLaunch | None:
        launches = self._by_call.get((thread, entered))
        return launches[0] if launches else None

    def _remove(self, launch: _RunningLaunch) -> _RunningLaunch:
        del self._running[launch.command]
        (others := self._by_call[key := _key(launch.command)]).remove(launch)
        if not others:
            del self._by_call[key]
        return launch

    def _note_atomics(self, command: Command, use: MemoryUse) -> None:
        if isinstance(usm := use.space, Allocation) and usm.kind == "host":
            for each in use.footprints():
                if each.is_atomic and each.writes and each.is_certain:
                    self._announce(AtomicOnHost(command, usm, use.lines_of(each)))

    def _count_if_hidden(self, launch: _RunningLaunch) -> None:
        """The analysis decides its races, and cannot follow a pointer that the kernel loads."""
        if (code := launch.launched.code) and code.has_stray_pointers:
            self._unchecked[Unchecked.RACES_UNDECIDED] += 1

    def _check_bounds(self, launch: _RunningLaunch) -> None:
        if launch.needs_bounds_check:
            self._bounds.check(launch.launched, launch.command, launch.uses)

    def _check_pieces(self, launch: _RunningLaunch, seen: list[MemoryUse]) -> None:
        code = launch.launched.code
        if not code or code.has_stray_pointers or code.is_partly_read:  # it may use other pieces
            self._check_bounds(launch)
        elif launch.needs_bounds_check:
            for use in seen:
                check_pieces(launch.command, launch.uses, use, self._bounds)

    def _check_races(self, launch: _RunningLaunch) -> None:
        for races in launch.races:
            races.running -= 1
            if not races.running and races.check(self._hazards):
                self._unchecked[Unchecked.RACES_UNDECIDED] += 1


def _key(command: Command) -> tuple[int, int]:
    return command.call.thread, command.call.time
