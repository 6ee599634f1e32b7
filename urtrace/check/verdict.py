"""The verdict: every process's findings, folded into one list, and the exit status."""

from dataclasses import dataclass, field, replace

from msgspec import Struct

from urtrace.check.blame import attributed
from urtrace.check.coverage import KernelCoverage
from urtrace.check.frames import Frames, frames_that_name, lacks_names
from urtrace.check.suppression_index import SuppressionIndex
from urtrace.config.settings import Config
from urtrace.config.suppression import Suppression, describe, keys_without_symbols
from urtrace.finding import Finding, Severity
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.terminal.errors import ExitStatus

BY_TEST = Suppression(reason="The test expects or ignores this rule.")
BASELINE_REASON = "It was there when the baseline was written."
_RACE = "data-race"  # the probes show it which bytes a launch has used
_NEEDS_A_FLAG = {"redzone-overwritten"}
_NEVER_ACCEPTED = {"crash", "hang"}  # into a baseline, since they cut its run short
_ORDER = list(Severity)


def identity(finding: Finding) -> tuple[object, ...]:
    site = finding.site
    frames = site.frames, frames_that_name(site.package_stack) if finding.is_inner else ()
    return finding.rule, finding.severity, finding.subject, site.function, frames


class Folded(Struct):
    """Findings, with those of one rule at one line merged."""

    _groups: dict[object, tuple[Finding, Suppression | None]] = {}

    def add(self, finding: Finding, suppression: Suppression | None) -> None:
        key = identity(finding), suppression
        if key not in self._groups:
            self._groups[key] = finding.emptied(), suppression
        self._groups[key][0].absorb(finding)

    @property
    def findings(self) -> list[Finding]:
        shown = (finding for finding, suppression in self._groups.values() if not suppression)
        return sorted(shown, key=lambda each: (_ORDER.index(each.severity), -each.nanoseconds))

    @property
    def suppressed(self) -> list[tuple[Finding, Suppression]]:
        return [(finding, known) for finding, known in self._groups.values() if known]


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
    _folded: Folded = field(default_factory=Folded)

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
        self._folded.add(shown, suppression)
        return shown, suppression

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
        return self._folded.findings

    @property
    def suppressed(self) -> list[tuple[Finding, Suppression]]:
        return self._folded.suppressed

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
        return self.program_status or self.own_status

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
