"""Attribution: the test, the command, the package and the binary that a finding belongs to."""

import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from cases import line_in, line_of
from commands import URTRACE, execute
from runtimes import APP, PROGRAMS, opencl_driver, require

from urtrace.trace.saved import read_chunks, trace_files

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
BINOMIAL = "import dpnp\ndpnp.random.binomial(5, 1.0, size=10)\n"
NEVER_FREED = "ctypes.pythonapi.Py_IncRef(ctypes.py_object(dpnp.empty({})))\n"
RACE = """
import dpctl, dpnp
one, other = (dpctl.SyclQueue(property="in_order") for _ in range(2))
x = dpnp.empty(1024, dtype="i4", sycl_queue=one)
y = x.to_device(other)
upload = one.memcpy_async(x.get_array().usm_data, data := bytes(4096), 4096)
y += y
one.wait(), other.wait()
"""


@pytest.fixture
def project(app, tmp_path):
    require(Path(shutil.which("cmake") or "/usr/bin/cmake"))

    def configure(last_line=""):
        (tmp_path / "more").mkdir(exist_ok=True)
        (tmp_path / "more" / "CMakeLists.txt").write_text(MORE.format(app=app))
        (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(app=app) + last_line)
        folder = execute(URTRACE, "cmake").stdout.strip()
        given = [f"-Durtrace_DIR={folder}", f"-DURTRACE_EXECUTABLE={URTRACE}"]
        build = tmp_path.with_name(f"{tmp_path.name} build")
        run = execute("cmake", "-S", tmp_path, "-B", build, *given)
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


def test_the_command_that_was_run_is_not_printed_again(run, app):
    outcome = run("--", app, "leak")
    assert outcome.report["findings"][0]["command"] == [str(app), "leak"]
    assert "from process" not in outcome.stderr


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


def test_a_stripped_binary_gets_its_offset_and_build_id(run, app, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "bare", app], check=True)
    outcome = run("--", "./bare", "leak")
    frame = outcome.report["findings"][0]["stack"][0]
    resolved = execute("addr2line", "-e", app, hex(frame["offset"])).stdout
    assert f"app.c:{line_of(APP, 'the leak')}" in resolved
    assert f"Build ID: {frame['build_id']}\n" in execute("readelf", "-n", app).stdout
    assert f"bare+{frame['offset']:#x} in ?" in outcome.stderr
    assert f"(build id {frame['build_id']}), build it with -g" in outcome.stderr
    assert "llvm-symbolizer" not in outcome.stderr


def test_a_packages_own_bug_is_accepted_for_every_caller(run, tmp_path):
    script = tmp_path / "job.py"
    script.write_text(f"import ctypes\n{BINOMIAL}{NEVER_FREED.format(1)}")
    outcome = run("--write-baseline", "b.yaml", "--", sys.executable, script)
    (leak,) = [e for e in outcome.report["suppressed"] if "inside dpnp" in e["help"]]
    line = line_in(script.read_text(), "binomial")
    assert (leak["package"], leak["stack"][0]["line"]) == ("dpnp", line)
    assert leak["package_stack"][-1]["function"] == "binomial"
    entries = yaml.safe_load((tmp_path / "b.yaml").read_text())["suppressions"]
    assert ["binomial"] in [each["stack"] for each in entries]

    # An array that the program never frees is the program's leak, although dpnp allocated it.
    script.write_text(f"{script.read_text()}def new():\n    dpnp.random.binomial(3, 1.0, size=2)\n")
    script.write_text(f"{script.read_text()}new()\n{NEVER_FREED.format(2)}")
    outcome = run("--baseline", "b.yaml", "--", sys.executable, script)
    assert [(each["rule"], each["stack"][0]["line"]) for each in outcome.alarms] == [
        ("usm-leak", line_in(script.read_text(), "empty(2)"))
    ]
    assert "      dpnp/dpnp_iface_arraycreation.py:" in outcome.stderr

    # An older baseline, whose entries name the calling function, still matches.
    old = "suppressions: [{file: job.py, stack: [<module>], reason: Old., max_places: 9}]"
    (tmp_path / "b.yaml").write_text(old)
    (left,) = run("--baseline", "b.yaml", "--", sys.executable, script).alarms
    assert left["stack"][0]["function"] == "new"


def test_a_project_may_own_a_package(run, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("own_packages: dpnp")
    (leak,) = run("--", sys.executable, "-c", BINOMIAL).alarms
    assert "binomial" in [frame["function"] for frame in leak["stack"]]
    assert (leak["package"], leak["package_stack"]) == (None, [])


def test_a_dpnp_user_gets_help_in_python_and_the_kernels_name(run):
    outcome = run("--", sys.executable, "-c", RACE)
    race = next(each for each in outcome.alarms if each["rule"].endswith("-race"))
    assert "sycl_queue.wait()" in race["help"]
    assert "#" not in race["help"]
    assert race["kernel"].count("::") > 3
    assert "add_inplace" in race["kernel"]
    assert "add_inplace" in outcome.stderr


def test_a_pyopencl_user_gets_help_in_python(urtrace):
    command = ["--", sys.executable, PROGRAMS / "opencl" / "client.py", "bug"]
    (race,) = urtrace("run", *command, **opencl_driver("intel")).alarms
    assert "wait_for" in race["help"]
    assert (race["package"], race["related"][0]["kernel"]) == ("pyopencl", "twice")
