"""The checks of bounds on a GPU: on the mock driver, and on CPU drivers that pose as a GPU."""

import dataclasses

import pytest
from cases import assert_caught, assert_silent, cases_in, file_and_line, line_of
from matrix import ci_takes_one_each
from runtimes import PROGRAMS, RUNTIMES, cpu_device

from urtrace.kernels.reasons import Reason

SOURCE, DPCPP = PROGRAMS / "gpu" / "deep.cpp", RUNTIMES / "dpcpp"
STORED = {
    "stored_pointer_is_freed": "usm-use-after-free",
    "stored_piece_is_freed": "usm-use-after-free",
    "stored_pointer_is_null": "kernel-out-of-bounds",
    "stored_pointer_is_wild": "kernel-out-of-bounds",
    "stored_pointer_is_the_hosts": "unreachable-memory",
}
SYCL = {case.name: case for case in cases_in("gpu/deep.cpp")}
SYCL |= {
    name: dataclasses.replace(SYCL[name], rule=rule, line=line_of(SOURCE, "through the table"))
    for name, rule in STORED.items()
}
OPENCL = {case.name: case for case in cases_in("gpu/deep.c")}


def reasons_in(outcome):
    return {kernel["reason"] for kernel in outcome.report["kernels"]}


def assert_checked(run, case):
    """The program prints "right" if the wrong access was skipped, and no other."""
    if case.rule:
        assert_caught(outcome := run("bug"), case)
        assert outcome.stdout == "right\n"
        assert [each["message"].startswith("work-item 77 ") for each in outcome.alarms] == [True]
    assert_silent(outcome := run("ok"))
    assert (outcome.stdout, reasons_in(outcome)) == ("right\n", {None})


@pytest.mark.parametrize(
    ("case", "adapter"), ci_takes_one_each([*SYCL.values()], ["v1", "v2"]), ids=str
)
def test_a_sycl_case(run_case, case, adapter):
    assert_checked(lambda variant: run_case(case, variant, adapter=adapter), case)


@pytest.mark.parametrize(
    ("case", "driver"),
    ci_takes_one_each([case for case in OPENCL.values() if case.rule], ["intel", "pocl"]),
    ids=str,
)
def test_an_opencl_case(run_case, case, driver):
    assert_checked(lambda variant: run_case(case, variant, driver=driver), case)


def test_the_finding_is_the_same_as_on_the_cpu(run_case, urtrace):
    case = SYCL["gather_past_the_end"]
    on_gpu = run_case(case, "bug", "--trace", "saved", MOCK_IS_LATE=1)
    driver = cpu_device(DPCPP)["OCL_ICD_FILENAMES"]
    on_cpu = run_case(case, "bug", ONEAPI_DEVICE_SELECTOR="opencl:cpu", OCL_ICD_FILENAMES=driver)
    saved = urtrace("check", "--profile", "deep", "saved")
    findings = [each.alarms for each in (on_gpu, on_cpu, saved)]
    assert len({(each["message"], file_and_line(each)) for (each,) in findings}) == 1
    assert "launches_only_bounded" in on_gpu.report["unchecked"]
    assert "launches_only_bounded" not in on_cpu.report["unchecked"]


@pytest.mark.parametrize("stage", [1, 2], ids=["its build", "its launch"])
def test_a_kernel_that_the_driver_refuses_runs_as_it_was(run_case, stage):
    given = SYCL["gather_past_the_end"], "ok", "--require-checked=0"
    assert_silent(outcome := run_case(*given, adapter="v1", MOCK_REFUSES_COPIES=stage))
    assert (outcome.stdout, reasons_in(outcome)) == ("right\n", {Reason.DRIVER_REFUSED.words})


def test_a_kernel_with_declared_memory_runs_as_it_was(run_case):
    assert_silent(outcome := run_case(OPENCL["memory_is_declared"], "ok"))
    assert reasons_in(outcome) == {None, Reason.DECLARED_MEMORY.words}


def test_the_default_profile_leaves_a_gpus_kernels_alone(run_case):
    outcome = run_case(OPENCL["past_a_buffer"], "ok", "--profile", "default")
    assert reasons_in(outcome) == {Reason.NOT_CPU.words}
