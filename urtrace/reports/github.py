"""Annotations for GitHub Actions, whose runner reads commands out of a step's output."""

from collections.abc import Iterator

from urtrace.check.verdict import Verdict
from urtrace.finding import Finding, Severity
from urtrace.reports.console import shortfalls
from urtrace.reports.finding_lines import finding_lines
from urtrace.reports.repository import Repository
from urtrace.terminal.text import printable

_COMMANDS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(verdict: Verdict) -> Iterator[str]:
    repository = Repository()
    shown = list(filter(verdict.is_shown, verdict.findings))
    for finding in shown[: verdict.config.limits.shown_findings]:
        yield _annotation(finding, verdict, repository)
    death = verdict.signal and verdict.failure
    for text in filter(None, [*shortfalls(verdict), death]):
        yield f"::error title=urtrace::{printable(text).translate(_MESSAGE)}"


def _annotation(finding: Finding, verdict: Verdict, repository: Repository) -> str:
    properties = {"title": f"urtrace {finding.rule}"}
    frame = repository.frame_of(finding.site)
    if frame and frame.line and (file := repository.relative(frame.file)):
        properties = {"file": file, "line": str(frame.line), **properties}
    listed = ",".join(
        f"{name}={printable(value).translate(_PROPERTY)}" for name, value in properties.items()
    )
    command = "error" if verdict.config.fails(finding.severity) else _COMMANDS[finding.severity]
    message = "\n".join(finding_lines(finding, verdict))
    return f"::{command} {listed}::{message.translate(_MESSAGE)}"
