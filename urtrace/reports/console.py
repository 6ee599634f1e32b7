"""The console report: the findings and the summary, for a person."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath

from urtrace.api.registry import INJECTED_APIS
from urtrace.check.symbols import find_symbolizer
from urtrace.check.verdict import Verdict
from urtrace.finding import Finding, Severity, Site
from urtrace.kernels.reasons import Reason
from urtrace.reports.frame_lines import stack_lines
from urtrace.reports.kernels import (
    USE_A_CPU,
    group_lines,
    samples_in_words,
    share_in_words,
    unchecked_kernels,
)
from urtrace.state.libraries import DEVICE_LIBRARIES, is_runtime_library, library_of
from urtrace.terminal.text import Paint, counted, printable, unpainted
from urtrace.terminal.units import duration

_FRAMES, _RELATED_FRAMES, _TESTS, _UNUSED = 6, 2, 3, 10
_COMMAND_LETTERS, _LIBRARIES = 300, 5
_NOT_DEEP = f"for forgotten waits, and for bugs inside kernels, {USE_A_CPU}"


def verdict_lines(verdict: Verdict, findings: list[Finding], paint: Paint) -> Iterator[str]:
    """The given findings, and then the summary of the whole verdict."""
    limit = verdict.config.limits.shown_findings
    for finding in findings[:limit]:
        yield from finding_lines(finding, verdict, paint)
        yield ""
    if hidden := findings[limit:]:
        yield f"urtrace: {counted(len(hidden), 'more finding')}: --report lists them all"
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


def finding_lines(finding: Finding, verdict: Verdict, paint: Paint = unpainted) -> Iterator[str]:
    title = paint(finding.severity, f"{finding.severity}[{finding.rule}]")
    yield f"{title}: {paint('emphasis', printable(finding.message))}"
    arguments = "" if finding.arguments is None else f"({printable(finding.arguments)})"
    number = paint("muted", _place(finding.site))
    yield f"  {paint('function', printable(finding.site.function))}{arguments}  {number}"
    yield from stack_lines(finding.site, verdict.config.stack_depth or _FRAMES, paint)
    for site in finding.related:
        times = f" {counted(site.times, 'time')}" if site.times and site.times > 1 else ""
        number = paint("muted", _place(site))
        yield f"  {printable(site.label)}{times}: {printable(site.function)}  {number}"
        yield from stack_lines(site, _RELATED_FRAMES, paint)
    yield from (f"  | {printable(line.expandtabs())}" for line in finding.details)
    if finding.was_refused:
        yield f"  {paint('emphasis', 'the guard refused this call')}"
    if finding.count > 1:
        sums = [duration(finding.nanoseconds)] * bool(finding.nanoseconds)
        sums += [counted(finding.bytes, "byte")] * bool(finding.bytes)
        total = f", {' and '.join(sums)} in all" if sums else ""
        yield f"  {paint('emphasis', f'{finding.count:,} times from this place{total}')}"
    if finding.ranks:
        yield f"  on rank{'s' * (len(finding.ranks) > 1)} {_spans(finding.ranks)}"
    if tests := list(finding.tests):
        others = f" and {len(tests) - _TESTS:,} more" if tests[_TESTS:] else ""
        yield f"  in {printable(', '.join(tests[:_TESTS]))}{others}"
    if verdict.processes > 1 or finding.command not in ((), verdict.command):
        command = printable(shlex.join(finding.command))
        shown = command[:_COMMAND_LETTERS] + "..." * (len(command) > _COMMAND_LETTERS)
        yield f"  from process {finding.pid}{f': {shown}' * bool(shown)}"
    yield f"  {paint('help', 'help')}: {printable(finding.help)}"


def _place(site: Site) -> str:
    before = {"call": "", "host": "after "}.get(site.kind, f"{site.kind}, at ")
    return f"{before}call {site.call}"


def _spans(numbers: set[int]) -> str:
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))


def _without_lines(findings: list[Finding]) -> Iterator[str]:
    firsts = (frame for finding in findings for frame in finding.site.stack[:1] if not frame.line)
    libraries = {frame.library: frame.build_id for frame in firsts if frame.library}
    for library, build_id in list(libraries.items())[:_LIBRARIES]:
        name = PurePath(library).name
        if not (is_runtime_library(name) or library_of(name) in DEVICE_LIBRARIES):
            which = printable(name + f" (build id {build_id})" * bool(build_id))
            cure = "" if find_symbolizer() else ", and install llvm-symbolizer or addr2line"
            yield f"for the files and lines of {which}, build it with -g and do not strip it{cure}"


def _remarks(verdict: Verdict, paint: Paint) -> Iterator[str]:
    yield from _without_lines(verdict.findings)
    if verdict.sycl_lacks_doubles and verdict.failure:
        yield "if SYCL has thrown for the aspect fp64, a run without --gpu names the kernel's line"
    for entry, place in verdict.unused[:_UNUSED]:
        yield f"unused suppression at {printable(place)}: {printable(entry.reason)}"
    coverage = verdict.coverage
    # A sample does not stand in for a check that was skipped in the other launches.
    reasons = coverage.meant_to_check - {Reason.NONE} if coverage.samples else coverage.reasons
    for kind, count in verdict.unchecked.items() if verdict.config.run_rules else ():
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
