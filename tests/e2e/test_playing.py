"""The CPU device plays a GPU: what programs see of it, however urtrace is started."""

import json
import sys

import pytest
from cases import assert_caught, assert_silent, cases_in
from commands import execute, outcome_of
from matrix import ci_takes, ci_takes_one_in
from runtimes import (
    PROGRAMS,
    RELEASES,
    ROOT,
    RUNTIMES,
    cpu_device,
    opencl_driver,
)

from urtrace.config.gpus import built_in_gpus

OPENCL, SYCL = (PROGRAMS / "portability" / name for name in ("opencl.c", "limits.cpp"))
GPUS = built_in_gpus()
OF_INTEL = [name for name, gpu in GPUS.items() if gpu.ip_version]
DPCPP = RUNTIMES / "dpcpp"


def seen(outcome):
    """What a `describe` case has printed."""
    assert_silent(outcome)
    name, *numbers = outcome.stdout.split("|")
    return name, *map(int, numbers)


def expected_of(name):
    gpu = GPUS[name]
    return gpu.name, gpu.limits.work_group_size, "fp64" in gpu.features, min(gpu.sub_group_sizes)


@pytest.fixture
def describe(urtrace, opencl_program, sycl_program):
    def run(api, *flags, **variables):
        program = sycl_program(SYCL) if api == "sycl" else opencl_program(OPENCL)
        device = cpu_device(DPCPP) if api == "sycl" else opencl_driver(api)
        return urtrace("run", *flags, "--", program, "describe", "ok", **device | variables)

    return run


@pytest.mark.parametrize("name", GPUS)
def test_sycl_selects_the_gpu_and_runs_at_its_width(describe, name):
    required = 32 * (32 in GPUS[name].sub_group_sizes)
    assert seen(describe("sycl", "--gpu", name)) == (*expected_of(name), required)


@pytest.mark.parametrize("driver", ["intel", "pocl"])
@pytest.mark.parametrize("name", ci_takes(list(GPUS), "iris-xe", "mi250x"))
def test_opencl_finds_only_the_gpu(describe, driver, name):
    *answers, chosen_group = seen(describe(driver, "--gpu", name))
    assert tuple(answers) == expected_of(name)
    assert chosen_group <= GPUS[name].limits.work_group_size


@pytest.mark.parametrize("api", ["sycl", "intel", "pocl"])
@pytest.mark.parametrize("profile", ci_takes(["default", "deep", "advice", "strict"], "deep"))
def test_another_size_of_sub_group(describe, api, profile):
    flags = "--gpu", "arc-a770", "--sub-group-size", "16", "--profile", profile
    outcome = describe(api, *flags)
    assert seen(outcome)[3] == 16
    assert all(each["checked"] == (profile == "deep") for each in outcome.report["kernels"])


@pytest.mark.parametrize("size", [8, 32])
def test_a_size_of_sub_group_needs_no_gpu(urtrace, sycl_program, size):
    command = "--sub-group-size", size, "--", sycl_program(SYCL), "width", "ok"
    assert urtrace("run", *command, **cpu_device(DPCPP)).stdout == f"cpu {size}\n"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--gpu", "a770"], "Did you mean arc-a770?"),
        (["--gpu", "mine.yaml"], "there is no file"),
        (["--gpu", "h100", "--sub-group-size", "16"], "has no sub-groups of 16. Choose from 32."),
    ],
)
def test_bad_input_runs_nothing(describe, flags, complaint):
    outcome = describe("intel", *flags)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert complaint in outcome.stderr


def test_with_no_cpu_driver_the_run_says_what_to_install(describe):
    outcome = describe("intel", "--gpu", "h100", OCL_ICD_FILENAMES="", OCL_ICD_VENDORS="/none")
    assert outcome.status != 0
    assert "--gpu needs an OpenCL driver for the CPU" in outcome.stderr


def test_a_gpu_that_the_cpu_cannot_play(describe, tmp_path):
    text = (ROOT / "configs" / "gpus" / "h100.yaml").read_text()
    (tmp_path / "odd.yaml").write_text(
        text.replace("sub_group_sizes: [32]", "sub_group_sizes: [48]")
    )
    outcome = describe("intel", "--gpu", "odd.yaml")
    assert outcome.status != 0
    assert "none of the sub-group sizes of the GPU: 48" in outcome.stderr


def test_real_gpus_are_hidden_whatever_the_selector_says(describe, mock_driver):
    variables = mock_driver(DPCPP, "v2")
    assert seen(describe("sycl", "--gpu", "h100", **variables))[0] == GPUS["h100"].name


def test_another_opencl_driver_is_hidden(describe):
    both = ":".join(str(opencl_driver(each)["OCL_ICD_FILENAMES"]) for each in ("pocl", "intel"))
    assert seen(describe("intel", "--gpu", "h100", OCL_ICD_FILENAMES=both))[0] == GPUS["h100"].name


@pytest.mark.parametrize("release", ci_takes(RELEASES[:-1], RELEASES[0]))
def test_older_release(run_case, release):
    (case,) = [each for each in cases_in("ur/*.c") if each.name == "copy_raw"]
    outcome = run_case(case, "bug", "--gpu", "arc-b580", release=release)
    assert_caught(outcome, case)
    assert outcome.report["gpu"] == "arc-b580"


@pytest.mark.parametrize(
    "case", ci_takes_one_in(12, [each for each in cases_in("deep/*.cpp") if each.rule]), ids=str
)
def test_the_other_checks_still_work(run_case, case):
    assert_caught(run_case(case, "bug", "--gpu", "mi250x"), case)


def test_spirv_without_sub_groups_builds_under_a_wide_gpu(run_case):
    (case,) = [each for each in cases_in("portability/*.c") if each.name == "saturating_conversion"]
    outcome = run_case(case, "ok", "--profile", "deep")
    assert_silent(outcome)
    assert [each["checked"] for each in outcome.report["kernels"]] == [1]


# ---- The ways to start urtrace ----


@pytest.mark.parametrize("api", ["sycl", "opencl"])
def test_bare_injection(urtrace, opencl_program, sycl_program, tmp_path, api):
    program = sycl_program(SYCL) if api == "sycl" else opencl_program(OPENCL)
    variables = cpu_device(DPCPP) if api == "sycl" else opencl_driver("intel")
    shim = urtrace("shim", "--", program, **variables).stdout.strip()
    variables |= {"OPENCL_LAYERS": shim} if api == "opencl" else {"UR_ADAPTERS_FORCE_LOAD": shim}
    variables |= {"URTRACE_GPU": "h100", "URTRACE_REPORT": tmp_path / "r.json"}
    run = execute(program, "describe", "ok", cwd=tmp_path, **variables)
    assert seen(outcome_of(run, tmp_path / "r.json"))[:4] == expected_of("h100")


def test_a_selector_that_the_command_sets_itself_is_pointed_out(urtrace, sycl_program):
    command = "env", "ONEAPI_DEVICE_SELECTOR=opencl:cpu", sycl_program(SYCL), "width", "ok"
    outcome = urtrace("run", "--gpu", "h100", "--", *command, **cpu_device(DPCPP))
    assert outcome.status == 1
    assert "ONEAPI_DEVICE_SELECTOR may hide the played GPU" in outcome.stderr


def test_a_saved_trace_keeps_its_gpu(urtrace, opencl_program):
    command = "--gpu", "uhd-620", "--", opencl_program(OPENCL), "group_of_512", "bug"
    recorded = urtrace(
        "run", "--profile", "trace", "--trace", "t", *command, **opencl_driver("intel")
    )
    assert recorded.rules == []
    outcome = urtrace("check", "t")
    assert (outcome.rules, outcome.report["gpu"]) == (["launch-over-limit"], "uhd-620")


def test_ctest_plays_the_gpu_that_the_config_names(urtrace, opencl_program, tmp_path):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci" / "ours.yaml").write_text((ROOT / "configs/gpus/uhd-620.yaml").read_text())
    (tmp_path / "ci" / "urtrace.yaml").write_text("gpu: ours.yaml")
    test = f"add_test(groups {opencl_program(OPENCL)} group_of_512 bug)"
    (tmp_path / "CTestTestfile.cmake").write_text(test)
    outcome = urtrace("run", "--config", "ci/urtrace.yaml", "--", "ctest", **opencl_driver("intel"))
    (finding,) = outcome.report["findings"]
    assert (finding["tests"], outcome.report["gpu"]) == (["groups"], "ours.yaml")


def test_pytest_plays_it_for_dpctl_and_pyopencl(device, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import dpctl, pyopencl\n"
        "def test_dpctl():\n"
        "    assert 'Iris' in dpctl.SyclQueue('gpu').sycl_device.name\n"
        "def test_pyopencl():\n"
        "    (gpu,) = pyopencl.get_platforms()[0].get_devices(pyopencl.device_type.GPU)\n"
        "    assert 'Iris' in gpu.name and 'fp64' not in gpu.extensions + gpu.platform.extensions\n"
    )
    flags = "--urtrace", "--urtrace-gpu=iris-xe", "--urtrace-report=r.json"
    run = execute(sys.executable, "-m", "pytest", *flags, cwd=tmp_path, **device)
    assert run.returncode == 0, run.stdout + run.stderr
    assert json.loads((tmp_path / "r.json").read_text())["gpu"] == "iris-xe"


# ---- oneMKL ----


@pytest.mark.parametrize("name", ci_takes(OF_INTEL, "arc-b580"))
def test_onemkl_launches_kernels_with_right_results(run, name):
    script = PROGRAMS / "jobs" / "with_onemkl.py"
    outcome = run("--gpu", name, "--profile", "deep", "--", sys.executable, script)
    assert_silent(outcome)
    checked = {each["name"]: each["checked"] for each in outcome.report["kernels"]}
    assert "sgemm_kernel" in checked
    assert any(count for kernel, count in checked.items() if "oneapi::mkl" in kernel)
    assert "processes_with_onemkl" not in outcome.report["unchecked"]
