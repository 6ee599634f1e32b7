"""A finding may point at something other than a call."""

import json

from runtimes import NEWEST

from urtrace.check.verdict import Verdict
from urtrace.config.profiles import load_profile
from urtrace.effects.kinds import Submit
from urtrace.finding import Problem, Related
from urtrace.reports import json_report, sarif
from urtrace.reports.finding_lines import finding_lines
from urtrace.rule import Rule
from urtrace.testing import Scenario
from urtrace.trace.location import Frame, Location


class Instruction(Location):
    line: int
    kind, name = "instruction", "store"

    @property
    def inner_frames(self):
        return (Frame("k", "kernel.cl", self.line, None),)


def verdict_on(api, *lines):
    rule = Rule("data-race", "error", "A store goes astray.")

    @rule.on(Submit)
    def check(submit, state, call):
        for line in lines:
            at = Instruction(call.number, call.thread, call.stack, line)
            yield Problem("a wild store", "Mend it.", [Related("launched", call)], location=at)

    s, verdict = Scenario(rule, api=api), Verdict(load_profile("default"))
    s.urEnqueueEventsWait(hQueue=s.queue)
    for finding in s.findings():
        verdict.add(finding)
    return verdict


def test_its_own_frames_come_first_in_every_report(api_of):
    verdict = verdict_on(api_of(NEWEST), 7)
    (finding,) = json.loads(json_report.render(verdict))["findings"]
    assert (finding["location"], finding["function"]) == ("instruction", "store")
    assert [frame["file"] for frame in finding["stack"]] == ["kernel.cl", "test.py"]
    assert finding["related"][0]["location"] == "call"
    lines = list(finding_lines(verdict.findings[0], verdict))
    assert (lines[1], lines[3]) == ("  --> kernel.cl:7 in k", "      in store, call 6")
    (result,) = json.loads(sarif.render(verdict))["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 7


def test_each_line_is_a_finding_and_its_fingerprint_goes_by_the_hosts_stack(api_of):
    findings = json.loads(json_report.render(verdict_on(api_of(NEWEST), 7, 9, 7)))["findings"]
    assert [finding["count"] for finding in findings] == [2, 1]
    assert len({finding["fingerprint"].partition(":")[0] for finding in findings}) == 1
