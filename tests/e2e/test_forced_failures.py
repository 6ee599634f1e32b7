"""`--fail`, on the real runtime."""

import json
import re
import sys

import pytest
from cases import assert_silent, file_and_line, line_of
from commands import execute
from runtimes import PROGRAMS, RUNTIMES, cpu_device, opencl_driver

PATHS, WITH_OPENCL = PROGRAMS / "errors" / "paths.cpp", PROGRAMS / "errors" / "with_opencl.c"
TESTS = """
import subprocess, sys, dpctl.memory, pytest
ALLOCATE = "import dpctl.memory; dpctl.memory.MemoryUSMDevice(8)"

@pytest.fixture
def block():
    yield dpctl.memory.MemoryUSMDevice(8)
    dpctl.memory.MemoryUSMDevice(8)

@pytest.mark.parametrize("again", [1, 2])
@pytest.mark.urtrace(fail="urUSMDeviceAlloc:2..")
def test_passed_in_its_body_alone(block, urtrace, again):
    dpctl.memory.MemoryUSMDevice(8)
    with pytest.raises(dpctl.memory.USMAllocationError):
        dpctl.memory.MemoryUSMDevice(8)
    assert urtrace.calls("urUSMDeviceAlloc")[-1].result == "ERROR_OUT_OF_RESOURCES"

def test_passed_afterwards():
    for _ in range(3):
        dpctl.memory.MemoryUSMDevice(8)

@pytest.mark.urtrace(fail="urUSM*Alloc")
def test_passed_in_a_subprocess():
    assert subprocess.run([sys.executable, "-c", ALLOCATE]).returncode == 1

@pytest.mark.urtrace(fail="urUSMDeviceAlloc:5")
def test_failed_unreached():
    dpctl.memory.MemoryUSMDevice(8)

@pytest.mark.urtrace(fail="urUSMDeviceAloc")
def test_failed_misspelt():
    dpctl.memory.MemoryUSMDevice(8)

@pytest.mark.urtrace(fail="a:b:c")
def test_error_malformed():
    pass
"""


@pytest.fixture
def paths(urtrace, sycl_program):
    def run(variant, *flags, **variables):
        command = ["--", sycl_program(PATHS), variant]
        return urtrace("run", *flags, *command, **cpu_device(RUNTIMES / "dpcpp"), **variables)

    return run


def test_the_error_path_leaks_and_the_trace_marks_the_call(paths, urtrace):
    outcome = paths("careless", "--fail", "urUSM*Alloc:3", "--trace", "t", "--failures")
    assert (outcome.status, outcome.stdout) == (23, "no memory for block 2\n")
    leak, forced = outcome.report["findings"]
    assert (leak["rule"], leak["count"]) == ("usm-leak", 2)
    assert forced["message"] == "urUSMDeviceAlloc was made to fail with OUT_OF_RESOURCES"
    assert file_and_line(forced) == (PATHS.name, line_of(PATHS, "the allocation"))
    assert "-> ERROR_OUT_OF_RESOURCES [forced]" in outcome.stderr
    assert urtrace("check", "t").report["findings"] == outcome.report["findings"]
    calls = map(json.loads, urtrace("show", "t", "--json").stdout.splitlines())
    assert [call["function"] for call in calls if call["forced"]] == ["urUSMDeviceAlloc"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--fail", "urUSM*:2..3"], "block 1"),
        (["--fail", "urUSM*Alloc:4", "--profile", "trace"], "block 3"),
        (["--fail", "urQueueFinish:1", "--profile", "strict"], "DEVICE_LOST"),
        (["--fail", "urQueueFinish:1", "--profile", "deep"], "DEVICE_LOST"),
        (["--fail", "urEnqueue*:1:UR_RESULT_ERROR_INVALID_VALUE"], "INVALID_VALUE"),
    ],
)
def test_a_careful_error_path_draws_no_alarm(paths, flags, said):
    outcome = paths("careful", *flags)
    assert_silent(outcome)
    assert said in outcome.stdout


def test_a_failure_that_is_never_forced_fails_the_run(paths, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("fail: urUSMDeviceAlloc:5")
    outcome = paths("careful")
    assert (outcome.status, outcome.stdout) == (24, "")
    assert "only 4 calls matched" in outcome.stderr


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("urUSMDeviceAloc", "Did you mean urUSMDeviceAlloc?"),
        ("urQueueFinish:DEVICE_LOSS", "Did you mean DEVICE_LOST?"),
        ("urQueueFinish:0", "count from 1"),
        ("urQueueFinish 2", "FUNCTION[:N][:ERROR]"),
        ("clSVMFree", "nothing that can be made to fail"),
        ("u" * 3000, "over 2,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_refused_before_the_run(run, app, given, complaint):
    outcome = run("--fail", given, "--", app, "echo")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert complaint in outcome.stderr


def test_under_bare_injection(urtrace, app, device):
    shim = urtrace("shim", "--", app, **device).stdout.strip()
    variables = {"UR_ADAPTERS_FORCE_LOAD": shim, "URTRACE_FAIL": "urUSMHostAlloc:1 urQueueFinish"}
    run = execute(app, "leak", **device, **variables)
    assert run.returncode == 0, run.stderr
    assert "was made to fail with OUT_OF_HOST_MEMORY" in run.stderr
    assert "urQueueFinish made no call fail" in run.stderr


@pytest.mark.parametrize("driver", ["intel", "pocl"])
def test_opencl(urtrace, opencl_program, driver):
    flags = ["--fail=clCreateBuffer:2", "--fail=clSVMAlloc", "--fail=clFinish:1=out_of_host_memory"]
    command = ["--", opencl_program(WITH_OPENCL), "two_buffers", "ok"]
    outcome = urtrace("run", *flags, *command, **opencl_driver(driver))
    assert (outcome.status, outcome.stdout) == (23, "1 -4 1 -6\n"), outcome.stderr
    (leak,) = outcome.alarms
    assert file_and_line(leak) == (WITH_OPENCL.name, line_of(WITH_OPENCL, "the first"))


def test_the_pytest_marker(device, tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    run = execute(sys.executable, "-m", "pytest", "--urtrace", "-v", cwd=tmp_path, **device)
    ends = re.findall(r"::test_([a-z]+)_\S+ ([A-Z]+) ", run.stdout)
    assert len(ends) == 7
    assert all(wanted.upper() == got for wanted, got in ends), run.stdout
    assert "only 1 call matched" in run.stdout
    assert "Did you mean urUSMDeviceAlloc?" in run.stdout
