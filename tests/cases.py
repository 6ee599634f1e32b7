"""The cases and marked lines of tests/programs, and what a run of a case must report."""

import re
from dataclasses import dataclass
from pathlib import Path

from runtimes import PROGRAMS


@dataclass(frozen=True)
class Case:
    """A `CASE(name)` of a test program, with the rule that its bug breaks and that bug's line."""

    source: Path
    name: str
    rule: str | None  # None for a correct program
    line: int | None
    gpu: str | None = None  # the one to play

    def __str__(self):
        return f"{self.source.parent.name}-{self.source.stem}-{self.name}"


def cases_in(pattern):
    """The cases of the programs that match a glob.

    A comment with a rule's id marks the faulty line. In a helper, it belongs to the next case. A
    comment such as "on h100" after a case's name says which GPU to play.
    """
    for source in sorted(PROGRAMS.glob(pattern)):
        name, mark = None, (None, None)
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if opening := re.match(r"CASE\((\w+)\)(?: { // on (\S+)$)?", line):
                name, gpu = opening.groups()
            elif marked := re.search(r"\S // ([a-z0-9]+(?:-[a-z]+)+|crash|hang)$", line):
                mark = marked[1], number
            elif line == "}" and name:
                yield Case(source, name, *mark, gpu)
                name, mark = None, (None, None)


def line_of(source, mark):
    """The number of the first line of a file that ends with this mark, which is in a comment."""
    lines = source.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f" {mark}"))


def line_in(text, part):
    """The number of the only line of a text that holds this part."""
    (number,) = [number for number, line in enumerate(text.splitlines(), 1) if part in line]
    return number


def file_and_line(site):
    """Of the top frame of a finding, or of one of its related locations."""
    return Path(site["stack"][0]["file"]).name, site["stack"][0]["line"]


def assert_caught(outcome, case):
    findings = outcome.report["findings"] if case.rule == "failed-call" else outcome.alarms
    (finding,) = [each for each in findings if each["rule"] == case.rule]
    sites = [finding, *finding["related"]] if case.rule.endswith("-leak") else [finding]
    lines = [(Path(f["file"]).name, f["line"]) for s in sites for f in s["stack"] if f["file"]]
    assert (case.source.name, case.line) in lines
    first = next(each for each in finding["stack"] if each["file"] != "<kernel source>")
    assert Path(first["file"]).parent == case.source.parent
    assert outcome.status != 0 or finding["severity"] != "error"


def assert_silent(outcome):
    assert (outcome.status, outcome.alarms) == (0, []), outcome.stderr
    assert outcome.report["calls"] > 0
    assert outcome.report["complete"]
