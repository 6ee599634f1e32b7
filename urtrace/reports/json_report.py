"""The JSON report. docs/reports.md lists its fields, which stay compatible."""

from typing import Any

import msgspec

from urtrace.check.verdict import Verdict
from urtrace.finding import Finding, Site
from urtrace.reports.kernels import kernels_data
from urtrace.reports.repository import fingerprints
from urtrace.state.unchecked import Unchecked
from urtrace.terminal.text import printable


def render(verdict: Verdict) -> bytes:
    findings = verdict.findings
    report = {
        "schema": 1,
        "calls": verdict.calls,
        "processes": verdict.processes,
        "gpu": verdict.gpu and printable(verdict.gpu),
        "complete": not verdict.all_gaps,
        "gaps": [printable(gap) for gap in verdict.all_gaps],
        "kernels_without_spirv": verdict.unchecked[Unchecked.KERNELS_WITHOUT_SPIRV],
        "commands_forgotten": verdict.unchecked[Unchecked.COMMANDS_FORGOTTEN],
        "unchecked": verdict.unchecked,
        "kernels": kernels_data(verdict.coverage),
        "status": int(verdict.status),
        "signal": verdict.signal,
        "findings": [
            finding_data(finding) | {"fingerprint": name}
            for finding, name in zip(findings, fingerprints(findings), strict=True)
        ],
        "suppressed": [
            finding_data(finding) | {"reason": suppression.reason}
            for finding, suppression in verdict.suppressed
        ],
        "unused_suppressions": [
            {"place": printable(place), "reason": entry.reason} for entry, place in verdict.unused
        ],
    }
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"


def finding_data(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "help": finding.help,
        "details": [printable(line) for line in finding.details],
        "refused": finding.was_refused,
        "count": finding.count,
        "bytes": finding.bytes,
        "time_ns": finding.nanoseconds,
        "pid": finding.pid,
        "command": finding.command,
        "package": finding.package,
        "ranks": sorted(finding.ranks),
        "tests": list(finding.tests),
        "arguments": finding.arguments,
        **_site(finding.site),
        "related": [
            {"label": site.label, "count": site.times or 1, **_site(site)}
            for site in finding.related
        ],
    }


def _site(site: Site) -> dict[str, Any]:
    return {
        "location": site.kind,
        "function": site.function,
        "kernel": site.kernel,
        "kernel_file": site.source.name if site.source else None,
        "call": site.call,
        "stack": [frame.as_data() for frame in site.frames],
        "package_stack": [frame.as_data() for frame in site.package_stack],
    }
