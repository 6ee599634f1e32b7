"""A runtime whose loader is built into libsycl, and that has no libur_loader.so.0."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cases import assert_caught, assert_silent, cases_in
from commands import execute
from filelock import FileLock
from matrix import ci_takes, ci_takes_one_each, param
from runtimes import NEWEST, PROGRAMS, RUNTIMES, cpu_device, prefix_of

from urtrace.api.ur.built_in import probe_built_in

SOURCE = PROGRAMS / "jobs" / "built_in.cpp"
CASES = {case.name: case for case in cases_in("jobs/built_in.cpp")}
KINDS = ["whole", "stripped", "headerless"]
SAMPLED = ["usm_buffers_and_host_tasks", "deep_overrun_by_index", "deep_host_reads_too_early"]
OLDER = "2026.1.2"
PACKAGES = Path("lib", f"python3.{sys.version_info.minor}", "site-packages")
ONLY_OPENCL = "only the calls that reach OpenCL can be checked"
DANGLING = """
import dpctl.memory as m

def test_copy():
    assert "built-in" in next(line for line in open("/proc/self/maps") if "libsycl." in line)
    freed = m.MemoryUSMDevice(64)
    view = type("View", (), {"__sycl_usm_array_interface__": freed.__sycl_usm_array_interface__})
    source = m.as_usm_memory(view())
    del freed
    source.copy_from_host(b"results")
"""


@pytest.fixture(scope="session")
def layout(builds):
    """Gives a prefix of links to the newest runtime's files, with its own libsycl and no loader."""
    newest = prefix_of(NEWEST)

    def make(prefix, kind):
        for folder in ("lib", "include"):
            (prefix / folder).mkdir(parents=True)
        for path in (newest / "lib").iterdir():
            if not path.name.startswith(("libur_loader", "libsycl.so", "python")):
                (prefix / "lib" / path.name).symlink_to(path)
        sycl = shutil.copy(newest / "lib" / "libsycl.so.9", prefix / "lib")
        for name in ["CL"] if kind == "headerless" else ["CL", "unified-runtime"]:
            (prefix / "include" / name).symlink_to(newest / "include" / name)
        if kind == "stripped":
            subprocess.run(["strip", sycl], check=True)
        if kind == "stale":
            shutil.copy(prefix_of(OLDER) / "lib" / "libur_loader.so.0", prefix / "lib")
        if kind == "whole":  # dpctl finds libsycl from its own folder
            (prefix / PACKAGES).mkdir(parents=True)
            subprocess.run(
                ["cp", "-rs", newest / PACKAGES / "dpctl", prefix / PACKAGES], check=True
            )

    def prefix_for(kind="whole"):
        prefix = builds / "built-in" / kind
        with FileLock(f"{prefix}.lock"):
            if not prefix.exists():
                make(prefix, kind)
        return prefix

    return prefix_for


@pytest.fixture
def program(newest_sycl_program):
    return newest_sycl_program(SOURCE)


def on_cpu(prefix):
    """Another release's loader is within reach, both ways."""
    older = prefix_of(OLDER)
    paths = {"LD_LIBRARY_PATH": f"{prefix}/lib:{older}/lib", "CMPLR_ROOT": older}
    return cpu_device(prefix) | paths


@pytest.fixture
def with_gpus(mock_driver):
    """The CPU device, and three mock GPUs."""

    def variables(prefix, adapter):
        return cpu_device(prefix) | mock_driver(prefix, adapter) | {"ONEAPI_DEVICE_SELECTOR": "*:*"}

    return variables


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        param(name, kind, in_ci=kind in ("headerless", "whole") and name in SAMPLED)
        for name in CASES
        for kind in KINDS
    ],
)
def test_case_on_the_cpu(urtrace, layout, program, name, kind):
    flags = ["--profile", "deep"] * name.startswith(("deep_", "polls_"))
    for variant in ("ok", "bug") if CASES[name].rule else ("ok",):
        outcome = urtrace("run", *flags, "--", program, name, variant, **on_cpu(layout(kind)))
        assert_silent(outcome) if variant == "ok" else assert_caught(outcome, CASES[name])
        assert "launches_not_rewritten" not in outcome.report["unchecked"]
        assert (ONLY_OPENCL in outcome.stderr) == (kind == "headerless")


@pytest.mark.parametrize(
    ("name", "adapter"),
    ci_takes_one_each(
        ["usm_buffers_and_host_tasks", "copy_after_free", "missing_dependency"], ["v1", "v2"]
    ),
)
def test_case_on_level_zero(urtrace, layout, mock_driver, program, name, adapter):
    command, variables = ["run", "--", program, name], mock_driver(layout(), adapter)
    assert_silent(urtrace(*command, "ok", **variables))
    if CASES[name].rule:
        assert_caught(urtrace(*command, "bug", **variables), CASES[name])


@pytest.mark.parametrize("adapter", ["v1", "v2"])
def test_the_program_sees_the_same_devices(urtrace, layout, with_gpus, program, adapter):
    command, variables = [program, "uses_each_device", "ok"], with_gpus(layout(), adapter)
    outcome = urtrace("run", "--", *command, **variables)
    assert_silent(outcome)
    assert outcome.stdout == execute(*command, **variables).stdout
    assert (outcome.stdout.count("OpenCL"), outcome.stdout.count("Level-Zero")) == (1, 3)
    assert ("V2" in outcome.stdout) == (adapter == "v2")


def test_the_calls_are_those_of_the_ordinary_layout(urtrace, layout, device, program):
    def calls(variables):
        log = urtrace("run", "--log", "--", program, "copy_too_long", "ok", **variables).stderr
        return [line.split()[2].partition("(")[0] for line in log.splitlines() if " t1 " in line]

    traced = calls(on_cpu(layout()))
    assert traced == calls(device)
    assert (traced.count("urUSMFree"), {name[:2] for name in traced}) == (1, {"ur"})


def test_with_no_header_a_gpu_makes_the_run_incomplete(urtrace, layout, with_gpus, program):
    command = ["run", "--", program, "uses_each_device", "ok"]
    variables = with_gpus(layout("headerless"), "v2")
    outcome = urtrace("run", "--trace", "t", *command[1:], **variables)
    assert (outcome.status, outcome.stdout.count("Level-Zero")) == (24, 3)
    assert outcome.stderr.count("SYCL has devices through libze_mock.so") == 1
    assert urtrace("check", "t").status == 24
    assert urtrace(*command, **variables | {"ONEAPI_DEVICE_SELECTOR": "level_zero:*"}).status == 24
    assert_silent(urtrace(*command, **variables | {"ONEAPI_DEVICE_SELECTOR": "opencl:*"}))


@pytest.mark.parametrize(
    ("kind", "api", "variable"),
    [("whole", "ur", "UR_ADAPTERS_FORCE_LOAD"), ("headerless", "opencl", "OPENCL_LAYERS")],
)
def test_bare_injection(urtrace, layout, program, kind, api, variable):
    variables = on_cpu(layout(kind))
    variables[variable] = urtrace("shim", "--api", api, **variables).stdout.strip()
    assert execute(program, "copy_after_free", "ok", **variables).returncode == 0
    run = execute(program, "copy_after_free", "bug", **variables)
    assert (run.returncode, run.stderr.count("error[usm-use-after-free]")) == (23, 1)


def test_with_no_header_an_adapter_that_is_a_file_is_checked_too(urtrace, layout, sycl_program):
    case = next(case for case in cases_in("sycl/memory.cpp") if case.name == "copy_after_free")
    shim = urtrace("shim", "--api", "opencl", **on_cpu(layout("headerless"))).stdout.strip()
    variables = cpu_device(RUNTIMES / "dpcpp") | {"OPENCL_LAYERS": shim}
    assert execute(sycl_program(case.source), case.name, "ok", **variables).returncode == 0
    run = execute(sycl_program(case.source), case.name, "bug", **variables)
    assert (run.returncode, f"memory.cpp:{case.line} in" in run.stderr) == (23, True)


def test_with_no_header_there_is_no_shim_for_ur(urtrace, layout):
    outcome = urtrace("shim", **on_cpu(layout("headerless")))
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "urtrace shim --api opencl" in outcome.stderr


def test_pytest(layout, tmp_path):
    prefix = layout()
    (tmp_path / "test_it.py").write_text(DANGLING)
    flags = ["--urtrace", f"--urtrace-runtime={prefix}", "--urtrace-report=report.json"]
    variables = on_cpu(prefix) | {"PYTHONPATH": prefix / PACKAGES}
    run = execute(sys.executable, "-m", "pytest", *flags, cwd=tmp_path, **variables)
    findings = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert [(f["rule"], f["stack"][0]["line"]) for f in findings] == [("usm-use-after-free", 10)]
    assert run.returncode == 1


@pytest.mark.parametrize("kind", ci_takes(KINDS, "headerless"))
def test_what_dpctl_and_dpnp_keep_is_no_leak(urtrace, layout, kind):
    prefix, script = layout(kind), "import dpnp; print(int(dpnp.arange(100).sum()))"
    python = ["env", f"LD_PRELOAD={prefix}/lib/libsycl.so.9", sys.executable]
    outcome = urtrace("run", "--runtime", prefix, "--", *python, "-c", script, **on_cpu(prefix))
    assert_silent(outcome)
    assert outcome.stdout == "4950\n"


def test_doctor(urtrace, layout, with_gpus):
    outcome = urtrace("doctor", **with_gpus(layout(), "v2"))
    assert f"found    runtime         {layout()}/lib/libsycl.so.9\n" in outcome.stdout
    (devices,) = [line for line in outcome.stdout.splitlines() if "found    devices" in line]
    assert (outcome.status, devices.count("Mock GPU"), devices.count(";")) == (0, 3, 3)


def test_a_shim_of_another_release_is_refused(urtrace, layout, program):
    command = ["--runtime", prefix_of(OLDER), "--", program, "leaked_memory", "ok"]
    outcome = urtrace("run", *command, **on_cpu(layout()))
    assert outcome.status == 2
    assert f"--runtime {layout()}/lib" in outcome.stderr


def test_a_loader_of_another_release_is_refused(urtrace, layout, app):
    outcome = urtrace("run", "--runtime", layout(), "--", app, **on_cpu(layout()))
    assert (outcome.status, "built for another runtime" in outcome.stderr) == (2, True)


def test_a_header_of_another_release_is_refused(urtrace, layout):
    headers = prefix_of(OLDER) / "include"
    outcome = urtrace("shim", "--runtime", layout(), "--headers", headers)
    assert (outcome.status, "belongs to another runtime" in outcome.stderr) == (2, True)


@pytest.mark.only_with_all
def test_a_loader_that_another_release_has_left_is_passed_over(urtrace, layout, program):
    outcome = urtrace("run", "--", program, "copy_after_free", "bug", **on_cpu(layout("stale")))
    assert_caught(outcome, CASES["copy_after_free"])


@pytest.mark.only_with_all
def test_tables_that_cannot_be_placed_leave_opencl(urtrace, layout, program):
    flags = ["--headers", prefix_of(OLDER) / "include"]
    outcome = urtrace(
        "run", *flags, "--", program, "copy_after_free", "bug", **on_cpu(layout("stripped"))
    )
    assert_caught(outcome, CASES["copy_after_free"])
    assert ONLY_OPENCL in outcome.stderr


def test_a_stripped_library_gives_the_same_functions(layout, header_of, tmp_path):
    def probe(kind):
        sycl = layout(kind) / "lib" / "libsycl.so.9"
        return probe_built_in(sycl, header_of(NEWEST), "UR_ADAPTERS_FORCE_LOAD", ["cc"], tmp_path)

    named, stripped = probe("whole"), probe("stripped")
    assert stripped.layout == named.layout
    # Without names, the function that urLoaderInit passes its arguments to stands for it.
    differing = {name for name, _ in named.functions.items() ^ stripped.functions.items()}
    assert differing == {"urLoaderInit", "urLoaderTearDown"}
