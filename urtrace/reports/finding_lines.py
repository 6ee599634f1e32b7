"""Finding lines: one finding as a compiler would print it, with the source at each of its sites."""

import re
import shlex
import textwrap
from collections.abc import Iterator

from urtrace.check.verdict import Verdict
from urtrace.finding import Finding, Site
from urtrace.reports.excerpts import CONTEXT_LINES, SourceExcerpt, excerpt_of
from urtrace.reports.frame_lines import frame_line, frame_text
from urtrace.reports.shown_frames import shown_frames
from urtrace.terminal.names import short_name
from urtrace.terminal.text import Paint, counted, printable, unpainted
from urtrace.terminal.units import duration

FRAMES, _RELATED_FRAMES, _TESTS = 6, 2, 3
_COMMAND_LETTERS, _SOURCE_LETTERS, _KERNEL_LETTERS = 300, 200, 80
_INDENT = " " * 6
_DEFINITION = re.compile(rb"(?<!\S)-D\s*(\S+)")


def finding_lines(finding: Finding, verdict: Verdict, paint: Paint = unpainted) -> Iterator[str]:
    site, depth = finding.site, verdict.config.stack_depth
    title = paint(finding.severity, f"{finding.severity}[{finding.rule}]")
    yield f"{title}: {paint('emphasis', printable(finding.message))}"
    yield from _site_lines(site, finding, paint, depth or FRAMES, is_whole=bool(depth))
    has_arguments = finding.shows_arguments and finding.arguments is not None
    arguments = f"({printable(finding.arguments or '')})" * has_arguments
    if site.kernel and not (has_arguments or finding.is_in_kernel or site.inner_frames):
        arguments = f" of {short_name(site.kernel, _KERNEL_LETTERS)}"
    call = "in " * (site.kind != "host") + _call(site, arguments)
    yield _INDENT + paint(
        "muted", call + f", by {printable(finding.package or '')}" * bool(finding.package)
    )
    for each in finding.related:
        times = f" {counted(each.times, 'time')}" if each.times and each.times > 1 else ""
        is_same_launch = each.inner_frames and (each.call, each.stack) == (site.call, site.stack)
        call = "" if is_same_launch else paint("muted", f" ({_call(each)})")
        yield f"  {printable(each.label)}{times}{call}:"
        shown = each.in_kernel_alone() if is_same_launch else each
        yield from _site_lines(shown, finding, paint, _RELATED_FRAMES)
    yield from (f"  | {printable(line.expandtabs())}" for line in finding.details)
    yield from (f"  {line}" for line in _circumstances(finding, verdict, paint))
    yield f"  {paint('help', 'help')}: {printable(finding.help)}"


def _site_lines(
    site: Site, finding: Finding, paint: Paint, limit: int, is_whole: bool = False
) -> Iterator[str]:
    shown = shown_frames(site, limit, is_whole)
    for at, frame in enumerate(shown.frames):
        if isinstance(frame, int):
            yield _INDENT + paint("muted", f"... {counted(frame, 'more frame')}")
            continue
        lead = f"{_INDENT}from" if at else f"  {paint('gutter', '-->')}"
        yield f"{lead} {frame_line(site.named(frame), paint)}"
        context = CONTEXT_LINES * (not at and (site.is_fault or site is finding.site))
        if (not at or frame is shown.own) and (found := excerpt_of(frame, site, finding, context)):
            yield from _excerpt_lines(found, paint)
    for frame in shown.callees:
        yield _INDENT + paint("muted", f"inside {frame_text(frame)}")


def _excerpt_lines(excerpt: SourceExcerpt, paint: Paint) -> Iterator[str]:
    texts = (_clipped(each.expandtabs().rstrip()) for each in excerpt.lines.values())
    rows = textwrap.dedent("\n".join(texts)).split("\n")
    width = max(len(str(max(excerpt.lines))), 4)
    for number, row in zip(excerpt.lines, rows, strict=True):
        is_marked = number == excerpt.marked and len(rows) > 1
        gutter = paint("gutter", f"{'>' if is_marked else ' '} {number:{width}} |")
        yield f"    {gutter} {paint('emphasis', row) if is_marked else row}".rstrip()


def _call(site: Site, arguments: str = "") -> str:
    when = "after call" if site.kind == "host" else "call"
    return f"{printable(site.function)}{arguments}, {when} {site.call}"


def _circumstances(finding: Finding, verdict: Verdict, paint: Paint) -> Iterator[str]:
    source = finding.site.source
    if source and (macros := _DEFINITION.findall(source.options)):
        yield f"{source.name} was built with {_clipped(b' '.join(macros), _COMMAND_LETTERS)}"
    if finding.other_arguments:
        yield f"the same race is on {counted(finding.other_arguments, 'more argument')}"
    if finding.was_refused:
        yield paint("emphasis", "the guard refused this call")
    if finding.count > 1:
        sums = [duration(finding.nanoseconds)] * bool(finding.nanoseconds)
        sums += [counted(finding.bytes, "byte")] * bool(finding.bytes)
        total = f", {' and '.join(sums)} in all" if sums else ""
        yield paint("emphasis", f"{finding.count:,} times from this place{total}")
    if finding.ranks:
        yield f"on rank{'s' * (len(finding.ranks) > 1)} {_spans(finding.ranks)}"
    if tests := list(finding.tests):
        others = f" and {len(tests) - _TESTS:,} more" if tests[_TESTS:] else ""
        yield f"in {printable(', '.join(tests[:_TESTS]))}{others}"
    if verdict.processes > 1 or finding.command not in ((), verdict.command):
        command = _clipped(shlex.join(finding.command), _COMMAND_LETTERS)
        yield f"from process {finding.pid}{f': {command}' * bool(command)}"


def _clipped(text: str | bytes, letters: int = _SOURCE_LETTERS) -> str:
    return printable(text[:letters]) + "..." * (len(text) > letters)


def _spans(numbers: set[int]) -> str:
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))
