"""CTest: each faulty test fails and is named, with the CMake module or without, in one report."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cases import line_of
from commands import URTRACE, execute
from runtimes import APP, require

from urtrace.trace.saved import read_chunks, trace_files

MODULE = "find_package(urtrace REQUIRED)"
PROJECT = """
cmake_minimum_required(VERSION 3.19)
project(it NONE)
enable_testing()
add_test(NAME sound COMMAND {app})
add_test(NAME "over[flow]" COMMAND env A=1 {app} overflow)
add_subdirectory(more)
"""
MORE = """
add_test(NAME by_its_output COMMAND sh -c "{app} leak; echo fine")
set_tests_properties(by_its_output PROPERTIES PASS_REGULAR_EXPRESSION fine)
add_test(NAME words COMMAND sh -c [[test "$#$1$2" = '2a;b']] sh "" "a;b")
file(CREATE_LINK {app} ${{CMAKE_CURRENT_BINARY_DIR}}/beside SYMBOLIC)
add_test(in_its_folder beside)
"""


@pytest.fixture
def project(app, tmp_path):
    require(Path(shutil.which("cmake") or "/usr/bin/cmake"))

    def configure(last_line=""):
        (tmp_path / "more").mkdir(exist_ok=True)
        (tmp_path / "more" / "CMakeLists.txt").write_text(MORE.format(app=app))
        (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(app=app) + last_line)
        folder = execute(URTRACE, "cmake").stdout.strip()
        given = [f"-Durtrace_DIR={folder}"]
        build = tmp_path.with_name(f"{tmp_path.name} build")
        inactive = f"{Path(shutil.which('cmake')).parent}:/usr/bin"
        run = execute("cmake", "-S", tmp_path, "-B", build, *given, PATH=inactive)
        assert run.returncode == 0, run.stderr
        return build

    return configure


def test_under_make_and_ctest_a_finding_names_its_test_and_command(
    project, run, urtrace, app, tmp_path
):
    build = project()
    outcome = run("--report", "r.xml", "--trace", "t", "--", "make", "-C", build, "test")
    named = [(each["tests"], each["command"]) for each in outcome.report["findings"]]
    assert sorted(named) == [
        (["by_its_output"], [str(app), "leak"]),
        (["over[flow]"], [str(app), "overflow"]),
    ]
    assert f": {app} overflow\n" in outcome.stderr
    assert "  in over[flow]\n" in outcome.stderr
    listed = ElementTree.parse(tmp_path / "r.xml").iterfind(".//testcase/*/property")
    properties = {(each.get("name"), each.get("value")) for each in listed}
    assert properties >= {("test", "over[flow]"), ("command", f"{app} overflow")}
    assert urtrace("check", "t").report["findings"] == outcome.report["findings"]
    assert "in_its_folder" in (build / "Testing/Temporary/LastTest.log").read_text()


def test_no_output_holds_a_credential(project, run, app, tmp_path):
    build = project(f"add_test(NAME signs_in COMMAND {app} leak --token hunter2)")
    tests = "env", "PASSWORD=hunter2", "ctest", "--test-dir", build, "-R", "signs_in"
    outcome = run("--report", "r.xml", "--report", "r.sarif", "--trace", "t", "--", *tests)
    (finding,) = outcome.report["findings"]
    assert (finding["tests"], finding["command"][2:]) == (["signs_in"], ["--token", "***"])
    chunks = [chunk for path in trace_files(tmp_path / "t") for chunk in read_chunks(path)]
    reports = [(tmp_path / name).read_text() for name in ("r.xml", "r.sarif")]
    for output in (outcome.stderr, repr(chunks), *reports):
        assert "--token" in output
        assert "hunter2" not in output


def test_one_line_of_cmake_checks_each_test(project, run, device, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("suppressions: [{test: over*, reason: Known.}]")
    build = project("find_package(urtrace REQUIRED)")
    tested = execute("ctest", "--test-dir", build, "--output-on-failure", **device).stdout
    assert "1 tests failed out of 5" in tested, tested
    assert "by_its_output (Failed)" in tested
    assert f"app.c:{line_of(APP, 'the leak')} in leak" in tested
    assert "unused" not in tested
    assert run("--", "ctest", "--test-dir", build).rules == ["usm-leak"]


# Each test's command and properties, and whether urtrace is to fail it.
JUDGED = {
    "exact": ('sh -c "{app}; echo 42"', 'PASS_REGULAR_EXPRESSION "^42\\n$"', False),
    "no_word": ("{app}", 'FAIL_REGULAR_EXPRESSION "urtrace|bug"', False),
    "matches_and_aborts": (
        'sh -c "echo 42; exec {app} abort"',
        "PASS_REGULAR_EXPRESSION 42",
        False,
    ),
    "fails_as_it_should": ('sh -c "{app}; exit 23"', "WILL_FAIL ON", False),
    "should_fail_and_aborts": ("{app} abort", "WILL_FAIL ON", False),
    "should_fail_and_is_missing": ("no-such-program", "WILL_FAIL ON", False),
    "skips": ('sh -c "exit 24"', "SKIP_RETURN_CODE 24", False),
    "own_path": ('sh -c "test $PATH$A = /no1"', 'ENVIRONMENT "PATH=/no;A=1" WILL_FAIL OFF', False),
    "leaks_and_fails": ('sh -c "{app} leak; exit 1"', "WILL_FAIL ON", True),
    "leaks_and_skips": ('sh -c "{app} leak; echo skip"', "SKIP_REGULAR_EXPRESSION skip", True),
}


def test_a_tests_outcome_changes_only_for_a_finding(project, app, device, tmp_path):
    def outcomes(build):
        execute("ctest", "--test-dir", build, "-j2", "--output-junit", tmp_path / "r.xml", **device)
        cases = ElementTree.parse(tmp_path / "r.xml").iterfind("testcase")
        found = {each.get("name"): each for each in cases if each.get("name") in JUDGED}
        skipped = {name for name, each in found.items() if b"SKIP_" in ElementTree.tostring(each)}
        return {n: "skip" if n in skipped else e.get("status") == "run" for n, e in found.items()}

    tests = "".join(
        f"add_test(NAME {name} COMMAND {command.format(app=app)})\n"
        f"set_tests_properties({name} PROPERTIES {properties})\n"
        for name, (command, properties, _) in JUDGED.items()
    )
    plain = outcomes(project(tests))
    assert sum(each is False for each in plain.values()) == 3
    checked = outcomes(project(f"{tests}find_package(urtrace REQUIRED)"))
    assert checked == {name: not JUDGED[name][2] and plain[name] for name in JUDGED}


def failed_tests(output):
    return set(re.findall(r"^\s+\d+ - (\S+) \(", output, re.M))


def test_the_tests_of_one_run_share_a_report_and_a_trace(project, urtrace, device):
    build = project(MODULE)
    variables = device | {"URTRACE_REPORT": "r.json"}

    def report(*flags, **more):
        execute("ctest", "--test-dir", build, "-j3", *flags, **variables, **more)
        return json.loads((build / "r.json").read_text())

    merged = report(URTRACE_TRACE="t")
    found = {(each["rule"], *each["tests"]) for each in merged["findings"]}
    assert found == {("usm-leak", "by_its_output"), ("usm-out-of-bounds", "over[flow]")}
    assert (merged["processes"], merged["complete"], merged["status"]) == (4, True, 23)
    assert urtrace("check", build / "t").report["calls"] == merged["calls"]
    again = report("-R", "sound")
    assert (again["findings"], again["processes"], again["status"]) == ([], 1, 0)
    assert len(list((build / "Testing/Temporary/urtrace").glob("*-*"))) == 1


def test_a_test_that_is_killed_leaves_the_report_incomplete(project, device):
    build = project(f'add_test(NAME killed COMMAND sh -c "kill -9 $PPID")\n{MODULE}')
    execute("ctest", "--test-dir", build, "-R", "killed|sound", URTRACE_REPORT="r.json", **device)
    report = json.loads((build / "r.json").read_text())
    assert (report["status"], report["gaps"]) == (24, ["the test killed did not finish"])


@pytest.mark.parametrize(
    ("last_line", "failed"), [("", {"over[flow]"}), (MODULE, {"over[flow]", "by_its_output"})]
)
def test_an_outer_run_fails_each_faulty_test(project, run, last_line, failed):
    outcome = run("--", "ctest", "--test-dir", project(last_line), "-j3")
    assert (outcome.status, failed_tests(outcome.stdout)) == (23, failed)
    assert sorted(outcome.rules) == ["usm-leak", "usm-out-of-bounds"]


def test_a_run_inside_a_test_leaves_its_programs_status_alone(project, app, device):
    script = f"{app} leak && echo status $?"
    build = project(f'add_test(NAME inner COMMAND {URTRACE} run -- sh -c "{script}")')
    assert "status 0" in execute("ctest", "--test-dir", build, "-V", "-R", "inner", **device).stdout
