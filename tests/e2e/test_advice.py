"""Advice on performance, on the real runtime. No test needs a fast or an idle machine."""

import json
import sys

import pytest
from end_to_end import RUNTIMES, assert_silent, cases_in, cpu_device, line_in, opencl_driver

CASES = {case.name: case for case in [*cases_in("slow/*.cpp"), *cases_in("slow/*.c")]}
ADVICE = ["--profile", "advice"]
SOLVER = """
import dpnp
grid = dpnp.ones(8)
for _ in range(2000):
    grid = grid * 2 - grid  # allocates
    residual = float(grid[0])  # copies
"""


@pytest.fixture
def run_case(urtrace, sycl_program, opencl_program):
    def run(case, variant, flags=ADVICE):
        if case.source.suffix == ".c":
            binary, variables = opencl_program(case.source), opencl_driver("intel")
        else:
            binary, variables = sycl_program(case.source), cpu_device(RUNTIMES / "dpcpp")
        outcome = urtrace("run", *flags, "--", binary, case.name, variant, **variables)
        assert_silent(outcome)
        return outcome

    return run


def lines_of(finding):
    return [frame["line"] for frame in finding["stack"]]


@pytest.mark.parametrize("case", CASES.values(), ids=str)
def test_a_mistake_is_named_at_its_line(run_case, case):
    outcome = run_case(case, "ok")
    assert case.rule not in outcome.rules if case.rule else not outcome.rules, outcome.stderr
    if case.rule:
        findings = run_case(case, "bug").report["findings"]
        (finding,) = [each for each in findings if each["rule"] == case.rule]
        assert case.line in lines_of(finding)
        assert finding["count"] >= 3
        assert finding["time_ns"] >= 1_000_000


@pytest.mark.parametrize(
    ("name", "why"),
    [("context_for_each_job", "a new context"), ("constant_for_each_step", "specialization")],
)
def test_stats_gives_advice_from_any_trace_and_says_why(run_case, urtrace, name, why):
    assert run_case(CASES[name], "bug", ["--trace", "t"]).rules == []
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
