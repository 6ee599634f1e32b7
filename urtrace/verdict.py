"""The outcome of a run: every process's findings, folded into one list, and the exit status."""

from dataclasses import dataclass, field, replace

from urtrace.config import Config, Suppression
from urtrace.errors import ExitStatus
from urtrace.finding import Finding, Severity
from urtrace.symbols import own_frames

_ORDER = list(Severity)


@dataclass
class Verdict:
    config: Config
    allow_empty: bool = False
    calls: int = 0
    processes: int = 0
    gaps: list[str] = field(default_factory=list)  # why the trace is incomplete
    program_status: int = 0
    _groups: dict[tuple[object, ...], tuple[Finding, Suppression | None]] = field(
        default_factory=dict
    )

    def add(self, finding: Finding) -> None:
        """Stacks that differ only inside the runtime are one place to the reader."""
        suppression = next((s for s in self.config.suppressions if s.matches(finding)), None)
        site = replace(finding.site, stack=own_frames(finding.site.stack))
        related = [replace(each, stack=own_frames(each.stack)) for each in finding.related]
        key = (
            finding.rule,
            finding.severity,
            finding.subject,
            site.function,
            site.stack,
            suppression,
        )
        if key not in self._groups:
            once = [each for each in related if each.times is None]
            first = replace(finding, site=site, related=once, count=0, bytes=0)
            self._groups[key] = first, suppression
        self._groups[key][0].absorb(finding.count, finding.bytes, related)

    @property
    def findings(self) -> list[Finding]:
        shown = (finding for finding, suppression in self._groups.values() if not suppression)
        return sorted(shown, key=lambda finding: _ORDER.index(finding.severity))

    @property
    def suppressed(self) -> list[tuple[Finding, Suppression]]:
        return [(finding, known) for finding, known in self._groups.values() if known]

    @property
    def is_empty(self) -> bool:
        return not self.calls and not self.allow_empty

    @property
    def status(self) -> int:
        if self.program_status:
            return self.program_status
        if any(self.config.fails(finding.severity) for finding in self.findings):
            return ExitStatus.FINDINGS
        return ExitStatus.INCOMPLETE if self.gaps or self.is_empty else ExitStatus.PASSED
