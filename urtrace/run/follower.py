"""The follower: checks each log in a spool, and saves it if a trace is wanted."""

import contextlib
import itertools
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from urtrace.reports.finding_lines import finding_lines
from urtrace.run import ranks
from urtrace.run.ctest import name_of_test
from urtrace.run.hangs import Hangs
from urtrace.run.origins import Origins
from urtrace.run.playing import play, played_record
from urtrace.run.process import ProcessCheck, Session
from urtrace.run.procfs import start_time_of
from urtrace.run.program_calls import ProgramCalls
from urtrace.run.replay import LOST_RECORDS, first_process
from urtrace.run.replies import REPLIERS
from urtrace.run.source_builds import SourceBuilds
from urtrace.run.spool import Spool, idle
from urtrace.run.untraced import UntracedSearch
from urtrace.run.watchdog import Watchdog
from urtrace.shim.cache import model_in
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.terminal.credentials import redacted
from urtrace.terminal.errors import ExitStatus
from urtrace.terminal.screen import Terminal
from urtrace.terminal.text import say
from urtrace.trace import records, saved
from urtrace.trace.batch import Batch
from urtrace.trace.live import LiveLog
from urtrace.trace.protocol import Topic

if TYPE_CHECKING:
    from urtrace.run.kernel_replies import KernelReplies

_HEAD_RECORDS = 2  # the process, and its test
_SAMPLING_SECONDS = 0.5
_CLOSE_SECONDS, _TURN_SECONDS = 0.000_15, 0.002
_QUIET_SECONDS, _QUIET_CALLS = 0.1, 100
_SPARE_DESCRIPTORS = 64  # for the symbolizers and the reports


class FollowedProcess:
    def __init__(self, log: LiveLog, session: Session, run: str = "") -> None:
        """Takes the records that come before any call. The others wait for `drain`."""
        self.log = log
        self._busy_at = time.monotonic(), 0  # with its count of calls then
        self._answered, self._last_answer = 0, 0.0  # how many requests, and when the last was
        head, self._unread = log.read().split(_HEAD_RECORDS)
        process, test = first_process(head), head.split(1)[1]
        ctest = process.ctest  # its command is only to look the test up by, and is not saved
        command = redacted(process.command, process.folder)
        started = start_time_of(process.pid)
        process = msgspec.structs.replace(process, command=command, ctest=None, started=started)
        api = model_in(Path(os.fsdecode(process.model)).parent)
        self.check = ProcessCheck(session, api, process)
        self.is_of_ctest = bool(ctest)  # it may wait at its exit, for a status that fails its test
        self.runner: int | None = None  # of the test that started it
        self._session, self._is_decoded = session, session.wants_calls
        self.hangs = Hangs(self.check.checker, session.verdict.config.hang_after, log.name)
        self._builds = SourceBuilds(are_saved=bool(session.trace))
        programs = self.check.checker.state.launches.programs
        self._origins = Origins(process, programs, are_saved=bool(session.trace))
        self._kernels: KernelReplies | None = None  # once one has been asked for
        self._program_calls = None if self._is_decoded else ProgramCalls(api)
        self.writer: saved.TraceWriter | None = None
        if trace := session.trace:
            with self._saving():
                prefix = ranks.trace_prefix(process.rank)
                self.writer = saved.TraceWriter(trace, process.pid, api, prefix, run)
        self.add(process)
        self._take(test)
        match test.decode():
            case [records.Test(name=b"", ignores=ignores)] if ctest:
                if name := name_of_test(ctest):
                    self.add(records.Test(os.fsencode(name), ignores))
        if session.verdict.config.gpu:  # a forked child plays it without asking
            self.add(played_record(session.verdict.config))

    def drain(self) -> int:
        """How many bytes were new."""
        unread, self._unread, size = self._unread, Batch(0, b""), 0
        # Records that are saved and not checked are read in one batch, which takes less CPU time.
        new = self.log.batches() if self._is_decoded else [self.log.read()]
        for batch in itertools.chain([unread], new):
            if batch.length:
                self._take(batch)
                size += len(batch.data)
        if self._is_quiet() or self._answered < self.log.requests:
            self.check.catch_up()
        self._answer()
        return size

    def serve(self) -> int:
        """Drain the log. While requests follow each other closely, as under --guard, stay with it
        for a turn, since a sleep between two would take longer than their answers."""
        answered, size = self._answered, self.drain()
        if answered == self._answered:
            return size
        began = now = time.monotonic()
        is_busy, self._last_answer = now - self._last_answer < _CLOSE_SECONDS, now
        while is_busy and now - began < _TURN_SECONDS and now - self._last_answer < _CLOSE_SECONDS:
            if self._answered < self.log.requests:
                size += self.drain()
                self._last_answer = time.monotonic()
            os.sched_yield()
            now = time.monotonic()
        return size

    def look_for_hangs(self) -> None:
        """They are shown at once, since the process may never end."""
        if self.hangs.suspects_a_call(self._session.interrupted):
            self.check.catch_up()  # the call may have returned
        if stalled := self.hangs.look(self._session.interrupted, self.log.calls):
            self.add(stalled)
            verdict, terminal = self._session.verdict, Terminal(sys.stderr)
            for finding in (each for each in self.check.deliver() if each.rule == "hang"):
                for line in (*finding_lines(finding, verdict, terminal.paint), ""):
                    terminal.add(line)
            terminal.flush()

    def end(self, is_spared: bool = False) -> None:
        """A spared process, such as a test runner, may still run, and is not checked for leaks."""
        is_cut, exited = self.log.is_running, self.log.exited
        lost = self.log.lost_records or (is_cut and not is_spared)
        self.drain()
        self.check.catch_up()
        if not exited and (stalled := self.hangs.at_end(self._session.interrupted, not is_cut)):
            self.add(stalled)
        if lost:
            self.check.note_gap(LOST_RECORDS if self.log.lost_records else "it was still running")
        is_judged = not (lost or is_cut or (exited and is_spared))
        symbols = self.check.end(exited if is_judged else None, {})
        if writer := self.writer:
            with self._saving():
                writer.flush()
                for stack, frames in symbols.items():
                    writer.write(saved.Symbols(stack, frames))
                writer.write(saved.End(exited and not is_spared, lost, is_spared))

    def add(self, record: records.Record) -> None:
        """Add a record, as if the process had logged it."""
        self._take(Batch(1, msgspec.msgpack.encode(record)))
        self.check.catch_up()

    def _is_quiet(self) -> bool:
        """Whether the process has lately made so few calls that none need be held back."""
        now, calls = time.monotonic(), self.log.calls
        if calls - self._busy_at[1] > _QUIET_CALLS:
            self._busy_at = now, calls
        return now - self._busy_at[0] > _QUIET_SECONDS

    def _take(self, batch: Batch) -> None:
        if self.writer:
            with self._saving():
                self.writer.add(batch)
        if self._program_calls:
            logged = self.log.program_calls + self.log.requests
            self.check.feed(self._program_calls.among(batch, logged))
            self.check.checker.calls = self.log.calls
        else:
            self.check.feed(batch)

    def _answer(self) -> None:
        """Reply to the shim's requests, and wake the threads that wait for the replies."""
        checker = self.check.checker
        if self.check.has_stopped:
            self.log.lose_reply()
        while checker.requests:
            request = checker.requests.pop()
            self._answered += 1
            if request.topic == Topic.SOURCE:
                payload = self._builds.reply(request)
            elif request.topic == Topic.BINARY:
                payload = self._origins.reply(request)
            elif request.topic == Topic.KERNEL:
                payload = self._kernel_replies().reply(request)
            elif request.topic in (Topic.PTX, Topic.PTX_WITH_LINES):
                payload = self._kernel_replies().ptx.reply(request)
            elif request.topic == Topic.PLAY:
                payload, played = play(self._session.verdict.config, request)
                self.add(played)
            else:
                payload = REPLIERS[request.topic](self.check, request)
            if payload:
                try:
                    self.log.reply(request, payload)
                except OSError:
                    checker.state.unchecked[Unchecked.REPLIES_LOST] += 1
                    self.log.lose_reply()
        self.log.release_waiters()
        if self._kernels:
            self._kernels.prepare_next()
        for record in self._builds.take_records():
            self.add(record)
        for origin in self._origins.take_records():
            self.add(origin)

    def _kernel_replies(self) -> "KernelReplies":
        from urtrace.run.kernel_replies import KernelReplies  # the rewriter is slow to import

        self._kernels = self._kernels or KernelReplies(self.check.checker, self._session.builds)
        return self._kernels

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.writer = None
            self.check.note_gap(f"its trace could not be saved: {error.strerror}")


class Follower:
    def __init__(self, spool: Spool, session: Session, search: UntracedSearch) -> None:
        self.spool = spool
        self.session = session
        self.search = search
        search.helpers, spool.on_beat = session.builds.pids, Watchdog().tick
        self.processes: list[FollowedProcess] = []
        self.spared: set[int] = set()  # test runners, which outlive this checker
        self.fails_tests = False  # of CTest, by their exit statuses
        self.on_start: Callable[[FollowedProcess], None] = lambda process: None
        # The gaps and the unchecked work that belong to the whole run, and not to one process.
        self.gaps: list[str] = []
        self.unchecked = Counts()
        self._run = os.urandom(8).hex()
        self._writers: list[saved.TraceWriter] = []
        self._count = self._dismissed = 0

    def step(self) -> int:
        """Check all that has been logged so far, and say how many bytes that was."""
        for path in self.spool.new_logs():
            self._begin(LiveLog(path))
        return sum(map(self._follow, list(self.processes)))

    def catch_up(self) -> None:
        """Take a step, and leave no record held back."""
        self.step()
        for process in self.processes:
            process.check.catch_up()

    def interrupt(self) -> None:
        """A signal is about to end the command, so its waiting threads first say where they are.
        Call this on another thread than the one that checks."""
        self.session.interrupted = began = time.monotonic()
        while time.monotonic() - began < _SAMPLING_SECONDS and any(
            process.hangs.lacks_samples() for process in list(self.processes)
        ):
            idle()

    def finish(self) -> None:
        """Whatever still runs goes on unchecked."""
        self.search.stop()
        self.step()
        for process in list(self.processes):
            self._end(process)
        self.session.builds.stop()
        self.gaps += self._shortfalls()
        verdict = self.session.verdict
        verdict.gaps += self.gaps
        verdict.passed_over += self.unchecked
        verdict.remarks += self.session.remarks_on_drivers()
        if self.session.trace:
            self._close_trace(self.session.trace)

    def _begin(self, log: LiveLog) -> None:
        """Follow a new log. The command has started, so it does not inherit the raised limit."""
        _, limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        if log.descriptor >= max(limit - _SPARE_DESCRIPTORS, limit // 2) and log.is_alive:
            self._dismissed += 1
            log.dismiss()
            log.close()
            return
        process = FollowedProcess(log, self.session, self._run)
        self._count += 1
        self.processes.append(process)
        self.search.followed[process.check.pid] = True
        self.on_start(process)
        self._follow(process)

    def _follow(self, process: FollowedProcess) -> int:
        taken = process.serve()
        if process.log.is_running if process.is_of_ctest else process.log.is_alive:
            process.look_for_hangs()
        else:
            self._end(process)
        return taken

    def _end(self, process: FollowedProcess) -> None:
        process.end(is_spared=process.check.pid in self.spared)
        if process.is_of_ctest:
            fails = process.check.has_failing_finding
            process.log.answer(ExitStatus.FINDINGS if fails else ExitStatus.PASSED)
            self.session.verdict.has_failed_a_test |= fails and self.fails_tests
        process.log.close()
        self.processes.remove(process)
        self.search.followed[process.check.pid] = False
        self._writers += filter(None, [process.writer])

    def _shortfalls(self) -> Iterator[str]:
        for pid in self.spool.unopened_logs():
            yield f"process {pid}: it could not open its log"
        if self.spool.was_refused:
            yield "the shim refused to run a process, and printed why"
        for number, (program, cause) in self.search.found().items():
            yield f"process {number} ({program}): {cause}"
        forcing = self.session.forcing
        for reason in forcing.unmet(forcing.of_run):
            if self.session.verdict.is_partial:  # another part may have such calls
                say(f"--fail {reason}")
            else:
                yield f"--fail {reason}"
        if self._dismissed:
            yield (
                f"there were too few file descriptors to follow {self._dismissed:,} of the "
                "processes. Raise `ulimit -n`"
            )

    def _close_trace(self, folder: Path) -> None:
        """Each file is told how many there are, so that the loss of any one can be noticed."""
        verdict, size = self.session.verdict, 0
        if ranks.is_one_of_many():
            present = set(map(ranks.rank_of, saved.trace_files(folder))) - {None}
            size = ranks.job_size() or len(present)
        unchecked = {kind.value: count for kind, count in self.unchecked.items()}
        # One rank's run is partial, but the trace that all ranks write together is not.
        is_partial = (verdict.is_partial and not size) or bool(verdict.program_status)
        ending = verdict.signal, size, is_partial, verdict.skipped_tests, verdict.command
        run = saved.Run(self._count, self.gaps, unchecked, *ending)
        try:
            for writer in self._writers:
                writer.write(run)
        except OSError as error:
            verdict.gaps.append(f"the trace could not be closed: {error.strerror}")
