"""The part of the test matrix that CI takes: it has every case, and a new case does not move it."""

import re
import shutil
import sys

import pytest
from cases import cases_in
from commands import execute
from runtimes import RELEASES, ROOT

# By folder: the test that runs each case with its bug, and the test that runs it without.
IN_TEST_CASES = "test_bug_is_caught_at_its_line", "test_correct_program_is_left_alone"
TESTS = {
    **dict.fromkeys(["ur", "sycl", "deep"], IN_TEST_CASES),
    "opencl": ("test_case",) * 2,
    "portability": ("test_bug_is_an_error_at_its_line", "test_correct_program_is_left_alone"),
    **dict.fromkeys(["memory", "vendors"], ("test_case",) * 2),
    "gpu": (r"test_(\w+_)?case",) * 2,
    "binaries": ("test_ahead_of_time",) * 2,
    "slow": ("test_a_mistake_is_named_at_its_line",) * 2,
    "endings": (r"test_a_(crash|hang)_\w+", "test_a_correct_program_is_left_alone"),
}


def collected(root, *flags):
    flags += "--collect-only", "--quiet", "--assert=plain", "-p", "no:cacheprovider"
    run = execute(sys.executable, "-m", "pytest", *flags, "tests/e2e", cwd=root)
    assert run.returncode == 0, run.stdout
    return {line.partition("::")[2] for line in run.stdout.splitlines() if "::" in line}


@pytest.fixture(scope="module")
def in_ci():
    return collected(ROOT)


def test_ci_runs_each_case_with_its_bug_and_without(in_ci):
    listing = "\n".join(in_ci)
    for case in cases_in("*/*.c*"):
        folder = case.source.parent.name
        if folder == "jobs" or (folder, case.source.suffix) == ("memory", ".cpp"):
            continue  # CI has time for only some of these
        is_run_by_name = case.source.name == "user_event.c" or folder not in TESTS
        is_run_by_name |= case.name == "memory_is_declared"
        is_run_by_name |= folder == "portability" and not case.gpu
        if case.rule or not is_run_by_name:
            name = case.name if folder == "endings" else case
            with_bug, without = TESTS[folder]
            for test in [with_bug, without] if case.rule else [without]:
                assert re.search(rf"^{test}\[{name}[]-]", listing, re.M), f"{test} lacks {case}"


def test_ci_builds_and_runs_a_shim_for_each_release(in_ci):
    wanted = {f"test_calls_arrive_unchanged_and_are_recorded[{each}-calls]" for each in RELEASES}
    assert wanted <= in_ci


def test_all_adds_to_what_ci_runs(in_ci):
    assert collected(ROOT, "--all") > in_ci


def test_a_new_case_changes_nothing_for_the_others(in_ci, tmp_path):
    shutil.copytree(ROOT / "tests", tmp_path / "tests")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for source in {case.source for case in cases_in("*/*.c*")}:
        name = f"added_to_{source.parent.name}_{source.stem}"
        new = f"CASE({name}) {{\n  bug(); // data-race\n}}\n\n"
        copy = tmp_path / source.relative_to(ROOT)
        copy.write_text(new + source.read_text())
    after = collected(tmp_path)
    assert {test for test in after if "added_to_" not in test} == in_ci != after
