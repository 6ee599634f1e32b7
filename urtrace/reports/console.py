"""The console report: the findings and the summary, for a person."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath

from urtrace.api.registry import INJECTED_APIS
from urtrace.check.symbols import find_symbolizer
from urtrace.check.verdict import Verdict
from urtrace.files.paths import is_runtime_header
from urtrace.finding import Causality, Finding, Severity
from urtrace.kernels.reasons import Reason
from urtrace.reports.finding_lines import finding_lines
from urtrace.reports.kernels import (
    USE_A_CPU,
    group_lines,
    samples_in_words,
    share_in_words,
    unchecked_kernels,
)
from urtrace.state.libraries import DEVICE_LIBRARIES, is_runtime_library, library_of
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.terminal.installing import install_command
from urtrace.terminal.text import Paint, counted, printable

_UNUSED, _LIBRARIES = 10, 5
_NOT_DEEP = f"for forgotten waits, and for bugs inside kernels, {USE_A_CPU}"


def verdict_lines(verdict: Verdict, findings: list[Finding], paint: Paint) -> Iterator[str]:
    """The given findings, and then the summary of the whole verdict."""
    limit = verdict.config.limits.shown_findings
    shown = list(filter(verdict.is_shown, findings))
    for finding in shown[:limit]:
        yield from finding_lines(finding, verdict, paint)
        yield ""
    if hidden := shown[limit:]:
        yield f"urtrace: {counted(len(hidden), 'more finding')}: --report lists them all"
    if notes := [each for each in findings if not verdict.is_shown(each)]:
        yield f"urtrace: {paint('muted', _folded_notes(notes))}"
    yield from (f"urtrace: {line}" for line in _remarks(verdict, paint))
    for group in unchecked_kernels(verdict.coverage):
        yield f"urtrace: {paint('warning', group.heading)}"
        yield from group_lines(group, paint)
    yield from (f"urtrace: {line}" for line in _summary(verdict, paint))


def shortfalls(verdict: Verdict) -> list[str]:
    """The reasons why the run is incomplete, so that having no findings proves nothing."""
    return [*verdict.all_gaps, *["nothing was traced"] * verdict.is_empty]


def unchecked_words(verdict: Verdict) -> list[str]:
    return [kind.in_words(count) for kind, count in verdict.unchecked.items()]


def _folded_notes(notes: list[Finding]) -> str:
    rules = Counter(each.rule for each in notes).most_common()
    listed = ", ".join(f"{count:,} {rule}" for rule, count in rules)
    return f"{counted(len(notes), 'note')} not shown ({listed}); --notes shows all notes"


def _for_lines(findings: list[Finding]) -> Iterator[str]:
    """What to do to get the lines that these findings lack."""
    for advice in dict.fromkeys(each.for_lines for each in findings if each.for_lines):
        yield f"for the lines inside a kernel, {advice}"
    stacks = [finding.site.stack for finding in findings]
    if any(is_runtime_header(frame.file or "") for stack in stacks for frame in stack[:1]):
        yield "the optimiser has dropped the program's own line of a finding. -O0 keeps it"
    lined = {frame.library for stack in stacks for frame in stack if frame.line}
    libraries = {e.library: e.build_id for stack in stacks for e in stack[:1] if e.library}
    for library in [each for each in libraries if each not in lined][:_LIBRARIES]:
        name, build_id = PurePath(library).name, libraries[library]
        if not (is_runtime_library(name) or library_of(name) in DEVICE_LIBRARIES):
            which = printable(name + f" (build id {build_id})" * bool(build_id))
            cure = "build it with -g and do not strip it"
            cure += "" if find_symbolizer() else f", and run `{install_command('compiler')}`"
            yield f"for the files and lines of {which}, {cure}"


def _remarks(verdict: Verdict, paint: Paint) -> Iterator[str]:
    shown = list(filter(verdict.is_shown, verdict.findings))
    yield from _for_lines(shown)
    if any(each.site.source for each in shown) and not verdict.config.save_kernels:
        yield paint("muted", "--save-kernels DIR writes the files kernel-*.cl that findings name")
    if verdict.sycl_lacks_doubles and verdict.failure and not shown:
        yield "if SYCL has thrown for the aspect fp64, a run without --gpu names the kernel's line"
    yield from map(printable, verdict.remarks)
    for entry, place in verdict.unused[:_UNUSED]:
        yield f"unused suppression at {printable(place)}: {printable(entry.reason)}"
    coverage = verdict.coverage
    # A sample does not stand in for a check that was skipped in the other launches.
    reasons = coverage.meant_to_check - {Reason.NONE} if coverage.samples else coverage.reasons
    counts = verdict.unchecked if verdict.config.run_rules else Counts()
    if any(each.causality is Causality.DIVERGENCE for each in shown):  # which ends its checks
        del counts[Unchecked.LAUNCHES_PARTLY_CHECKED]
    if Unchecked.LAUNCHES_ONLY_BOUNDED in counts:  # its remedy says it all
        del counts[Unchecked.ALLOCATIONS_NOT_POISONED]
    for kind, count in counts.items():
        if kind.remedy and reasons.isdisjoint(kind.covered_by):
            yield f"{paint('warning', 'unchecked')}: {kind.in_words(count)}. {kind.remedy}"


def _summary(verdict: Verdict, paint: Paint) -> Iterator[str]:
    findings, unused, gaps = verdict.findings, verdict.unused, verdict.all_gaps
    if verdict.config.run_rules and verdict.coverage.launches:
        yield share_in_words(verdict.coverage)
    if verdict.config.run_rules and (samples := samples_in_words(verdict.coverage)):
        yield paint("muted", samples)
    for gap in gaps:
        yield f"{paint('failure', 'incomplete')}: {printable(gap)}"
    failure = [paint("failure", verdict.failure)] if verdict.failure else []
    if verdict.why_empty:
        yield f"the command was not traced: {printable(verdict.why_empty)}"
    if verdict.is_empty:
        apis = " or ".join(api.title for api in INJECTED_APIS)
        guess = (
            f" The command never called {apis}, or it cleared its environment."
            " If that is expected, pass --allow-empty."
        )
        ending = ", and ".join([paint("failure", "nothing was traced"), *failure])
        yield f"{ending}.{'' if gaps or verdict.signal or verdict.why_empty else guess}"
        return
    counts = Counter(finding.severity for finding in findings)
    parts = failure or [paint("failure", "incomplete")] * bool(gaps)
    parts += [paint(each, counted(counts[each], each)) for each in Severity if counts[each]]
    if not parts:
        parts = [paint("success", "no findings") if verdict.config.run_rules else "not checked"]
        if verdict.config.run_rules and not (verdict.is_deep or verdict.coverage.launches):
            yield paint("muted", _NOT_DEEP)
    if verdict.suppressed:
        parts.append(f"{len(verdict.suppressed)} suppressed")
    if unused:
        parts.append(counted(len(unused), "unused suppression"))
    if verdict.has_lost_a_process and not failure:
        parts.append(paint("warning", "but a process died, or left by _exit or exec"))
    processes = f" in {counted(verdict.processes, 'process')}" if verdict.processes > 1 else ""
    played = f", playing {printable(verdict.gpu)}" if verdict.gpu else ""
    yield f"{counted(verdict.calls, 'call')}{processes}{played}: {', '.join(parts)}"
