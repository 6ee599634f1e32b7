"""Under deep: kernels with variables, kernels of several modules, and those in command buffers."""

import pytest
from cases import assert_caught, assert_silent, cases_in
from matrix import ci_takes_one_each

CASES = {each.name: each for each in cases_in("opencl/deep/*.c")}
UPDATED = CASES.pop("recorded_launch_is_updated")
IN_SYCL = {each.name: each for each in cases_in("deep/whole_programs.cpp")}
DRIVERS = ("intel", "pocl")
# The kernels that are not checked, by case and driver.
UNCHECKED = {
    ("variable_is_shared_with_an_unchecked_kernel", "intel"): {"second"},
    ("variable_is_shared_with_an_unchecked_kernel", "pocl"): {"first", "second"},
}
ON_POCL_IN_CI = (
    "overrun_in_what_is_printed",
    "sub_groups_follow_each_launch",
    "variables_start_with_their_values",
    "variable_is_shared_with_an_unchecked_kernel",
)


@pytest.mark.parametrize(
    ("name", "driver"),
    ci_takes_one_each(CASES, DRIVERS, dict.fromkeys(ON_POCL_IN_CI, "pocl"), one_in=2),
)
def test_a_case_is_checked_and_keeps_its_results(run_case, name, driver):
    outcome = run_case(case := CASES[name], "ok", "--require-checked", "0", driver=driver)
    assert_silent(outcome)
    kernels = outcome.report["kernels"]
    unchecked = {each["name"] for each in kernels if each["checked"] < each["launches"]}
    assert kernels
    assert unchecked == UNCHECKED.get((name, driver), set())
    if case.rule:
        assert_caught(outcome := run_case(case, "bug", driver=driver), case)
        assert [each["stack"][0]["file"] for each in outcome.alarms] == ["<kernel source>"]


def test_a_finding_names_its_variable_also_in_a_trace(run_case, urtrace):
    live = run_case(CASES["two_launches_write_a_variable"], "bug", "--trace", "trace")
    (finding,) = live.alarms
    assert "the variable total while" in finding["message"]
    assert urtrace("check", "trace").report["findings"] == live.report["findings"]


def test_each_run_of_a_command_buffer_is_a_launch(run_case):
    outcome = run_case(CASES["overrun_in_the_third_run"], "bug")
    assert outcome.report["kernels"] == [
        {"name": "scatter", "launches": 3, "checked": 3, "reason": None}
    ]
    (finding,) = outcome.alarms
    assert finding["related"][0]["function"] == "clEnqueueCommandBufferKHR"


def test_a_recorded_launch_is_checked_with_its_new_range_and_arguments(run_case):
    assert_silent(outcome := run_case(UPDATED, "ok"))
    assert [each["checked"] for each in outcome.report["kernels"]] == [3]
    assert_caught(outcome := run_case(UPDATED, "bug"), UPDATED)
    assert "past its 4,096 bytes" in outcome.alarms[0]["message"]


def test_an_update_through_ur_is_followed_too(run_case):
    (case,) = [each for each in cases_in("ur/kernels.c") if each.name == "recorded_launch_grows"]
    assert_silent(outcome := run_case(case, "ok", "--profile", "deep"))
    assert [each["checked"] for each in outcome.report["kernels"]] == [2]
    assert run_case(case, "bug", "--profile", "deep").rules == ["kernel-out-of-bounds"]


def test_a_failed_assert_still_ends_the_program(run_case):
    outcome = run_case(IN_SYCL["assert_fails"], "bug")
    assert "Assertion `index[i] >= 0` failed" in outcome.stderr
    assert "the program died of SIGABRT" in outcome.stderr
    assert [each["checked"] for each in outcome.report["kernels"]] == [1]


def test_an_instrumented_kernel_still_prints(usual_outcome):
    outcome = usual_outcome(IN_SYCL["overrun_beside_a_stream_and_printf"], "ok")
    items = [f"item {each} 0.5" for each in range(0, 1000, 300)]
    assert sorted(outcome.stdout.splitlines()) == [*items, "printed 1"]
