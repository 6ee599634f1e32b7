"""Memory that a kernel was not told of, or whose contents were discarded."""

import pytest
from cases import assert_caught, assert_silent, cases_in, line_of
from matrix import ci_takes_one_each

DECLARED = {case.name: case for case in cases_in("memory/declared.c")}
DRIVERS = ["intel", "pocl"]
INCOMPLETE = {"launches_not_rewritten", "launches_partly_checked"}


def check_both(run_case, case, *flags, **given):
    if case.rule:
        assert_caught(run_case(case, "bug", *flags, **given), case)
    outcome = run_case(case, "ok", *flags, **given)
    assert_silent(outcome)
    assert "launches_not_rewritten" not in outcome.report["unchecked"]
    return outcome


@pytest.mark.parametrize(("case", "driver"), ci_takes_one_each(DECLARED.values(), DRIVERS), ids=str)
def test_undeclared_memory(run_case, case, driver):
    check_both(run_case, case, driver=driver)


def test_undeclared_memory_names_the_kernels_line_with_any_checks(run_case, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("deep_checks: {races: false, unwritten: false}")
    case = DECLARED["one_of_two_is_listed"]
    (finding,) = run_case(case, "bug").alarms
    line = line_of(case.source, "the store") - line_of(case.source, "its first line") + 1
    assert (finding["rule"], finding["stack"][0]["line"]) == ("undeclared-memory", line)
    assert "svm#2" in finding["message"]
