"""SARIF 2.1.0, for code scanning."""

import os
import re
import textwrap
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import msgspec

from urtrace.check.verdict import Verdict
from urtrace.finding import Finding, Site
from urtrace.reports.console import shortfalls, unchecked_words
from urtrace.reports.excerpts import CONTEXT_LINES, SourceExcerpt, excerpt_of
from urtrace.reports.kernels import kernel_sentences, kernels_data
from urtrace.reports.repository import Repository, fingerprints, on_disk
from urtrace.reports.shown_frames import shown_frames
from urtrace.rule import Rule
from urtrace.terminal.text import printable
from urtrace.trace.location import Frame

_ROOT = "SRCROOT"
_SNIPPET_LETTERS = 1000  # of each line
Json = dict[str, Any]


def render(verdict: Verdict) -> bytes:
    """Suppressed findings stay out: not every viewer honours a result's `suppressions`."""
    repository, config, findings = Repository(), verdict.config, verdict.findings
    indices = {name: index for index, name in enumerate(config.known_rules)}
    problems = [_notification("error", text) for text in shortfalls(verdict)]
    remarks = [_notification("note", f"unchecked: {text}") for text in unchecked_words(verdict)]
    remarks += [_notification("note", text) for text in kernel_sentences(verdict.coverage)]
    remarks += [_notification("warning", verdict.failure)] if verdict.failure else []
    run = {
        "tool": {
            "driver": {
                "name": "urtrace",
                "version": version("urtrace"),
                "rules": [_rule(rule) for rule in config.known_rules.values()],
            }
        },
        "originalUriBaseIds": {_ROOT: {"uri": repository.root.as_uri().rstrip("/") + "/"}},
        "invocations": [
            {
                "executionSuccessful": not problems,
                "exitCode": int(verdict.status),
                "toolExecutionNotifications": problems + remarks,
            }
        ],
        "properties": {"unchecked": verdict.unchecked, "kernels": kernels_data(verdict.coverage)},
        "results": [
            _result(finding, repository)
            | {"ruleIndex": indices[finding.rule], "partialFingerprints": {"urtrace/v1": name}}
            for finding, name in zip(findings, fingerprints(findings), strict=True)
        ],
    }
    return msgspec.json.format(msgspec.json.encode({"version": "2.1.0", "runs": [run]})) + b"\n"


def _notification(level: str, text: str) -> Json:
    return {"level": level, "message": _message(text)}


def _rule(rule: Rule) -> Json:
    manual = textwrap.dedent(rule.manual).strip()
    paragraphs = [" ".join(paragraph.split()) for paragraph in manual.split("\n\n")]
    return {
        "id": rule.id,
        "shortDescription": _message(rule.summary),
        "fullDescription": _message(" ".join(paragraphs[:2])),
        "help": {"text": _braced(manual), "markdown": _braced(manual)},
        "defaultConfiguration": {"level": rule.severity},
        "properties": {"tags": [rule.family] if rule.family else []},
    }


def _result(finding: Finding, repository: Repository) -> Json:
    """GitHub refuses a result, or a related location, that has no physical location."""

    def location(site: Site) -> Json | None:
        frame = repository.frame_of(site)
        return located(frame, site) if frame and (frame.file or frame.library) else None

    def located(frame: Frame, site: Site) -> Json:
        excerpt = excerpt_of(frame, site, finding, CONTEXT_LINES)
        return _location(frame, site, repository, excerpt)

    def stack(site: Site) -> Json:
        """Its frames have the source that the console quotes."""
        shown = shown_frames(site, 1)
        quoted = [*shown.frames[:1], shown.own]
        frames = (
            located(e, site) if e in quoted else _location(e, site, repository) for e in site.frames
        )
        label = {"message": _message(site.label)} if site.label else {}
        return {"frames": [{"location": each} for each in frames], **label}

    related = [(place, site) for site in finding.related if (place := location(site))]
    stacks = [stack(each) for each in (finding.site, *finding.related) if each.frames]
    places = (location(site) for site in (finding.site, *finding.related))
    root = {"physicalLocation": {"artifactLocation": {"uri": ".", "uriBaseId": _ROOT}}}
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _message(f"{finding.message}. {finding.help}"),
        "locations": [next(filter(None, places), root)],
        "relatedLocations": [
            place | {"id": number, "message": _message(site.label)}
            for number, (place, site) in enumerate(related, 1)
        ],
        "stacks": stacks,
        "occurrenceCount": finding.count,
        "properties": {
            "tests": list(finding.tests),
            "ranks": sorted(finding.ranks),
            "command": finding.command,
            "kernel": finding.site.kernel,
            "package": finding.package,
            "time_ns": finding.nanoseconds,
        },
    }


def _location(
    frame: Frame, site: Site, repository: Repository, excerpt: SourceExcerpt | None = None
) -> Json:
    location: Json = {}
    if path := site.named(frame).file or frame.library:
        inside = repository.relative(frame.file or path)
        uri = "file://" * os.path.isabs(path) + quote(os.fsencode(on_disk(path)))
        artifact = (
            {"uri": quote(os.fsencode(inside)), "uriBaseId": _ROOT} if inside else {"uri": uri}
        )
        region = {"region": {"startLine": frame.line}} if frame.line else {}
        if excerpt:
            marked = {excerpt.marked: excerpt.lines[excerpt.marked]}
            region = {"region": _region(marked), "contextRegion": _region(excerpt.lines)}
        location["physicalLocation"] = {"artifactLocation": artifact, **region}
    if frame.function:
        location["logicalLocations"] = [{"fullyQualifiedName": frame.function, "kind": "function"}]
    return location


def _region(lines: dict[int, str]) -> Json:
    text = "".join(f"{line[:_SNIPPET_LETTERS]}\n" for line in lines.values())
    return {"startLine": min(lines), "endLine": max(lines), "snippet": {"text": text}}


def _message(text: str) -> Json:
    """Even plain text has placeholders, `{0}`, and links, `[text](target)`."""
    text = printable(text)
    return {"text": _braced(re.sub(r"([\[\]\\])", r"\\\1", text) if "](" in text else text)}


def _braced(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
