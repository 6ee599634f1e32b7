"""Programs that call OpenCL, on Intel's CPU driver and on PoCL, each under its own loader."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from cases import assert_caught, assert_silent, cases_in, line_of
from commands import PIPES, compile_c, environment, execute, outcome_of
from matrix import ci_takes, ci_takes_one_each, ci_takes_one_in
from runtimes import NEWEST, PROGRAMS, opencl_driver, prefix_of

from urtrace.run.untraced import UntracedSearch

SOURCES = PROGRAMS / "opencl"
CASES = {case.name: case for case in cases_in("opencl/*.c")}
CLIENT = SOURCES / "client.py"
DRIVERS = ["intel", "pocl"]
RACE = CASES["clone_races_with_its_original"]


def cases_of(*stems):
    return [case for case in CASES.values() if case.source.stem in stems]


@pytest.mark.parametrize(("case", "driver"), ci_takes_one_each(CASES.values(), DRIVERS), ids=str)
def test_case(run_case, case, driver):
    if case.rule:
        outcome = run_case(case, "bug", driver=driver)
        assert_caught(outcome, case)
        assert outcome.status == 23 or case.source.stem != "lifetime"
    outcome = run_case(case, "ok", driver=driver)
    assert_silent(outcome)
    unread = {"kernels_without_spirv", "kernels_not_compiled"}
    if case.source.stem != "layered":  # whose arguments are set unseen, or in command buffers
        unread.add("launches_not_rewritten")
    assert unread.isdisjoint(outcome.report["unchecked"])


@pytest.mark.parametrize("case", ci_takes_one_in(2, cases_of("correct")), ids=str)
def test_deep_and_red_zones_leave_a_correct_program_alone(run_case, case):
    assert_silent(run_case(case, "ok", "--profile", "deep", "--redzone", "64", "--guard"))


def test_every_case_was_found():
    assert len(CASES) == sum(path.read_text().count("\nCASE(") for path in SOURCES.glob("*.c"))


def test_a_finding_names_the_line_in_the_kernel(run_case):
    case = CASES["index_from_data_is_past_the_end"]
    (finding,) = run_case(case, "bug").alarms
    line = line_of(case.source, "the gather") - line_of(case.source, "its first line") + 1
    inner, outer = finding["stack"][:2]
    assert (inner["file"], inner["line"], inner["function"]) == ("<kernel source>", line, "gather")
    assert Path(outer["file"]).name == "deep.c"


def test_a_failed_build_has_its_name_and_its_log(run_case):
    outcome = run_case(CASES["source_that_does_not_build"], "bug", "--notes")
    assert "clBuildProgram failed with CL_BUILD_PROGRAM_FAILURE" in outcome.stderr
    assert any(each.startswith("  | ") and "missing" in each for each in outcome.stderr.split("\n"))


def test_an_unknown_function_is_counted(run_case):
    outcome = run_case(CASES["unknown_command_gives_the_order"], "ok")
    assert outcome.report["unchecked"]["functions_not_known"] == 1


def test_arguments_that_may_be_set_unseen_are_counted(run_case):
    case = CASES["unknown_function_sets_the_arguments"]
    outcome = run_case(case, "ok", "--profile=deep", "--require-checked=0")
    assert_silent(outcome)
    assert outcome.report["unchecked"]["launches_with_unseen_arguments"] == 1


@pytest.mark.parametrize("driver", DRIVERS)
def test_an_extension_that_the_loader_has_too_is_recorded_once(run_case, urtrace, driver):
    run_case(CASES["device_comes_from_gl"], "ok", "--trace", "trace", driver=driver)
    assert urtrace("show", "trace").stdout.count("clGetGLContextInfoKHR(") == 2


def test_aliases_past_the_limit_are_counted(run_case):
    outcome = run_case(CASES["many_readers_of_one_array"], "ok")
    assert outcome.report["unchecked"] == {"buffers_with_many_aliases": 1}


@pytest.fixture
def path_without_compilers(tmp_path):
    (tmp_path / "bin").mkdir()
    for tool in ("addr2line", "ldd"):
        (tmp_path / "bin" / tool).symlink_to(f"/usr/bin/{tool}")
    return tmp_path / "bin"


def test_the_cpu_runtime_needs_no_other_compiler(run_case, path_without_compilers):
    case = CASES["released_buffer_as_an_argument"]
    assert_silent(run_case(case, "ok"))  # which builds the shim
    outcome = run_case(CASES["arguments_of_every_kind"], "ok", PATH=path_without_compilers)
    assert_silent(outcome)
    assert {each["reason"] for each in outcome.report["kernels"]} == {None}


def test_a_binary_from_a_cache_needs_no_other_compiler(urtrace, path_without_compilers, tmp_path):
    """pyopencl fills its cache without urtrace, so only the binary shows the kernel's code."""
    command = "run", "--", sys.executable, CLIENT, "ok"
    variables = opencl_driver("intel") | {"XDG_CACHE_HOME": tmp_path}
    assert execute(*command[2:], **variables).returncode == 0
    assert_silent(urtrace(*command, **variables))  # which builds the shim
    outcome = urtrace(*command, **variables | {"PATH": path_without_compilers})
    assert_silent(outcome)
    assert outcome.report["unchecked"] == {}


def test_without_a_compiler_the_summary_says_what_to_install(
    run_case, opencl_program, path_without_compilers, tmp_path
):
    case = CASES["arguments_of_every_kind"]
    assert_silent(run_case(case, "ok", driver="pocl"))  # which builds the shim
    without_runtime = f"import sys; sys.prefix = {str(tmp_path)!r}; import urtrace.__main__"
    report = tmp_path / "report.json"
    flags = "--runtime", prefix_of(NEWEST), "--report", report
    command = sys.executable, "-c", without_runtime, "run", *flags, "--"
    variables = opencl_driver("pocl") | {"PATH": path_without_compilers}
    run = execute(*command, opencl_program(case.source), case.name, "ok", **variables)
    assert_silent(outcome := outcome_of(run, report))
    assert outcome.report["unchecked"]["kernels_without_compiler"] == 1
    assert "pip install 'urtrace[cpu]'" in outcome.stderr


def test_bare_injection(urtrace, opencl_program, tmp_path):
    shim, report = urtrace("shim", "--api", "opencl").stdout.strip(), tmp_path / "report.json"
    variables = opencl_driver("pocl") | {"OPENCL_LAYERS": shim, "URTRACE_REPORT": report}
    run = execute(opencl_program(RACE.source), RACE.name, "bug", **variables)
    assert_caught(outcome_of(run, report), RACE)


def test_bare_injection_keeps_the_users_layers(urtrace):
    shim = urtrace("shim", "--api", "opencl").stdout.strip()
    again = urtrace("shim", "--api", "opencl", OPENCL_LAYERS=f"{shim}:mine.so")
    assert again.stdout == f"mine.so:{shim}\n"


def test_a_loader_that_ignores_layers_is_named(urtrace, opencl_program, tmp_path):
    loader = (prefix_of(NEWEST) / "lib" / "libOpenCL.so.1").read_bytes()
    (tmp_path / "libOpenCL.so.1").write_bytes(loader.replace(b"OPENCL_LAYERS", b"NOTHING_AT_AL"))
    variables = opencl_driver("intel")
    variables["LD_LIBRARY_PATH"] = f"{tmp_path}:{variables['LD_LIBRARY_PATH']}"
    outcome = urtrace("run", "--", opencl_program(RACE.source), RACE.name, "ok", **variables)
    assert outcome.status == 24
    assert f"its OpenCL loader, {tmp_path}/libOpenCL.so.1, loads no layers" in outcome.stderr


def test_a_loader_that_is_linked_in_is_named(urtrace, tmp_path):
    compile_c(PROGRAMS / "opencl" / "jobs" / "own_loader.c", "-ldl", "-o", tmp_path / "app")
    outcome = urtrace("run", "--", "./app", **opencl_driver("pocl"))
    assert (outcome.status, outcome.stdout) == (24, "1 platform\n")
    assert "it has an OpenCL loader linked in" in outcome.stderr
    assert "--allow-empty" not in outcome.stderr


def test_a_process_with_a_driver_and_no_shim_is_untraced(tmp_path):
    compile_c(PROGRAMS / "opencl" / "jobs" / "own_loader.c", "-ldl", "-o", tmp_path / "app")
    variables = environment(**opencl_driver("pocl"), OPENCL_LAYERS="")
    with subprocess.Popen(tmp_path / "app", env=variables, **PIPES) as process:
        process.stdout.readline()
        search = UntracedSearch(0, {"OPENCL_LAYERS": ""})
        search.stop()
        search.look_at(process.pid)
    ((program, cause),) = search.found().values()
    assert (program, "loader linked in" in cause) == ("app", True)
    search.followed[process.pid] = False
    assert search.found() == {}


def test_a_trace_is_checked_and_read(run_case, urtrace, tmp_path):
    variables = opencl_driver("intel")
    for variant in ("ok", "bug"):
        live = run_case(RACE, variant, "--trace", variant)
    assert urtrace("check", "bug", **variables).report["findings"] == live.report["findings"]
    shown = urtrace("show", "--object", "cl_mem#1", "bug", **variables).stdout
    assert (
        "clSetKernelArg(kernel=cl_kernel#1<set>, arg_index=0, arg_size=8, arg_value=cl_mem#1)"
        in shown
    )
    assert "clEnqueueNDRangeKernel" in urtrace("stats", "bug", **variables).stdout
    assert "cl_event#1" in urtrace("diff", "ok", "bug", **variables).stdout
    assert urtrace("export", "bug", "-o", "bug.json", **variables).status == 0
    assert "set" in {
        each["name"] for each in json.loads((tmp_path / "bug.json").read_text())["traceEvents"]
    }


def test_suppressions_and_own_rules(run_case, tmp_path):
    (tmp_path / "rule.py").write_text(
        "from urtrace.effects.kinds import Launch\n"
        "from urtrace.finding import Problem\n"
        "from urtrace.rule import Rule\n"
        "rule = Rule('wide-launch', 'warning', 'Too wide.')\n"
        "rule.on(Launch)(lambda launch, state, call: [Problem(str(launch.sizes), 'Less.')])\n"
    )
    (tmp_path / "urtrace.yaml").write_text(
        "rule_files: [rule.py]\n"
        "suppressions: [{rule: data-race, call: clEnqueueNDRangeKernel, reason: It is meant.}]"
    )
    outcome = run_case(RACE, "bug")
    assert {(each["rule"], each["message"]) for each in outcome.alarms} == {
        ("wide-launch", "[2048]")
    }


@pytest.mark.parametrize("driver", ci_takes(DRIVERS, "intel"))
def test_pyopencl(urtrace, driver, tmp_path):
    """With Intel's driver, the second run takes the kernel from pyopencl's cache of binaries."""
    variables = opencl_driver(driver) | {"XDG_CACHE_HOME": tmp_path}
    correct = urtrace("run", "--", sys.executable, CLIENT, "ok", **variables)
    assert_silent(correct)
    assert correct.stdout == "6\n"
    (race,) = urtrace("run", "--", sys.executable, CLIENT, "bug", **variables).alarms
    top = race["stack"][0]["file"], race["stack"][0]["line"]
    assert (race["rule"], top) == ("data-race", (str(CLIENT), line_of(CLIENT, "data-race")))


def test_pytest_fails_the_test_that_has_the_bug(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "from client import main\ndef test_ok(): main(False)\ndef test_bug(): main(True)\n"
    )
    variables = opencl_driver("pocl") | {"PYTHONPATH": SOURCES}
    run = execute(sys.executable, "-m", "pytest", "--urtrace", cwd=tmp_path, **variables)
    assert "FAILED test_it.py::test_bug" in run.stdout
    assert "1 failed, 1 passed" in run.stdout


def test_two_loaders_in_one_process(urtrace):
    """pyopencl brings its own loader. The second one is started where it finds no driver."""
    script = """
import ctypes, os, client
other, count = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_uint()
driver, os.environ["OCL_ICD_VENDORS"] = os.environ["OCL_ICD_VENDORS"], os.getcwd()
other.clGetPlatformIDs(0, None, ctypes.byref(count))
os.environ["OCL_ICD_VENDORS"] = driver
print(client.main(False), other.clGetPlatformIDs(0, None, ctypes.byref(count)))
"""
    variables = opencl_driver("pocl") | {"PYTHONPATH": SOURCES}
    outcome = urtrace("run", "--", sys.executable, "-c", script, **variables)
    assert_silent(outcome)
    assert outcome.stdout == "6 -1001\n"
