"""Advice on performance, on the real runtime. No test needs a fast or an idle machine."""

import json
import sys

import pytest
from cases import assert_silent, cases_in, line_in

CASES = {case.name: case for case in [*cases_in("slow/*.cpp"), *cases_in("slow/*.c")]}
SOLVER = """
import dpnp
grid = dpnp.ones(8)
for _ in range(2000):
    grid = grid * 2 - grid  # allocates
    residual = float(grid[0])  # copies
"""


@pytest.fixture
def advice_for(usual_outcome):
    def run(case, variant):
        assert_silent(outcome := usual_outcome(case, variant))
        return outcome

    return run


def lines_of(finding):
    return [frame["line"] for frame in finding["stack"]]


@pytest.mark.parametrize("case", CASES.values(), ids=str)
def test_a_mistake_is_named_at_its_line(advice_for, case):
    outcome = advice_for(case, "ok")
    assert case.rule not in outcome.rules if case.rule else not outcome.rules, outcome.stderr
    if case.rule:
        findings = advice_for(case, "bug").report["findings"]
        (finding,) = [each for each in findings if each["rule"] == case.rule]
        assert case.line in lines_of(finding)
        assert finding["count"] >= 3
        assert finding["time_ns"] >= 1_000_000


@pytest.mark.parametrize(
    ("name", "why"),
    [("context_for_each_job", "a new context"), ("constant_for_each_step", "specialization")],
)
def test_stats_gives_advice_from_any_trace_and_says_why(run_case, urtrace, name, why):
    outcome = run_case(CASES[name], "bug", "--profile", "default", "--trace", "t")
    assert_silent(outcome)
    assert outcome.rules == []
    first = json.loads(urtrace("stats", "t", "--json").stdout)["advice"][0]
    assert (first["rule"], first["count"]) == ("repeated-build", 3)
    assert why in first["message"]
    assert CASES[name].line in lines_of(first)


@pytest.mark.parametrize("profile", ["advice", "trace"])
def test_dpnp_and_the_runtimes_own_threads(run, urtrace, tmp_path, profile):
    (tmp_path / "solver.py").write_text(SOLVER)
    assert_silent(run("--profile", profile, "--trace", "t", "--", sys.executable, "solver.py"))
    stats = json.loads(urtrace("stats", "t", "--json").stdout)
    assert stats["worker_waits"]["count"] >= 2000
    if profile == "advice":
        assert {each["place"]["file"] for each in stats["waits"]} == {str(tmp_path / "solver.py")}
        helps = {(each["rule"], lines_of(each)[0]): each["help"] for each in stats["advice"]}
        assert "out=" in helps["allocation-in-loop", line_in(SOLVER, "# allocates")]
        assert "whole arrays" in helps["tiny-copies", line_in(SOLVER, "# copies")]
