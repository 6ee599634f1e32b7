"""Attribution: the command, the package and the binary that a finding belongs to."""

import subprocess
import sys

import yaml
from cases import line_in, line_of
from commands import execute
from runtimes import APP, PROGRAMS, opencl_driver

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


def test_the_command_that_was_run_is_not_printed_again(run, app):
    outcome = run("--", app, "leak")
    assert outcome.report["findings"][0]["command"] == [str(app), "leak"]
    assert "from process" not in outcome.stderr


def test_a_stripped_binary_gets_its_offset_and_build_id(run, app, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "bare", app], check=True)
    outcome = run("--", "./bare", "leak")
    frame = outcome.report["findings"][0]["stack"][0]
    resolved = execute("addr2line", "-e", app, hex(frame["offset"])).stdout
    assert f"app.c:{line_of(APP, 'the leak')}" in resolved
    assert f"Build ID: {frame['build_id']}\n" in execute("readelf", "-n", app).stdout
    assert f"bare+{frame['offset']:#x}\n" in outcome.stderr
    assert f"(build id {frame['build_id']}), build it with -g" in outcome.stderr
    assert "pip install" not in outcome.stderr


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
    assert "      inside dpnp/dpnp_iface_arraycreation.py:" in outcome.stderr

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
