"""One process's state: the core, with the checks that this run needs plugged into it."""

from collections import Counter
from collections.abc import Callable, Container
from typing import Any

from urtrace.api.model import Api
from urtrace.kernels.reasons import Reason
from urtrace.state.core import Core
from urtrace.state.costs.costs import Costs
from urtrace.state.costs.kinds import Cost
from urtrace.state.facts import Announce
from urtrace.state.host.faults import ProtectionFaults
from urtrace.state.host.protected_ranges import ProtectedRanges
from urtrace.state.kernel.bounded_launches import MAX_RECENT, BoundedLaunches
from urtrace.state.kernel.running_launches import RunningLaunches
from urtrace.state.kernel.sampled_launches import SampledLaunches
from urtrace.state.kernel.tally import LaunchTally
from urtrace.state.kernel.unwritten import UnwrittenMemory
from urtrace.state.model import Object
from urtrace.state.samples import Samples
from urtrace.trace import records
from urtrace.trace.call import Call
from urtrace.trace.environment import DeepCheck
from urtrace.trace.records import Process


class State(Core):
    def __init__(
        self, api: Api, process: Process, announce: Announce, wanted: Container[type]
    ) -> None:
        super().__init__(api, process, announce, wanted)
        in_kernels = process.deep_checks & DeepCheck.IN_KERNELS
        on_host = process.deep_checks & DeepCheck.HOST
        self.tally = self._add_tally(process.deep_checks)
        self.samples = Samples()
        # It finds the kernel that a call is launching, if the shim may ask to have it instrumented.
        self.kernel_of: Callable[[Call], Object | None] = lambda call: None
        self.recent_launches = MAX_RECENT if in_kernels and process.is_sampled else 0  # remembered
        if process.deep_checks and not process.is_sampled:
            self.timeline.keep_superseded()
        if in_kernels:
            self._add_kernel_checks(in_kernels, process.is_sampled)
        self.protected_ranges = self._add_host_checks() if on_host else None
        self.costs = Costs(self) if any(each in wanted for each in Cost.__subclasses__()) else None

    # ---- Passes of a loop, as passes.py describes ----

    def steady(self) -> object:
        protected = self.protected_ranges and self.protected_ranges.commands.bit_count()
        return self.graphs.recorded, len(list(self.mappings.remaining())), protected

    def counts(self) -> Counter[Any]:
        return self.unchecked.copy()

    def advance(self, counts: Counter[Any]) -> None:
        self.unchecked.update(counts)

    # ---- The checks ----

    def _add_tally(self, checks: int) -> LaunchTally:
        why_not = Reason.TURNED_OFF if checks else Reason.NOT_DEEP
        usual = Reason.NONE if checks & DeepCheck.IN_KERNELS else why_not
        finder = self.launches.programs.finder
        tally = LaunchTally(self.stacks, self.timeline, finder, self.played, usual)
        self.subscribers.command_committed.append(tally.commit)
        self.subscribers.command_aborted.append(tally.abort)
        self.subscribers.records_ended.append(tally.end)
        return tally

    def _add_kernel_checks(self, checks: int, is_sampled: bool) -> None:
        unwritten, bounds = UnwrittenMemory(*self.shared), self.launches.bounds
        probes_bounds = bool(checks & DeepCheck.BOUNDS) and not is_sampled
        launches = RunningLaunches(
            *self.shared, probes_bounds, bounds, unwritten, self.hazards, self.tally, self.variables
        )
        self.changes[records.Touched] = launches.finish
        self.changes[records.Discarded] = unwritten.note_discard
        self.changes[records.Unwritten] = unwritten.check_download
        subscribers = self.subscribers
        subscribers.command_begun.append(unwritten.note_command)
        subscribers.command_aborted.append(launches.abort)
        subscribers.records_ended.append(launches.end)
        if checks & DeepCheck.RACES:
            subscribers.checking_races.append(launches.defer_races)
        add = self._sample_launches if is_sampled else self._probe_all_launches
        add(launches, BoundedLaunches(*self.shared, launches, bounds), checks)

    def _probe_all_launches(
        self, launches: RunningLaunches, bounded: BoundedLaunches, checks: int
    ) -> None:
        def fault(seen: records.Faulted, call: Call) -> None:
            (launches if launches.has(seen.thread, seen.entered) else bounded).fault(seen, call)

        self.kernel_of = launches.kernel_of
        self.changes[records.Faulted] = fault
        self.changes[records.BoundedOnGpu] = bounded.begin_on_gpu
        self.timeline.on_retire.append(bounded.retire)
        self.subscribers.records_ended.append(bounded.end)
        self.changes[records.Located] = launches.locate
        self.changes[records.InstrumentedInGraph] = launches.record
        self.launches.counts_unread_code = checks != DeepCheck.IN_KERNELS
        self.subscribers.launch_begun += launches.begin, self.declared_memory.note_launch
        self.subscribers.launch_replayed.append(launches.replay)

    def _sample_launches(
        self, launches: RunningLaunches, bounded: BoundedLaunches, checks: int
    ) -> None:
        parts = launches, bounded, self.declared_memory, self.tally, self.samples
        sampled = SampledLaunches(*self.shared, bool(checks & DeepCheck.RACES), *parts)
        self.kernel_of = sampled.kernel_of
        self.changes[records.Faulted] = sampled.fault
        self.changes[records.Located] = sampled.locate
        self.changes[records.LaunchProbed] = sampled.probe
        self.changes[records.LaunchBounded] = sampled.note_inline_bounds
        self.changes[records.LaunchUnchecked] = sampled.skip
        self.launches.bounds.counts_skipped = not checks & DeepCheck.BOUNDS
        self.subscribers.launch_begun.append(sampled.begin)

    def _add_host_checks(self) -> ProtectedRanges:
        ranges = ProtectedRanges(*self.shared, self.played, self.samples)
        self.changes[records.Synchronized] = ranges.protect
        self.changes[records.Trapped] = ProtectionFaults(*self.shared, ranges).check
        self.timeline.on_retire.append(ranges.retire)
        subscribers = self.subscribers
        subscribers.command_committed.append(ranges.commit)
        subscribers.host_memory_changed.append(ranges.unprotect)  # its address may be reused
        subscribers.allocation_freed.append(ranges.unprotect_allocation)
        subscribers.buffer_returned.append(ranges.return_buffer)
        subscribers.known_to_have_ended = lambda: ranges.commands
        return ranges
