"""Hangs: finds the threads that have long been waiting, in a call or inside SYCL.

A thread outside any call is asked for its stack with a signal, and any signal can cut a system call
short. So that happens only under `hang_after`, or just after the run was told to end.
"""

import ctypes
import platform
import struct
import time
from dataclasses import dataclass
from functools import cached_property

from urtrace.check.checker import Checker
from urtrace.run import procfs
from urtrace.state.libraries import Library, library_of, name_of
from urtrace.trace.protocol import SAMPLING_MARK, SAMPLING_SIGNAL
from urtrace.trace.records import Actor, Sampled, Stalled, Waiter

_LOOK_SECONDS = 0.4
_LOOKS_PER_SAMPLE = 3  # of a thread that keeps running
_LONG_SECONDS = 0.75  # for a wait to be worth explaining when the run is interrupted
_GRACE_SECONDS = 1  # for an interrupted process to end by itself
_SAMPLING_SECONDS = 3  # after an interruption, which the program may well outlive
# The signal of the shim's sampling.c. It poses as a timer's signal, which exec would discard.
_FROM_A_TIMER = -2
_SIGNAL_INFO = struct.pack("iii12xi100x", SAMPLING_SIGNAL, 0, _FROM_A_TIMER, SAMPLING_MARK)
_QUEUE_SIGNAL = {"x86_64": 297}.get(platform.machine(), 240)  # rt_tgsigqueueinfo


@dataclass
class _Task:
    state: procfs.TaskState
    since: float
    looks: int = 0  # at which it might have been signalled
    sample: Sampled | None = None
    is_asked: bool = False


class Hangs:
    def __init__(self, checker: Checker, hang_after: float, log_name: str) -> None:
        self._checker, self._hang_after = checker, hang_after
        self._pid, self._log_name = checker.process.pid, log_name
        self._looked, self._calls = time.monotonic(), 0
        self._tasks: dict[int, _Task] = {}
        self._told: set[tuple[int, float]] = set()  # each wait, by its thread and its start

    def look(self, interrupted: float, calls: int) -> Stalled | None:
        """Call it often. It returns each wait once: when the wait has lasted `hang_after` seconds,
        or has outlasted the signal that came at the time `interrupted`. The process has begun so
        many `calls`."""
        now, checker = time.monotonic(), self._checker
        if now - self._looked < _LOOK_SECONDS and interrupted < self._looked:
            return None
        is_quiet, self._looked, self._calls = calls == self._calls, now, calls
        if (is_quiet or self._hang_after) and checker.state.stacks.has_sycl and self._is_pid_valid:
            self._look_at_tasks(
                now, bool(self._hang_after) or now - interrupted < _SAMPLING_SECONDS
            )
        else:
            self._tasks.clear()
        has_survived = interrupted and now - interrupted > _GRACE_SECONDS
        if has_survived and (stalled := self._stalled(now - interrupted + _LONG_SECONDS, True)):
            return stalled
        return self._stalled(self._hang_after, False) if self._hang_after else None

    def suspects_a_call(self, interrupted: float) -> bool:
        """Whether a call seems to have lasted so long that `look` may soon report it."""
        if not (self._hang_after or interrupted):
            return False
        since = time.monotonic() - min(self._hang_after or _LONG_SECONDS, _LONG_SECONDS) / 2
        return any(call.time / 1e9 < since for call in self._checker.open_calls())

    def lacks_samples(self) -> bool:
        """Whether a thread that has long been waiting has yet to send its stack. Thread-safe."""
        now, answered = time.monotonic(), self._checker.samples
        return any(
            now - task.since >= _LONG_SECONDS and not task.sample and number not in answered
            for number, task in list(self._tasks.items())
        )

    def at_end(self, interrupted: float, has_died: bool) -> Stalled | None:
        """The waits of a process that was interrupted, or died while its first thread waited."""
        checker = self._checker
        self._take_samples()
        samples = (task.sample for task in self._tasks.values() if task.sample)
        waiting = {each.thread for each in samples if each.actor is Actor.RUNTIME}
        is_killed = has_died and 1 in waiting | {call.thread for call in checker.open_calls()}
        if (interrupted or is_killed) and not checker.state.crashes.is_dying:
            return self._stalled(_LONG_SECONDS, True)
        return None

    @cached_property
    def _is_pid_valid(self) -> bool:
        return procfs.has_mapped(self._pid, self._log_name)

    def _look_at_tasks(self, now: float, may_signal: bool) -> None:
        self._take_samples()
        before, self._tasks = self._tasks, {}
        for number, state in procfs.steady_tasks(self._pid):
            task = before.get(number)
            if not task or task.state != state:
                self._tasks[number] = _Task(state, now)
                continue
            self._tasks[number] = task
            if not may_signal:
                continue
            if task.is_asked and state.is_running:  # it sent no sample, so it is not waiting
                task.sample, task.since = None, now
            is_due = not task.looks or (state.is_running and not task.looks % _LOOKS_PER_SAMPLE)
            task.looks, task.is_asked = task.looks + 1, is_due
            if is_due and procfs.catches(self._pid, SAMPLING_SIGNAL):
                ctypes.CDLL(None).syscall(
                    _QUEUE_SIGNAL, self._pid, number, SAMPLING_SIGNAL, _SIGNAL_INFO
                )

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
        return is_host and (
            bool(sample.calls) or any(library_of(name) is Library.SYCL for name in names)
        )
