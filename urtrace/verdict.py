"""The outcome of a run: every process's findings, folded into one list, and the exit status."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from urtrace.config import Config
from urtrace.errors import ExitStatus
from urtrace.finding import Finding, Severity
from urtrace.suppression import NAMED_FRAMES, Suppression, describe, functions_of
from urtrace.symbols import own_frames
from urtrace.trace.saved import Frame
from urtrace.unchecked import Counts

BY_TEST = Suppression(reason="The test expects or ignores this rule.")
BASELINE_REASON = "It was there when the baseline was written."
_ORDER = list(Severity)


def identity(finding: Finding) -> tuple[object, ...]:
    site = finding.site
    return finding.rule, finding.severity, finding.subject, site.function, site.stack


class Folded:
    """Findings, of which those from one place are one."""

    def __init__(self) -> None:
        self._groups: dict[tuple[object, ...], tuple[Finding, Suppression | None]] = {}

    def add(self, finding: Finding, suppression: Suppression | None) -> None:
        key = identity(finding), suppression
        if key not in self._groups:
            self._groups[key] = finding.emptied(), suppression
        self._groups[key][0].absorb(finding)

    @property
    def findings(self) -> list[Finding]:
        shown = (finding for finding, suppression in self._groups.values() if not suppression)
        return sorted(shown, key=lambda finding: _ORDER.index(finding.severity))

    @property
    def suppressed(self) -> list[tuple[Finding, Suppression]]:
        return [(finding, known) for finding, known in self._groups.values() if known]


@dataclass
class Verdict:
    config: Config
    allow_empty: bool = False
    is_baseline: bool = False  # every finding gets a suppression, made for it if need be
    is_partial: bool = False  # it is of one rank or one process, out of a larger run
    calls: int = 0
    processes: int = 0
    gaps: list[str] = field(default_factory=list)  # why the trace is incomplete
    unchecked: Counts = field(default_factory=Counts)
    program_status: int = 0
    _folded: Folded = field(default_factory=Folded)
    _places: defaultdict[Suppression, set[object]] = field(default_factory=lambda: defaultdict(set))

    def __post_init__(self) -> None:
        # By innermost function, since a baseline may have thousands.
        self._entries: defaultdict[tuple[str, ...], list[Suppression]] = defaultdict(list)
        for entry in self.config.suppressions:
            self._entries[entry.stack[:1]].append(entry)

    def add(self, finding: Finding) -> tuple[Finding, Suppression | None]:
        """Returns it as it is shown: stacks that differ only inside the runtime are one place."""
        own, depth = own_frames(finding.site.stack), self.config.stack_depth
        suppression = self._suppression_of(finding, own)
        related = [replace(each, stack=own_frames(each.stack)[:depth]) for each in finding.related]
        shown = replace(finding, site=replace(finding.site, stack=own[:depth]), related=related)
        self._folded.add(shown, suppression)
        return shown, suppression

    def hides(self, finding: Finding) -> bool:
        own = own_frames(finding.site.stack)
        return any(entry.matches(finding, own) for entry in self.config.suppressions)

    @property
    def findings(self) -> list[Finding]:
        return self._folded.findings

    @property
    def suppressed(self) -> list[tuple[Finding, Suppression]]:
        return self._folded.suppressed

    @property
    def unused(self) -> list[tuple[Suppression, str]]:
        """The project's entries that matched nothing, each with its file and line."""
        if self.is_partial or not self.calls or not self.config.run_rules:
            return []
        entries = self.config.suppressions.items()
        return [(entry, place) for entry, place in entries if place and entry not in self._places]

    @property
    def new_entries(self) -> dict[Suppression, int]:
        """For a baseline: each entry that was made, and how many places it covers."""
        known = self.config.suppressions
        return {entry: len(places) for entry, places in self._places.items() if entry not in known}

    @property
    def is_empty(self) -> bool:
        return not self.calls and not (self.allow_empty or self.config.allow_empty)

    @property
    def status(self) -> int:
        if self.program_status:
            return self.program_status
        if any(self.config.fails(finding.severity) for finding in self.findings):
            return ExitStatus.FINDINGS
        return ExitStatus.INCOMPLETE if self.gaps or self.is_empty else ExitStatus.PASSED

    def _suppression_of(self, finding: Finding, own: tuple[Frame, ...]) -> Suppression | None:
        if any(map(finding.is_of, finding.ignores)):
            return BY_TEST
        place = tuple((frame.file, frame.line) for frame in own[:NAMED_FRAMES])
        likely = [*self._entries[()], *self._entries[functions_of(own[:1])]]
        matching = (entry for entry in likely if entry.matches(finding, own))
        found = next((entry for entry in matching if self._has_room(entry, place)), None)
        if not found and self.is_baseline:
            found = describe(finding, own, BASELINE_REASON)
        if found:
            self._places[found].add(place)
        return found

    def _has_room(self, entry: Suppression, place: object) -> bool:
        places = self._places.get(entry, ())
        return entry.max_places is None or place in places or len(places) < entry.max_places
