"""Vendors' functions of cl_ext.h, on a layer that plays their drivers."""

import pytest
from cases import assert_caught, assert_silent, cases_in
from matrix import ci_takes_one_each, ci_takes_one_in

CASES = list(cases_in("vendors/*.c"))


@pytest.mark.parametrize(("case", "driver"), ci_takes_one_each(CASES, ["intel", "pocl"]), ids=str)
def test_case(run_case, case, driver):
    if case.rule:
        assert_caught(run_case(case, "bug", driver=driver), case)
    outcome = run_case(case, "ok", driver=driver)
    assert_silent(outcome)
    assert "functions_not_known" not in outcome.report["unchecked"]


@pytest.mark.parametrize("case", ci_takes_one_in(4, CASES), ids=str)
def test_deep_and_red_zones_leave_a_correct_program_alone(run_case, case):
    outcome = run_case(case, "ok", "--profile", "deep", "--redzone", "64")
    assert_silent(outcome)
    assert "launches_not_rewritten" not in outcome.report["unchecked"]


def test_a_kernel_that_gets_a_buffers_address_is_checked_but_for_that_buffer(run_case):
    (case,) = [each for each in CASES if each.name == "argument_is_the_address_of_a_buffer"]
    assert_silent(outcome := run_case(case, "ok", "--profile", "deep"))
    assert [each["checked"] for each in outcome.report["kernels"]] == [1]
    assert "whose arguments an unknown extension function may have set" in outcome.stderr
