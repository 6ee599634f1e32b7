"""The pytest plugin, on dpctl."""

import json
import shutil
import sys
import tempfile

import pytest
from cases import line_of
from commands import URTRACE, execute, processes_that_name
from junitparser import JUnitXml
from matrix import ONLY_WITH_ALL, ci_takes
from runtimes import PROGRAMS

SUITE = PROGRAMS / "jobs" / "suite.py"
PYTEST = [sys.executable, "-m", "pytest", "--strict-markers"]
UNDER_RUN = [URTRACE, "run", "--report", "r.json", "--"]
LEAK_FOR_GOOD = """
import ctypes, dpctl.memory, pytest
def leak():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(dpctl.memory.MemoryUSMHost(8)))
"""


@pytest.fixture
def job(tmp_path, device, app):
    """Runs a command in a project whose conftest starts the runtime."""
    (temporary := tmp_path / "tmp").mkdir()
    shutil.copy(SUITE, tmp_path)
    (tmp_path / "conftest.py").write_text("import dpctl\ndpctl.get_devices()\n")

    def run(*command, tests=None, **variables):
        if tests:
            (tmp_path / "test_it.py").write_text(tests)
        variables.setdefault("TMPDIR", temporary)
        return execute(*command, cwd=tmp_path, APP=app, **device, **variables)

    return run


def report_in(folder):
    return json.loads((folder / "r.json").read_text())


@pytest.mark.parametrize(
    ("launcher", "workers"),
    [
        pytest.param([], [], id="alone-serial"),
        pytest.param([], ["-n", "2"], id="alone-xdist"),
        pytest.param(UNDER_RUN, [], id="under-run-serial", marks=ONLY_WITH_ALL),
        pytest.param(UNDER_RUN, ["-n", "2"], id="under-run-xdist"),
    ],
)
def test_each_finding_fails_its_own_test(job, tmp_path, launcher, workers):
    (tmp_path / "urtrace.yaml").write_text("suppressions: [{test: '*_by_name', reason: Known.}]")
    flags = ["--urtrace", "--urtrace-report=r.json", "--junitxml=j.xml", *workers]
    run = job(*launcher, *PYTEST, *flags, "suite.py")
    assert run.returncode == 1, run.stdout + run.stderr
    assert (list((tmp_path / "tmp").glob("urtrace*")), processes_that_name(tmp_path)) == ([], [])

    (suite,) = JUnitXml.fromfile(str(tmp_path / "j.xml"))
    words = {"Failure": "failed", "Error": "error"}
    ends = {c.name: words[type(c.result[0]).__name__] if c.result else "passed" for c in suite}
    assert ends == {name: name.split("_")[1] for name in ends}
    assert len(ends) == SUITE.read_text().count("def test_") + 1

    texts = {case.name: case.result[0].text for case in suite if case.result}
    assert f"suite.py:{line_of(SUITE, 'the bug')} in use_freed_memory" in texts["test_failed_bug"]
    assert "its own failure" in texts["test_failed_twice_over"]
    assert "error[usm-use-after-free]" in texts["test_failed_twice_over"]
    assert "77 bytes" in texts["test_failed_leak"]
    assert "Did you mean usm-leak?" in texts["test_error_in_the_marker"]
    assert "did not fire" in texts["test_failed_for_want_of_the_expected"]
    blamed = {name for each in report_in(tmp_path)["findings"] for name in each["tests"]}
    assert "suite.py::test_failed_in_a_subprocess" in blamed
    assert not any("passed" in name for name in blamed)


def test_plugin_does_nothing_unless_asked(job, tmp_path):
    tests = """
import os, sys, pytest
@pytest.mark.urtrace(expect="no-such-rule")
def test_plain():
    assert "UR_ADAPTERS_FORCE_LOAD" not in os.environ and "urtrace.run" not in sys.modules
def test_fixture(urtrace):
    assert urtrace.calls() == []
"""
    assert "1 passed, 1 skipped" in job(*PYTEST, tests=tests).stdout
    (tmp_path / "pytest.ini").write_text("[pytest]\nurtrace = true\n")
    assert "1 passed, 1 error" in job(*PYTEST).stdout
    assert "1 passed, 1 skipped" in job(*PYTEST, "--no-urtrace").stdout


@pytest.mark.parametrize(
    "workers", ci_takes([[], ["-n", "1"]], ["-n", "1"]), ids=["serial", "xdist"]
)
def test_leaks_at_exit_are_found_only_under_urtrace_run(job, tmp_path, workers):
    tests = f"""{LEAK_FOR_GOOD}
def test_leaks(): leak()
@pytest.mark.urtrace(ignore="usm-leak")
def test_may_leak(): leak()
@pytest.mark.urtrace(expect="usm-leak", leaks=True)
def test_must_leak(): leak()
"""
    (tmp_path / "urtrace.yaml").write_text("rules: {handle-leak: off}")
    assert job(*PYTEST, "--urtrace", *workers, tests=tests).returncode == 0
    run = job(*UNDER_RUN, *PYTEST, "--urtrace", *workers)
    assert (run.returncode, "3 passed" in run.stdout) == (23, True)
    report = report_in(tmp_path)
    assert [each["tests"] for each in report["findings"]] == [["test_it.py::test_leaks"]]
    assert [each["count"] for each in report["suppressed"]] == [1, 1]


def test_finding_outside_any_test_fails_the_session(job):
    tests = "import suite\nsuite.use_freed_memory()\ndef test_it(): pass"
    run = job(*PYTEST, "--urtrace", tests=tests, GITHUB_ACTIONS="true")
    assert (run.returncode, "1 passed" in run.stdout) == (23, True)
    assert f"\n::error file=suite.py,line={line_of(SUITE, 'the bug')}," in run.stdout


def test_baseline_lets_only_a_new_bug_fail(job):
    old = "import suite\ndef test_old(): suite.use_freed_memory()\n"
    assert job(*PYTEST, "--urtrace", "--urtrace-write-baseline=b.yaml", tests=old).returncode == 0
    new = f"\n\n{old}def test_new(): suite.use_freed_memory()\n"
    run = job(*PYTEST, "--urtrace", "--urtrace-baseline=b.yaml", tests=new)
    assert "FAILED test_it.py::test_new" in run.stdout
    assert "1 failed, 1 passed" in run.stdout


def test_report_is_written_when_pytest_dies(job, tmp_path):
    tests = "import os, suite\ndef test_it():\n suite.use_freed_memory()\n os.abort()"
    run = job(*PYTEST, "--urtrace", "--urtrace-report=r.json", tests=tests)
    assert "error[usm-use-after-free]" in run.stderr
    assert run.stderr.endswith("calls: the program died, 1 error, 1 warning\n")
    report = report_in(tmp_path)
    assert (report["findings"][0]["tests"], report["complete"]) == (["test_it.py::test_it"], False)


def test_interrupted_tests_finding_is_shown(job):
    tests = "import suite\ndef test_it():\n suite.use_freed_memory()\n raise KeyboardInterrupt"
    run = job(*PYTEST, "--urtrace", tests=tests)
    assert (run.returncode, "error[usm-use-after-free]" in run.stdout) == (2, True)


def test_tests_outlive_a_killed_checker(job):
    tests = """
import os, pathlib, suite
def test_kills(pytestconfig):
    for path in pathlib.Path("/proc").glob("[0-9]*/stat"):
        try: parent = path.read_text().rpartition(")")[2].split()[1]
        except OSError: continue
        if int(parent) == os.getpid(): os.kill(int(path.parent.name), 9)
def test_goes_on(): suite.test_passed_after_a_bug()
"""
    run = job(*PYTEST, "--urtrace", tests=tests)
    assert (run.returncode, "2 passed" in run.stdout) == (24, True)
    assert "the checker stopped" in run.stdout


def test_session_that_traced_nothing_fails(job, tmp_path):
    (tmp_path / "conftest.py").unlink()
    assert job(*PYTEST, "--urtrace", tests="def test_it(): pass").returncode == 24
    assert job(*PYTEST, "--urtrace", "--urtrace-allow-empty").returncode == 0
    assert job(*PYTEST, "--urtrace", "--collect-only").returncode == 0


def test_mistake_is_a_usage_error(job, tmp_path):
    run = job(*PYTEST, "--urtrace", "--urtrace-profile=stict")
    assert (run.returncode, "--urtrace-profile" in run.stderr) == (4, True)
    (tmp_path / "urtrace.yaml").write_text("fail_on: eror")
    run = job(*PYTEST, "--urtrace")
    assert run.stderr.startswith("ERROR: urtrace: urtrace.yaml:1: fail_on cannot be eror.")


def test_temporary_folder_whose_name_is_not_utf8(old_runtime, tmp_path):
    (folder := tmp_path / "caf\udce9").mkdir()
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    flags = ["--urtrace", "--urtrace-allow-empty", f"--urtrace-runtime={old_runtime}"]
    assert execute(*PYTEST, *flags, cwd=tmp_path, TMPDIR=folder).returncode == 0


IN_A_CHILD = """
import multiprocessing, pytest
def bug():
    import suite
    suite.use_freed_memory()
def in_a_child(method):
    child = multiprocessing.get_context(method).Process(target=bug)
    child.start()
    child.join()
"""


@pytest.mark.parametrize("method", ["fork", "forkserver"])
def test_forked_child_belongs_to_the_running_test(job, tmp_path, method):
    (tmp_path / "conftest.py").unlink()
    tests = f"""{IN_A_CHILD}
@pytest.mark.urtrace(ignore="lifetime")
def test_ignores(): in_a_child("{method}")
def test_has_the_bug(): in_a_child("{method}")
@pytest.mark.urtrace(expect="lifetime")
def test_expects(): in_a_child("{method}")
"""
    # The fork server makes a socket there, and the test's own folder may be too deep for one.
    run = job(*PYTEST, "--urtrace", tests=tests, TMPDIR=tempfile.gettempdir())
    assert "FAILED test_it.py::test_has_the_bug" in run.stdout
    assert "1 failed, 2 passed" in run.stdout


def test_a_tests_ignores_end_with_it(job, tmp_path):
    tests = f"""{IN_A_CHILD}
pools = []
@pytest.mark.urtrace(ignore="lifetime")
def test_ignores():
    pools.append(multiprocessing.get_context("spawn").Pool(1))
    pools[0].apply(bug)
def test_has_the_bug():
    with pools[0] as pool: pool.apply(bug)
"""
    run = job(*PYTEST, "--urtrace", tests=tests)
    assert (run.returncode, "error[usm-use-after-free]" in run.stdout) == (23, True)


@pytest.mark.parametrize(
    ("then", "status", "is_found"),
    [
        # This call is not checked, so a real bug in it would corrupt the worker's heap.
        ("    import dpctl.memory; dpctl.memory.MemoryUSMDevice(64).memset()", 24, False),
        ("def test_later(): import suite; suite.use_freed_memory()", 1, True),
    ],
    ids=["in-that-test", "in-a-later-test"],
)
def test_worker_that_clears_its_environment(job, tmp_path, then, status, is_found):
    (tmp_path / "conftest.py").unlink()
    tests = f"""
import os, subprocess
def test_traced(): subprocess.run(os.environ["APP"], check=True)
def test_clears():
    device = {{name: os.environ[name] for name in ("OCL_ICD_FILENAMES",)}}
    os.environ.clear()
    os.environ.update(device, PYTEST_CURRENT_TEST="")
{then}
"""
    run = job(*PYTEST, "--urtrace", "-n", "1", tests=tests)
    assert (run.returncode, "error[usm-use-after-free]" in run.stdout) == (status, is_found)


@pytest.mark.parametrize("how", ["flag", "ini"])
def test_one_switch_makes_each_leak_fail_its_test(job, tmp_path, how):
    tests = f"""{LEAK_FOR_GOOD}
def test_leaks(): leak()
def test_frees(): dpctl.memory.MemoryUSMHost(8)
@pytest.mark.urtrace(leaks=False)
def test_may_leak(): leak()
"""
    if how == "ini":
        (tmp_path / "pytest.ini").write_text("[pytest]\nurtrace = true\nurtrace_leaks = true")
    run = job(*PYTEST, *["--urtrace-leaks"] * (how == "flag"), tests=tests)
    assert "1 failed, 2 passed" in run.stdout
    assert "FAILED test_it.py::test_leaks" in run.stdout
