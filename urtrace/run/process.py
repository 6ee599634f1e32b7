"""A process's check: takes its records to the checker, the viewer and the verdict."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from urtrace.api.model import Api
from urtrace.api.support import Offer
from urtrace.check import symbols
from urtrace.check.checker import Checker, Fault
from urtrace.check.loops.skipper import Skipper
from urtrace.check.verdict import Verdict
from urtrace.config.suppression import Suppression
from urtrace.finding import Finding, Severity
from urtrace.reports.places import Places
from urtrace.run.forcing import Forcing, Turns
from urtrace.run.kernel_builds import KernelBuilds
from urtrace.run.untraced import missed_devices
from urtrace.state.facts import Exited
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.terminal.text import say
from urtrace.trace.batch import Batch
from urtrace.trace.environment import DeepCheck
from urtrace.trace.location import Frame
from urtrace.trace.records import Overrun, Process

Symbols = Mapping[int, tuple[Frame, ...]]


class Viewer:
    """Something that follows the calls beside the rules, such as the call log."""

    def attach(self, checker: Checker, places: Places) -> None:
        """A process begins. Set its listener, or watch its effects."""

    def flush(self) -> None:
        """A batch of records is done."""

    def detach(self) -> None:
        """A process has ended. Those of a saved trace come one after another."""


@dataclass
class Session:
    verdict: Verdict
    viewer: Viewer | None = None
    trace: Path | None = None  # a folder that exists, in which to save the records
    has_reports: bool = False  # which list the kernels, even if no rule runs
    runners: set[int] = field(default_factory=set)  # the pids of test runners, which ask for calls
    on_finding: Callable[[Finding, Suppression | None], None] = lambda finding, suppression: None
    known_frames: symbols.KnownFrames = field(default_factory=dict)
    offers: list[Offer] = field(default_factory=list)  # of drivers, to the command
    libraries: set[bytes] = field(default_factory=set)  # that the ended processes had loaded
    interrupted: float = 0  # when a signal last came that was meant to end the run
    builds: KernelBuilds = field(default_factory=KernelBuilds)
    advance: Callable[[int], None] = lambda steps: None  # to show progress by

    def __post_init__(self) -> None:
        self.forcing = Forcing(self.verdict.config.fail)

    @property
    def wants_calls(self) -> bool:
        config = self.verdict.config
        counts_kernels = self.has_reports or config.require_checked
        return bool(
            config.run_rules or config.fail or self.viewer or self.runners or counts_kernels
        )

    def remarks_on_drivers(self) -> Iterator[str]:
        """Each offered driver that was loaded, and any that a failed command may have lacked."""
        loaded = {os.path.realpath(each) for each in self.libraries if os.path.isabs(each)}
        verdict = self.verdict
        for offer in self.offers:
            if offer.driver and os.path.realpath(bytes(offer.driver)) in loaded:
                yield f"the program was given the CPU driver {offer.driver}, as it had found none"
            elif offer.cure and not verdict.coverage.launches:
                yield from [offer.cure] * bool(verdict.failure or verdict.is_empty)

    def end_step(self) -> None:
        if self.viewer:
            self.viewer.flush()
        self.advance(1)

    def add(self, finding: Finding) -> Finding | None:
        """Add a finding to the verdict. Returns it as it is shown, or None if it is suppressed."""
        shown, suppression = self.verdict.add(finding)
        self.on_finding(shown, suppression)
        return None if suppression else shown


class ProcessCheck:
    def __init__(self, session: Session, api: Api, process: Process) -> None:
        self._session = session
        self._verdict = verdict = session.verdict
        self._frames: dict[int, tuple[Frame, ...]] = {}  # of the findings' stacks
        self.checker = Checker(api, process, verdict.config.rules())
        config = verdict.config  # under these, the program waits for a verdict on its calls
        self.checker.sees_each_call |= config.guard or config.break_on_error or bool(config.fail)
        self._api, self._skipper = api, Skipper(self.checker)
        self.has_stopped = False
        self.turns = Turns(session.forcing, self.checker)
        self.pid = process.pid
        self.has_failing_finding = False
        if verdict.config.save_kernels:
            self.checker.state.launches.programs.sources = verdict.sources
        verdict.processes += 1
        verdict.is_deep |= bool(process.deep_checks)
        verdict.has_skipped_accesses |= not _is_exhaustive(process)
        if session.viewer:
            stacks, own_packages = self.checker.state.stacks, verdict.config.own_packages
            session.viewer.attach(self.checker, Places(stacks, session.known_frames, own_packages))

    def feed(self, batch: Batch) -> None:
        """The checker may lag behind the records until `catch_up`."""
        self._attempt(self._skipper.feed, batch)
        self._session.end_step()

    def catch_up(self) -> None:
        self._attempt(self._skipper.catch_up)

    def note_gap(self, reason: str) -> None:
        rank = "" if self.checker.rank is None else f" (rank {self.checker.rank})"
        self._verdict.gaps.append(f"process {self.pid}{rank}: {reason}")

    def deliver(self) -> list[Finding]:
        """Hand the findings so far to the verdict, and return those that it shows."""
        checker, frames = self.checker, self._frames
        self._resolve(checker.problems.stacks())
        findings = checker.problems.findings(lambda stack: frames.get(stack, ()))
        shown = [*filter(None, map(self._session.add, findings))]
        self.has_failing_finding |= any(self._verdict.config.fails(e.severity) for e in shown)
        checker.problems.clear()
        while checker.broken_rules:
            self.note_gap(checker.broken_rules.pop(0))
        return shown

    def standing_faults(self, thread: int) -> list[Fault]:
        """The errors in the call that this thread is making."""
        call = self.checker.open_call(thread)
        return [*filter(self._stands, self.checker.faults.get(call, ()))] if call else []

    def standing_access(self, thread: int) -> bool:
        """Whether this thread's last access to protected memory is an error."""
        return any(map(self._stands, self.checker.access_faults.pop(thread, ())))

    def _stands(self, fault: Fault) -> bool:
        """Whether it is still an error, once the config's severities and suppressions apply."""
        self._resolve({fault.repeats.location.stack})
        finding = self.checker.problems.finding(fault.repeats, lambda n: self._frames.get(n, ()))
        is_standing = finding.severity is Severity.ERROR and not self._verdict.hides(finding)
        if is_standing and self._verdict.config.break_on_error:
            say(f"stopping at error[{finding.rule}]: {finding.message}")
        return is_standing

    def _resolve(self, stacks: set[int]) -> None:
        if wanted := stacks - self._frames.keys():
            known = self._session.known_frames
            self._frames |= symbols.resolve(wanted, self.checker.state.stacks, known)

    def end(self, exited: bool | None, saved: Symbols) -> Symbols:
        """Deliver the last findings, and return the stacks of them all."""
        self.catch_up()
        try:
            self.checker.end(None if self.has_stopped else exited)
        except Exception as error:  # the other processes still count
            self._stop(error)
        self._frames |= saved
        self.deliver()
        libraries = [each.path for each in self.checker.state.stacks.modules]
        for cause in missed_devices(self._api, libraries):
            self.note_gap(cause)
        self._verdict.calls += self.checker.calls
        self._session.libraries.update(libraries)
        if gpu := (state := self.checker.state).played.gpu:
            self._verdict.gpu = state.played.name
            self._verdict.sycl_lacks_doubles |= state.stacks.has_sycl and "fp64" not in gpu.features
        self._verdict.passed_over += self._passed_over(exited)
        self._verdict.coverage.add(self.checker.state.tally, self._verdict.config.run_rules)
        if self.checker.process.is_sampled:
            self._verdict.coverage.add_samples(state.samples)
        self._verdict.has_lost_a_process |= exited is False
        self._verdict.unjudged_rules |= self._unjudged_rules(bool(exited))
        if self._session.viewer:
            self._session.viewer.detach()
        self._session.end_step()
        return self._frames

    def _passed_over(self, exited: bool | None) -> Counts:
        checker = self.checker
        if not self._verdict.config.run_rules:
            return Counts({Unchecked.CALLS_ONLY_RECORDED: checker.calls})
        counts = checker.state.unchecked.copy()
        counts[Unchecked.PROCESSES_WITHOUT_LEAK_CHECK] += not exited or checker.process.forked
        counts[Unchecked.PROCESSES_ONLY_RECORDED] += checker.process.is_only_recorded
        if self._verdict.config.deep:
            counts[Unchecked.PROCESSES_NOT_DEEP] += (
                not checker.process.deep_checks or checker.process.is_sampled
            )
        return counts

    def _unjudged_rules(self, exited: bool) -> set[str]:
        """The rules that could not fire here, whose suppressions must not be called unused."""
        process, rules = self.checker.process, self._verdict.config.rules()
        # Format 1 does not say that a process was only recorded, but it then has no libraries.
        if process.is_only_recorded or (
            self.checker.calls and not self.checker.state.stacks.modules
        ):
            return {rule.id for rule in rules}
        unseen: set[type] = set() if exited and not process.forked else {Exited, Overrun}
        unseen |= set() if process.has_red_zones else {Overrun}
        unjudged = {rule.id for rule in rules if any(kind in unseen for kind, _ in rule.checks)}
        unjudged |= {rule.id for rule in rules if rule.depends_on_gpu}
        if _is_exhaustive(process):
            return unjudged
        return unjudged | {rule.id for rule in rules if rule.needs_deep}

    def _attempt(self, work: Callable[..., None], *given: object) -> None:
        try:
            if not self.has_stopped:
                work(*given)
        except Exception as error:  # the program must run on, whatever its records hold
            self._stop(error)

    def _stop(self, error: Exception) -> None:
        self.has_stopped = True
        self.note_gap(f"the check stopped at call {self.checker.calls}: {error!r}")


def _is_exhaustive(process: Process) -> bool:
    """Whether each of its loads and stores had every check."""
    return process.deep_checks == DeepCheck.IN_KERNELS | DeepCheck.HOST and not process.is_sampled
