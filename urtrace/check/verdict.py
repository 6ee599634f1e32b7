"""The verdict: every process's findings, folded into one list, and the exit status."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from urtrace.check.blame import attributed
from urtrace.check.coverage import KernelCoverage
from urtrace.check.folded import Folded
from urtrace.check.frames import Frames, frames_that_name, lacks_names
from urtrace.check.suppression_index import SuppressionIndex
from urtrace.config.catalogue import ADVICE
from urtrace.config.settings import Config
from urtrace.config.suppression import Suppression, describe, keys_without_symbols
from urtrace.finding import Finding, Severity
from urtrace.kernels.symbols import SourceString
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.terminal.errors import ExitStatus

BY_TEST = Suppression(reason="The test expects or ignores this rule.")
BASELINE_REASON = "It was there when the baseline was written."
_RACE = "data-race"  # the probes show it which bytes a launch has used
_NEEDS_A_FLAG = {"redzone-overwritten"}
_NEVER_ACCEPTED = {"crash", "hang"}  # into a baseline, since they cut its run short
# The fields of a verdict that each process adds to, and how.
_TOTALS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("calls", "processes", "gaps", "passed_over", "coverage"), operator.iadd),
    **dict.fromkeys(("unjudged_rules", "is_deep", "has_skipped_accesses"), operator.ior),
    **dict.fromkeys(("has_lost_a_process", "sycl_lacks_doubles", "sources"), operator.ior),
    "gpu": lambda own, other: own or other,
}


@dataclass
class Verdict:
    config: Config
    allow_empty: bool = False
    is_baseline: bool = False  # every finding gets a suppression, made for it if need be
    is_partial: bool = False  # it is of one rank, one process or some tests, out of a larger run
    unjudged_rules: set[str] = field(default_factory=set)  # not run for some process
    skipped_tests: set[str] = field(default_factory=set)  # the names of their functions
    is_deep: bool = False  # some process ran with checks of its loads and stores
    has_skipped_accesses: bool = False  # some process had fewer of those than the deep profile
    gpu: str | None = None  # the name of the one that was played
    sycl_lacks_doubles: bool = False  # on that GPU, so that it throws for a kernel with any
    calls: int = 0
    processes: int = 0
    gaps: list[str] = field(default_factory=list)  # why the trace is incomplete
    passed_over: Counts = field(default_factory=Counts)
    coverage: KernelCoverage = field(default_factory=KernelCoverage)
    why_empty: str | None = None  # why nothing was traced, if that is known
    command: tuple[str, ...] = ()  # the command that was run, which findings need not repeat
    program_status: int = 0
    signal: str | None = None  # the name of the one that ended the command
    death: str | None = None  # how the program ended, where its status could not be seen
    has_lost_a_process: bool = False  # one crashed, or skipped its exit handlers
    has_failed_a_test: bool = False  # of CTest, whose own failure then follows from a finding
    sources: set[SourceString] = field(default_factory=set)  # of all programs, for --save-kernels
    remarks: list[str] = field(default_factory=list)  # on the drivers that the command was given
    folded: Folded = field(default_factory=Folded)

    def __post_init__(self) -> None:
        self._index = SuppressionIndex(self.config.suppressions)
        self._running_rules = {rule.id for rule in self.config.rules()}
        self._unknown_keys: dict[tuple[str, str], set[str]] = {}  # by rule and call

    def add(self, finding: Finding) -> tuple[Finding, Suppression | None]:
        """Returns the finding as it is shown. Stacks that differ only inside the runtime merge."""
        finding, depth = self._weighed(finding), self.config.stack_depth
        shown = attributed(finding, self.config.own_packages)
        suppression = self._suppression_of(finding, _places_of(shown))
        for site in (shown.site, *shown.related):
            site.stack = site.stack[:depth]
        self.folded.add(shown, suppression)
        return shown, suppression

    @property
    def totals(self) -> dict[str, Any]:
        """What it has added up beside its findings, for `add_totals` in another process."""
        return {name: getattr(self, name) for name in _TOTALS}

    def add_totals(self, totals: Mapping[str, Any]) -> None:
        for name, value in totals.items():
            setattr(self, name, _TOTALS[name](getattr(self, name), value))

    def is_shown(self, finding: Finding) -> bool:
        """Whether the console shows it. A note must be asked for, or explain a failure."""
        config = self.config
        if finding.severity is not Severity.NOTE or config.notes or config.fails(Severity.NOTE):
            return True
        has_failed = self.failure or self.has_lost_a_process or config.fail
        return finding.family == ADVICE or bool(has_failed and finding.family != "leaks")

    def hides(self, finding: Finding) -> bool:
        places = _places_of(attributed(finding, self.config.own_packages))
        return any(self._index.find(finding, place) for place in places)

    def _may_need_deep(self, entry: Suppression, rules: set[str]) -> bool:
        """Whether the entry may be for a load or a store that only the deep profile checks."""
        if self.coverage.launches and entry.rule == _RACE:
            return True
        is_access = bool(entry.kernel) or (entry.call or "").startswith("host ")
        return is_access and any(self.config.known_rules[id].uses_probes for id in rules)

    def has_judged(self, entry: Suppression) -> bool:
        """Whether this run would have met the entry's finding, had it still been there."""
        if self.is_partial or self.all_gaps or self.program_status or not self.calls:
            return False
        rules = self.config.rules_named(entry.rule)
        if entry.rule == "*":  # it is for the rules that a project usually runs
            usual = (e for e in self.config.rules() if not (e.needs_deep or e.depends_on_gpu))
            rules = {each.id for each in usual} - _NEEDS_A_FLAG
        if not rules or not rules <= self._running_rules - self.unjudged_rules:
            return False
        if self.has_skipped_accesses and self._may_need_deep(entry, rules):
            return False
        if any(getattr(entry, key) for key in self._unknown_keys.get((entry.rule, entry.call), ())):
            return False
        # An entry may be for a skipped test, unless its stack names a test that ran.
        tests = {name for name in entry.stack if name.startswith("test")}
        return not self.skipped_tests or (bool(tests) and tests.isdisjoint(self.skipped_tests))

    @property
    def findings(self) -> list[Finding]:
        return self.folded.findings

    @property
    def suppressed(self) -> list[tuple[Finding, Suppression]]:
        return self.folded.suppressed

    @property
    def unused(self) -> list[tuple[Suppression, str]]:
        """The project's entries that matched nothing, each with its file and line."""
        return [
            (entry, place)
            for entry, place in self.config.suppressions.items()
            if place and entry not in self._index.places and self.has_judged(entry)
        ]

    @property
    def new_entries(self) -> dict[Suppression, int]:
        """For a baseline: each entry that was made, and how many places it covers."""
        known, used = self.config.suppressions, self._index.places
        return {entry: len(places) for entry, places in used.items() if entry not in known}

    @property
    def all_gaps(self) -> list[str]:
        """Why the run is incomplete: the trace's gaps, and too few kernels checked inside."""
        return [*self.gaps, *filter(None, [self.coverage.shortfall(self.config)])]

    @property
    def unchecked(self) -> Counts:
        counts = self.passed_over + Counts({Unchecked.GAPS: len(self.all_gaps)})
        return Counts({kind: counts[kind] for kind in Unchecked if counts[kind]})

    @property
    def is_empty(self) -> bool:
        return not self.calls and not (self.allow_empty or self.config.allow_empty)

    @property
    def failure(self) -> str | None:
        """How the program ended, if not well."""
        if self.signal:
            return f"the program died of {self.signal}"
        if self.program_status:
            return f"the command failed with status {self.program_status}"
        return self.death

    @property
    def status(self) -> int:
        is_caused = self.has_failed_a_test and not self.signal
        return self.own_status if is_caused else self.program_status or self.own_status

    @property
    def own_status(self) -> int:
        """What the status would be if the program itself had succeeded."""
        if any(self.config.fails(finding.severity) for finding in self.findings):
            return ExitStatus.FINDINGS
        return ExitStatus.INCOMPLETE if self.all_gaps or self.is_empty else ExitStatus.PASSED

    def _weighed(self, finding: Finding) -> Finding:
        """A leak with no names in its stack may be one of SYCL's known ones, so is only a note."""
        if not lacks_names(finding.site.stack):
            return finding
        shipped = (entry for entry, place in self.config.suppressions.items() if not place)
        if not any(entry.fits_call(finding) for entry in shipped if entry.call != "*"):
            return finding
        self.passed_over[Unchecked.LEAKS_WITHOUT_STACK] += finding.count
        help = "SYCL and dpctl leave such things behind, and only a resolved stack can tell."
        return replace(finding, severity=Severity.NOTE, help=help, python_help="")

    def _suppression_of(self, finding: Finding, places: list[Frames]) -> Suppression | None:
        if any(map(finding.is_of, finding.ignores)):
            return BY_TEST
        for place in places:
            if found := self._index.find(finding, place):
                self._index.use(found, finding, place)
                return found
        kind = finding.rule, finding.site.function
        self._unknown_keys.setdefault(kind, set()).update(keys_without_symbols(places[0]))
        if self.is_baseline and finding.rule not in _NEVER_ACCEPTED:
            found = describe(finding, places[0], BASELINE_REASON)
            self._index.use(found, finding, places[0])
        return found


def _places_of(shown: Finding) -> list[Frames]:
    """The stacks that a suppression may match. A baseline uses the first."""
    inner = frames_that_name(shown.site.package_stack) if shown.is_inner else ()
    return [*filter(None, [inner]), shown.site.stack]
