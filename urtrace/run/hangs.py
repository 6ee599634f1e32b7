"""Hangs: finds the threads that have long been waiting, in a call or inside SYCL.

A thread outside any call is asked for its stack with a signal. Only one that cannot notice gets it:
it waits with no time limit, which the kernel resumes, or it has been running without a break.
"""

import ctypes
import signal
import time
from dataclasses import dataclass
from functools import cached_property

from urtrace.check.checker import Checker
from urtrace.run import procfs
from urtrace.state.stacks import SYCL, name_of
from urtrace.trace.records import Actor, Sampled, Stalled, Waiter

_LOOK_SECONDS = 0.4
_LOOKS_PER_SAMPLE = 3  # of a thread that keeps running
_LONG_SECONDS = 0.75  # for a wait to be worth explaining when the run is interrupted
_GRACE_SECONDS = 1  # for an interrupted process to end by itself
_LIBC = ctypes.CDLL(None)


@dataclass
class _Task:
    state: procfs.TaskState
    since: float
    looks: int = 0
    sample: Sampled | None = None
    is_asked: bool = False


class Hangs:
    def __init__(self, checker: Checker, hang_after: float, log_name: str) -> None:
        self._checker, self._hang_after = checker, hang_after
        self._pid, self._log_name = checker.process.pid, log_name
        self._looked, self._calls = time.monotonic(), 0
        self._tasks: dict[int, _Task] = {}
        self._told: set[tuple[int, float]] = set()  # each wait, by its thread and its start

    def look(self, interrupted: float) -> Stalled | None:
        """Call it often. It gives each wait once: when that has passed `hang_after`, or has gone
        on despite the last interruption."""
        now, checker = time.monotonic(), self._checker
        if now - self._looked < _LOOK_SECONDS:
            return None
        is_quiet, self._looked, self._calls = checker.calls == self._calls, now, checker.calls
        if (is_quiet or self._hang_after) and checker.state.stacks.has_sycl and self._is_at_hand:
            self._look_at_tasks(now)
        else:
            self._tasks.clear()
        is_deaf = interrupted and now - interrupted > _GRACE_SECONDS
        if is_deaf and (stalled := self._stalled(now - interrupted + _LONG_SECONDS, True)):
            return stalled
        return self._stalled(self._hang_after, False) if self._hang_after else None

    def at_end(self, interrupted: float, has_died: bool) -> Stalled | None:
        """A process whose first thread was waiting has hardly left of its own accord."""
        checker = self._checker
        samples = (task.sample for task in self._tasks.values() if task.sample)
        waiting = {each.thread for each in samples if each.actor is Actor.RUNTIME}
        is_killed = has_died and 1 in waiting | {call.thread for call in checker.open_calls()}
        if (interrupted or is_killed) and not checker.state.crashes.is_dying:
            return self._stalled(_LONG_SECONDS, True)
        return None

    @cached_property
    def _is_at_hand(self) -> bool:
        return procfs.has_mapped(self._pid, self._log_name)

    def _look_at_tasks(self, now: float) -> None:
        self._take_samples()
        before, self._tasks = self._tasks, {}
        for number, state in procfs.steady_tasks(self._pid):
            task = before.get(number)
            if not task or task.state != state:
                self._tasks[number] = _Task(state, now)
                continue
            self._tasks[number] = task
            if task.is_asked and state.is_running:  # and it was in no code that waits
                task.sample, task.since = None, now
            is_due = not task.looks or (state.is_running and not task.looks % _LOOKS_PER_SAMPLE)
            task.looks, task.is_asked = task.looks + 1, is_due
            if is_due:
                _LIBC.tgkill(self._pid, number, signal.SIGURG)

    def _take_samples(self) -> None:
        while self._checker.samples:
            number, sample = self._checker.samples.popitem()
            if task := self._tasks.get(number):
                if task.sample and task.sample.calls != sample.calls:
                    task.since = self._looked
                task.sample, task.is_asked = sample, False

    def _stalled(self, seconds: float, is_interrupted: bool) -> Stalled | None:
        self._take_samples()
        now, calls = time.monotonic(), self._checker.open_calls()
        waits = [(each.thread, each.stack, each.time / 1e9, True) for each in calls]
        in_calls = {call.thread for call in calls}
        for task in self._tasks.values():
            if (sample := task.sample) and sample.thread not in in_calls:
                is_in_sycl = sample.actor is Actor.RUNTIME
                if is_in_sycl or (not task.state.is_running and self._is_concerned(sample)):
                    waits.append((sample.thread, sample.stack, task.since, is_in_sycl))
        stalled = Stalled([], [], is_interrupted)
        for thread, stack, since, is_in_runtime in waits:
            waiter = Waiter(thread, stack, now - since)
            if not self._checker.state.stacks.has_own_frames(stack):
                pass
            elif not is_in_runtime:
                stalled.others.append(waiter)
            elif waiter.seconds >= seconds and (thread, since) not in self._told:
                self._told.add((thread, since))
                stalled.waiters.append(waiter)
        return stalled if stalled.waiters else None

    def _is_concerned(self, sample: Sampled) -> bool:
        """Whether the thread uses the runtime, or runs a host task."""
        names = map(name_of, self._checker.state.stacks.modules_of(sample.stack))
        is_host = sample.actor is not Actor.DEVICE
        return is_host and (bool(sample.calls) or any(name.startswith(SYCL) for name in names))
