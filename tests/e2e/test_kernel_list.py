"""The list of launched kernels and --require-checked, on real drivers and through each way in."""

import json
import os
import shutil
import sys
from pathlib import Path

import msgspec
import pytest
from cases import cases_in
from commands import URTRACE, execute, outcome_of
from matrix import ONLY_WITH_ALL, ci_takes
from runtimes import PROGRAMS, ROOT, opencl_driver, require

from urtrace.trace import saved
from urtrace.trace.batch import Batch
from urtrace.trace.records import Touched

DEEP = "--profile=deep"


@pytest.fixture
def launches(opencl_program):
    """A kernel whose name begins with "assembly" has inline assembly, and cannot be checked."""
    return opencl_program(PROGRAMS / "opencl" / "jobs" / "launches.c")


@pytest.fixture
def run_with(urtrace, launches):
    def run(*flags, words, driver="intel"):
        return urtrace("run", *flags, "--", launches, *words.split(), **opencl_driver(driver))

    return run


def figures(report):
    return {each["name"]: (each["launches"], each["checked"]) for each in report["kernels"]}


@pytest.mark.parametrize("driver", ["intel", "pocl"])
def test_each_kernel_is_listed_live_and_from_its_trace(run_with, urtrace, driver):
    words = "plain assembly plain empty refused"
    live = run_with(DEEP, "--trace=t", words=words, driver=driver)
    assembly, plain = live.report["kernels"]
    assert plain == {"name": "plain", "launches": 2, "checked": 2, "reason": None}
    assert figures(live.report)["assembly"] == (1, 0)
    group = f"urtrace: 1 kernel not checked inside: {assembly['reason']}\n    assembly\n  help: "
    assert group in live.stderr
    assert "urtrace: 1 of 2 kernels checked inside\n" in live.stderr
    assert "unchecked" not in live.stderr
    assert urtrace("check", "t").report["kernels"] == live.report["kernels"]


@pytest.mark.parametrize("driver", ci_takes(["intel", "pocl"], "pocl"))
def test_a_correct_program_is_told_how_much_was_checked(run_with, driver):
    hint = "; for that, and for forgotten waits, use the default profile on a CPU device"
    sampled = (
        "urtrace: sampled races and unwritten values in 1 of 1 launch, and the host's accesses at "
        "1 of 1 command; --profile deep checks all"
    )
    for profile, checked in (("calls", 0), ("default", 1), ("deep", 1)):
        outcome = run_with("--profile", profile, words="plain", driver=driver)
        share, *between, last = outcome.stderr.splitlines()
        assert share == f"urtrace: {checked} of 1 kernel checked inside{hint * (not checked)}"
        assert between == [sampled] * (profile == "default")
        assert (outcome.status, last.endswith("no findings")) == (0, True)


def test_the_default_names_a_kernel_that_it_cannot_check_and_passes(run_with):
    outcome = run_with(words="assembly")
    assert (outcome.status, figures(outcome.report)) == (0, {"assembly": (1, 0)})
    assert "urtrace: 1 kernel not checked inside: " in outcome.stderr
    assert run_with("--require-checked=1", words="assembly").status == 24


def test_a_deep_run_that_checks_no_kernel_is_incomplete(run_with, urtrace, tmp_path):
    outcome = run_with(DEEP, "--trace=t", words="assembly")
    assert (outcome.status, outcome.report["complete"]) == (24, False)
    assert "incomplete: no kernel could be checked inside" in outcome.stderr
    assert "no findings" not in outcome.stderr
    assert urtrace("check", "t").status == 24
    assert urtrace("check", "t", "--require-checked=0").status == 0

    checks = "deep_checks: {bounds: false, unwritten: false, races: false}"
    (tmp_path / "urtrace.yaml").write_text(checks)
    outcome = run_with(DEEP, words="assembly")
    assert (outcome.status, "since deep_checks turns that off" in outcome.stderr) == (0, True)


@pytest.mark.parametrize(
    ("words", "status"), [("plain assembly", 24), ("racy assembly", 23), ("assembly fail", 7)]
)
def test_a_finding_and_the_programs_status_come_before_the_gate(run_with, words, status):
    outcome = run_with(DEEP, "--require-checked=51", words=words)
    assert (outcome.status, outcome.report["complete"]) == (status, False)
    assert "and --require-checked asks for 51%" in outcome.stderr


def test_processes_are_merged_by_the_kernels_name(urtrace, launches, tmp_path):
    script = f"{launches} plain assembly; {launches} plain other"
    live = urtrace("run", DEEP, "--trace=t", "--", "sh", "-c", script, **opencl_driver("intel"))
    assert figures(live.report) == {"assembly": (1, 0), "other": (1, 1), "plain": (2, 2)}
    (tmp_path / "urtrace.yaml").write_text("require_checked: 66.7")
    later = urtrace("check", "t")
    assert (later.status, later.report["kernels"]) == (24, live.report["kernels"])
    assert "66.6% of the kernels were checked inside (2 of 3)" in later.stderr
    assert urtrace("check", "t", URTRACE_REQUIRE_CHECKED="66.6%").status == 0


@pytest.mark.parametrize("profile", ["calls", "trace"])
def test_a_trace_made_without_deep_does_not_pass_for_a_deep_one(run_with, urtrace, profile):
    live = run_with("--profile", profile, "--trace=t", words="plain plain")
    assert (live.status, figures(live.report)) == (0, {"plain": (2, 0)})
    later = urtrace("check", DEEP, "t")
    assert (later.status, later.report["kernels"]) == (24, live.report["kernels"])
    assert "the trace was not made under --profile deep" in later.stderr


def test_a_recording_with_no_report_keeps_what_the_source_means(urtrace, launches, tmp_path):
    """Only without a report does the trace profile leave its records undecoded."""
    command = URTRACE, "run", "--profile=trace", "--trace=t", "--", launches, "plain"
    assert execute(*command, cwd=tmp_path, **opencl_driver("intel")).returncode == 0
    report = urtrace("check", "t").report
    assert (figures(report), report["unchecked"]) == (
        {"plain": (1, 0)},
        {"processes_only_recorded": 1},
    )


@pytest.mark.parametrize("value", ["101", "-1", "nan", "most", "%"])
def test_a_bad_percentage_is_refused(urtrace, tmp_path, value):
    outcome = urtrace("check", f"--require-checked={value}", ".")
    assert (outcome.status, "is not a percentage from 0 to 100" in outcome.stderr) == (2, True)
    (tmp_path / "urtrace.yaml").write_text(f"require_checked: '{value}'")
    outcome = urtrace("check", ".")
    assert (outcome.status, "It takes a number from 0 to 100" in outcome.stderr) == (2, True)


@pytest.mark.parametrize(
    ("trace", "kernels"),
    [("0.1.0/trace", {"app::saxpy<float>": (1, 0)}), ("0.2.0/deep", {"count": (1, 1)})],
)
def test_released_traces_list_their_kernels(urtrace, trace, kernels):
    assert figures(urtrace("check", ROOT / "tests" / "released" / trace).report) == kernels


def test_format_2_has_no_reasons(run_with, urtrace, tmp_path, monkeypatch):
    """Each record gets a chunk of its own, so that a SKIPPED is apart from its TOUCHED."""
    run_with(DEEP, "--trace=new", words="assembly plain assembly")
    start, *chunks = saved.read_chunks(*saved.trace_files(tmp_path / "new"))
    monkeypatch.setattr(saved, "VERSION", 2)
    (tmp_path / "old").mkdir()
    writer = saved.TraceWriter(tmp_path / "old", start.pid, start.api, run=start.run)
    for chunk in chunks:
        if not isinstance(chunk, saved.Records):
            writer.write(chunk)
            continue
        for record in Batch(chunk.length, chunk.data).decode():
            fields = msgspec.msgpack.decode(msgspec.msgpack.encode(record))
            kept = fields[:5] if isinstance(record, Touched) else fields
            writer.write(saved.Records(1, msgspec.msgpack.encode(kept)))
    outcome = urtrace("check", "old")
    assert (outcome.status, figures(outcome.report)) == (0, {"assembly": (2, 0), "plain": (1, 1)})
    assert "older release" in outcome.report["kernels"][0]["reason"]


@ONLY_WITH_ALL
def test_source_with_no_compiler_names_the_command_that_brings_one(launches, tmp_path):
    """urtrace looks for Intel's compiler in its own environment, so it is given an empty one."""
    script = f"import sys; sys.prefix = '{tmp_path}'; import urtrace.__main__"
    (tools := tmp_path / "bin").mkdir()
    for name in ("cc", "as", "ld"):
        (tools / name).symlink_to(Path(shutil.which(name, path=os.defpath)).resolve())
    flags = DEEP, f"--runtime={sys.prefix}"
    variables = opencl_driver("pocl") | {"PATH": tools}
    run = execute(sys.executable, "-c", script, "run", *flags, "--", launches, "plain", **variables)
    assert run.returncode == 24, run.stderr
    assert "    plain\n  help: Run `pip install intel-opencl-rt`" in run.stderr


def test_on_a_gpu_a_native_kernel_is_named_and_so_are_the_checks_that_are_left_out(run_case):
    (case,) = (each for each in cases_in("gpu/native.cpp") if each.name == "imported_kernel_races")
    outcome = run_case(case, "ok", DEEP)
    reasons = {each["reason"] for each in outcome.report["kernels"]}
    assert (outcome.status, reasons) == (0, {None, "the kernel is shared with native code"})
    assert outcome.stderr.count("unchecked") == outcome.stderr.count("only bounds are") == 1


# ---- pytest, CTest and bare injection ----


@pytest.mark.parametrize("workers", [pytest.param("0", marks=ONLY_WITH_ALL), "2"])
def test_pytest(launches, tmp_path, workers):
    (tmp_path / "test_it.py").write_text(
        "import pytest, subprocess\n"
        "@pytest.mark.parametrize('kernel', ['other', 'assembly'])\n"
        f"def test_it(kernel): subprocess.run(['{launches}', 'plain', kernel], check=True)\n"
    )
    flags = "--urtrace-profile=deep", "--urtrace-require-checked=70", "--urtrace-report=r.json"
    command = sys.executable, "-m", "pytest", "--urtrace", "-n", workers, *flags
    run = execute(*command, cwd=tmp_path, **opencl_driver("intel"))
    assert (run.returncode, "2 passed" in run.stdout) == (24, True), run.stdout
    assert "\n    assembly\n" in run.stdout
    report = json.loads((tmp_path / "r.json").read_text())
    assert figures(report) == {"assembly": (1, 0), "other": (1, 1), "plain": (2, 2)}


def test_ctest(launches, tmp_path):
    require(Path(shutil.which("cmake") or "/usr/bin/cmake"))
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\nproject(p NONE)\nenable_testing()\n"
        f"add_test(NAME whole COMMAND {launches} plain)\n"
        f"add_test(NAME half COMMAND {launches} plain assembly)\n"
        "add_test(NAME no_kernel COMMAND true)\nfind_package(urtrace REQUIRED)\n"
    )
    given = f"-Durtrace_DIR={ROOT}/urtrace/cmake", f"-DURTRACE_EXECUTABLE={URTRACE}"
    options = f"-DURTRACE_OPTIONS={DEEP};--require-checked=100"
    assert execute("cmake", "-B", "build", *given, options, cwd=tmp_path).returncode == 0
    command = "ctest", "--test-dir", "build", "--output-on-failure"
    said = execute(*command, cwd=tmp_path, **opencl_driver("intel")).stdout
    assert ("1 tests failed out of 3" in said, "half (Failed)" in said) == (True, True), said
    assert "1 of 2 kernels checked inside" in said


def test_bare_injection(urtrace, launches, tmp_path):
    variables, report = opencl_driver("intel"), tmp_path / "bare.json"
    variables |= {"OPENCL_LAYERS": urtrace("shim", "--", launches, **variables).stdout.strip()}
    variables |= {"URTRACE_PROFILE": "deep", "URTRACE_REPORT": report}
    outcome = outcome_of(execute(launches, "assembly", cwd=tmp_path, **variables), report)
    assert (outcome.status, figures(outcome.report)) == (24, {"assembly": (1, 0)})
    assert "\n    assembly\n" in outcome.stderr
