"""The tally: how often each kernel was launched, and why any launch was not checked inside.

A launch counts once its call has succeeded, or if that call never returns. An empty range runs
nothing, and does not count.
"""

from collections import Counter, defaultdict
from functools import lru_cache
from typing import Any

from urtrace.kernels.reasons import Reason
from urtrace.state.model import Command, Object
from urtrace.state.objects.binary_caches import switches_in
from urtrace.state.objects.code import CodeFinder
from urtrace.state.order.scheduler import Replayed
from urtrace.state.order.timeline import Timeline
from urtrace.state.played import PlayedGpu
from urtrace.state.stacks import Stacks
from urtrace.state.unchecked import Unchecked

_MAX_KEPT = 256
_VAGUE = {Reason.NO_CODE, Reason.NOT_RECORDED}


class LaunchTally:
    def __init__(
        self,
        stacks: Stacks,
        timeline: Timeline,
        finder: CodeFinder,
        played: PlayedGpu,
        usual: Reason,
    ) -> None:
        """`usual` is NONE if the shim instruments kernels, or else says why it does not."""
        self._counts: dict[Reason, dict[bytes | None, int]] = defaultdict(lambda: defaultdict(int))
        self._usual_counts = self._counts[usual]
        self.cache_switches: set[str] = set()  # for the caches that unchecked binaries came from
        self._stacks, self._timeline, self._finder, self._usual = stacks, timeline, finder, usual
        self._played = played
        # By call. Each is kept until its launch is counted, or for good if the launch is recorded.
        self._reasons: dict[int, Reason] = {}
        self._why_no_code = lru_cache(_MAX_KEPT)(self._find_why_no_code)

    @property
    def launches(self) -> dict[tuple[bytes | None, Reason], int]:
        """By the kernel's name and the reason."""
        return {(name, why): n for why, each in self._counts.items() for name, n in each.items()}

    def count(self, launch: Command, reason: Reason) -> None:
        """Does nothing for a command that runs no kernel."""
        kernel, sizes = launch.kernel, launch.sizes
        if 0 in sizes:
            return
        if not sizes and (not kernel or kernel.handle[0].traits.allows_empty_launches):
            return
        if reason in _VAGUE:
            reason = self._refined(launch, reason)
        self._counts[reason][kernel.label if kernel else None] += 1

    def note_reason(self, launch: Command, reason: Reason) -> None:
        """The shim says this during the launch's call, if it runs the program's own kernel."""
        self._reasons[launch.call.number] = reason

    def commit(self, command: Command, event: Object | None) -> None:
        kernel, sizes = command.kernel, command.sizes
        if kernel and sizes and 0 not in sizes and not self._reasons:  # the fast path
            self._usual_counts[kernel.label] += 1
        elif kernel or sizes:
            self.count(command, self._reasons.pop(command.call.number, self._usual))
        elif type(command) is Replayed:
            for each in command.started:
                unchecked = self._reasons.get(each.call.number, self._usual or Reason.NOT_RECORDED)
                self.count(each, Reason.NONE if each.instrumented else unchecked)

    def abort(self, command: Command) -> None:
        self._reasons.pop(command.call.number, None)

    def end(self) -> None:
        """A kernel may crash or hang before its call has returned."""
        for command in self._timeline.members(self._timeline.pending):
            if command.call.is_open and (command.kernel or type(command) is Replayed):
                self.commit(command, None)

    # ---- Passes of a loop, as state/passes.py describes ----

    def steady(self) -> object:
        return len(self._reasons)

    def counts(self) -> Counter[Any]:
        return Counter(self.launches)

    def advance(self, counts: Counter[Any]) -> None:
        for (name, reason), count in counts.items():
            self._counts[reason][name] += count

    # ---- Reasons ----

    def _refined(self, launch: Command, reason: Reason) -> Reason:
        device = launch.queue and launch.queue.device
        is_gpu = device and "gpu" in device.answer("device type") and not self._played.gpu
        if reason is Reason.NOT_RECORDED and is_gpu:
            return Reason.NOT_CPU
        is_unread = reason is Reason.NO_CODE
        return self._why_no_code(launch.kernel) if is_unread and launch.kernel else reason

    def _find_why_no_code(self, kernel: Object) -> Reason:
        program, stack = kernel.program, kernel.created.stack
        forms = {each.form for each in program.modules} if program else set()
        if kernel.is_imported:
            return Reason.SHARED_WITH_NATIVE_CODE
        if "binary" in forms:
            if self._stacks.is_sycl(stack):
                return Reason.AHEAD_OF_TIME
            self.cache_switches.update(switches_in(self._stacks, stack))
            return Reason.ONLY_A_BINARY
        if "source" in forms:
            has_none = self._finder.why_unread(program) is Unchecked.KERNELS_WITHOUT_COMPILER
            return Reason.NO_COMPILER if has_none else Reason.NOT_COMPILED
        return Reason.UNSUPPORTED_CODE if forms else Reason.NO_CODE
