"""The JSON report. docs/reports.md lists its fields, which are a promise."""

from typing import Any

import msgspec

from urtrace.finding import Finding, Site
from urtrace.verdict import Verdict


def render(verdict: Verdict) -> bytes:
    report = {
        "schema": 1,
        "calls": verdict.calls,
        "processes": verdict.processes,
        "complete": not verdict.gaps,
        "gaps": verdict.gaps,
        "status": int(verdict.status),
        "findings": [_finding(finding) for finding in verdict.findings],
        "suppressed": [
            _finding(finding) | {"reason": suppression.reason}
            for finding, suppression in verdict.suppressed
        ],
    }
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "help": finding.help,
        "count": finding.count,
        "bytes": finding.bytes,
        "pid": finding.pid,
        "arguments": finding.arguments,
        **_site(finding.site),
        "related": [
            {"label": site.label, "count": site.times or 1, **_site(site)}
            for site in finding.related
        ],
    }


def _site(site: Site) -> dict[str, Any]:
    stack = [msgspec.structs.asdict(frame) for frame in site.stack]
    return {"function": site.function, "call": site.call, "stack": stack}
