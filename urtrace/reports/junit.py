"""JUnit XML: a test case for the run itself, and one for each finding."""

import shlex
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from urtrace.check.verdict import Verdict
from urtrace.config.suppression import plain_name
from urtrace.finding import Finding
from urtrace.reports.console import shortfalls, unchecked_words
from urtrace.reports.finding_lines import finding_lines
from urtrace.reports.kernels import kernel_sentences, kernels_data
from urtrace.reports.repository import Repository, fingerprints
from urtrace.terminal.text import printable

_COUNTS = {
    "tests": "testcase",
    "failures": "*/failure",
    "errors": "*/error",
    "skipped": "*/skipped",
}


def render(verdict: Verdict) -> bytes:
    root = Element("testsuites", name="urtrace")
    suite = SubElement(root, "testsuite", name="urtrace")
    given = [(f"unchecked.{kind}", count) for kind, count in verdict.unchecked.items()]
    for number, kernel in enumerate(kernels_data(verdict.coverage)):
        given += [(f"kernels.{number}.{key}", value) for key, value in kernel.items()]
    _add_properties(suite, [(name, str(value)) for name, value in given if value is not None])
    run = SubElement(suite, "testcase", classname="urtrace", name="the run is complete")
    if problems := [*shortfalls(verdict), *filter(None, [verdict.failure])]:
        SubElement(run, "error", message=printable("; ".join(problems)))
    remarks = [f"unchecked: {'; '.join(unchecked_words(verdict))}"] * bool(verdict.unchecked)
    if remarks := [*remarks, *kernel_sentences(verdict.coverage)]:
        SubElement(run, "system-out").text = "\n".join(remarks)

    repository, findings, suppressed = Repository(), verdict.findings, verdict.suppressed
    names = fingerprints([*findings, *(finding for finding, _ in suppressed)])
    for finding, name in zip(findings, names, strict=False):
        case = _case(suite, finding, name, repository)
        if verdict.config.fails(finding.severity):
            detail = SubElement(case, "failure", type=finding.rule)
            detail.set("message", printable(finding.message))
        else:
            detail = SubElement(case, "system-out")
        detail.text = "\n".join(finding_lines(finding, verdict))
    for (finding, entry), name in zip(suppressed, names[len(findings) :], strict=True):
        case = _case(suite, finding, name, repository)
        SubElement(case, "skipped", message=printable(entry.reason))

    for attribute, path in _COUNTS.items():
        for element in (root, suite):
            element.set(attribute, str(len(suite.findall(path))))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _case(suite: Element, finding: Finding, fingerprint: str, repository: Repository) -> Element:
    """Its name holds no line number, so that a CI server can follow it from run to run."""
    frame = repository.frame_of(finding.site)
    name = f"{finding.rule} in {plain_name(frame.function if frame else None)} ({fingerprint})"
    case = SubElement(suite, "testcase", classname=f"urtrace.{finding.rule}", name=printable(name))
    if frame and frame.file and frame.line:
        case.set("file", printable(repository.relative(frame.file) or frame.file))
        case.set("line", str(frame.line))
    given = [("test", name) for name in finding.tests]
    given += ("command", shlex.join(finding.command)), ("kernel", finding.site.kernel or "")
    _add_properties(case, [(name, value) for name, value in given if value])
    return case


def _add_properties(owner: Element, given: list[tuple[str, str]]) -> None:
    if given:
        properties = SubElement(owner, "properties")
        for name, value in given:
            SubElement(properties, "property", name=name, value=printable(value))
