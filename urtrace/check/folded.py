"""Folded findings: repeats are merged, each race is listed once, and causes come first."""

from dataclasses import replace

from msgspec import Struct

from urtrace.check.frames import frames_that_name
from urtrace.config.suppression import Suppression
from urtrace.finding import Finding, Severity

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

    def merge(self, other: "Folded") -> None:
        for finding, suppression in other._groups.values():
            self.add(finding, suppression)

    @property
    def findings(self) -> list[Finding]:
        """The gravest first. Those of one launch stand together, with its causes ahead."""
        shown = [finding for finding, suppression in self._groups.values() if not suppression]
        firsts: dict[object, int] = {}

        def rank(at: int) -> tuple[int, ...]:
            each = shown[at]
            first = firsts.setdefault(_launch_of(each) if each.site.kernel else at, at)
            return _ORDER.index(each.severity), -each.nanoseconds, first, each.causality

        return _with_each_race_once([shown[at] for at in sorted(range(len(shown)), key=rank)])

    @property
    def suppressed(self) -> list[tuple[Finding, Suppression]]:
        return [(finding, known) for finding, known in self._groups.values() if known]


def _launch_of(finding: Finding) -> object:
    return finding.site.kernel, finding.site.function, finding.site.stack


def _with_each_race_once(findings: list[Finding]) -> list[Finding]:
    """Suppressions see a race once for each argument, and a reader needs only the first of them."""
    races: dict[object, Finding] = {}
    for finding in findings:
        if first := races.get(key := _race_of(finding)):
            finding = replace(
                first,
                other_arguments=first.other_arguments + 1,
                tests=first.tests | finding.tests,
                ranks=first.ranks | finding.ranks,
            )
        races[key] = finding
    return list(races.values())


def _race_of(finding: Finding) -> object:
    """What two findings share if one fix mends both. With no lines, that cannot be told."""
    others = [each for each in finding.related if each.is_fault]
    if not finding.is_race or (finding.is_in_kernel and not finding.site.inner_frames):
        return id(finding)
    if finding.is_in_kernel:
        return finding.rule, _launch_of(finding), *(e.frames for e in (finding.site, *others))
    inside = [each.package_stack for each in (finding.site, *others)]
    return _launch_of(finding), *inside, *((e.kernel, e.function, e.stack) for e in others)
