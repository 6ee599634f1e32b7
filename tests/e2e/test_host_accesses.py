"""The deep profile's check of the host's accesses: in Python, in libraries, and at its limits."""

import shutil
import sys
from pathlib import Path

import pytest
from cases import file_and_line, line_in
from commands import URTRACE, compile_c, execute
from runtimes import PROGRAMS, RUNTIMES, cpu_device, require

DEEP = ("--profile", "deep")
HOST = PROGRAMS / "deep" / "host.cpp"
START = """\
import ctypes, dpctl, dpctl.memory, numpy, sys
queue, ones = dpctl.SyclQueue(), bytes([1]) * 8192
"""


@pytest.fixture
def run_host(urtrace, sycl_program):
    def run(case, variant, *flags, wrapper=(), source=HOST):
        command = ["--", *wrapper, sycl_program(source), case, variant]
        return urtrace("run", *DEEP, *flags, *command, **cpu_device(RUNTIMES / "dpcpp"))

    return run


@pytest.fixture
def run_script(run, tmp_path):
    def run_it(text, *arguments, options=()):
        (tmp_path / "app.py").write_text(START + text)
        return run(*DEEP, "--", sys.executable, *options, "app.py", *arguments)

    return run_it


@pytest.fixture(scope="module")
def forbid_watchpoints(tmp_path_factory):
    binary = tmp_path_factory.mktemp("forbid") / "forbid"
    compile_c(PROGRAMS / "jobs" / "forbid_watchpoints.c", "-o", binary)
    return binary


def test_a_finding_names_the_command_the_allocation_and_the_wait(run_host, urtrace):
    (finding,) = run_host("shared_read_early", "bug", "--trace", "trace").report["findings"]
    assert finding["message"].startswith("the host reads usm#1 at offset 1,200, which a kernel")
    assert (finding["location"], finding["function"]) == ("host", "host read")
    related = [each["function"] for each in finding["related"]]
    assert related == ["urEnqueueKernelLaunch", "urUSMSharedAlloc"]
    assert "wait() on event#1, or on queue#1" in finding["help"]
    assert urtrace("check", "trace").report["findings"] == [finding]


@pytest.mark.parametrize(("host", "rules"), [("false", []), ("true", ["host-race"])])
def test_the_host_check_has_a_key_and_needs_no_instrumented_kernels(
    run_host, tmp_path, host, rules
):
    checks = f"{{bounds: false, unwritten: false, races: false, host: {host}}}"
    (tmp_path / "urtrace.yaml").write_text(f"deep_checks: {checks}")
    assert run_host("shared_read_early", "bug").rules == rules


def test_numpy_is_caught_at_its_python_line_beside_faulthandler(run_script):
    script = """\
shared = dpctl.memory.MemoryUSMShared(16384, queue=queue)
view = numpy.frombuffer(shared, "u1")
upload = queue.memcpy_async(shared, ones, 5000)
view[5000:] = 2
print(view[:5000].sum())  # the race
upload.wait()
"""
    outcome = run_script(script, options=["-X", "faulthandler"])
    assert (outcome.status, outcome.stdout, outcome.rules) == (23, "5000\n", ["host-race"])
    line = line_in(START + script, "# the race")
    assert file_and_line(outcome.report["findings"][0]) == ("app.py", line)


@pytest.mark.parametrize(("waits", "rules"), [("", ["host-race"]), ("yes", [])])
@pytest.mark.parametrize("name", ["libmkl_mock.so", "libstatic.so"])
def test_a_library_may_touch_device_memory_but_not_too_early(
    run_script, tmp_path, name, waits, rules
):
    library, is_static = tmp_path / name, "static" in name
    compile_c("-shared", "-fPIC", PROGRAMS / "jobs" / "like_onemkl.c", "-g0", "-o", library)
    script = """\
device = dpctl.memory.MemoryUSMDevice(8192, queue=queue)
upload = queue.memcpy_async(device, ones, 8192)
sys.argv[2] and upload.wait()
query = ctypes.CFUNCTYPE(None)(lambda: device.get_usm_type() and None)
ctypes.CDLL(sys.argv[1]).compute(query, ctypes.c_void_p(device._pointer))
upload.wait()
"""
    outcome = run_script(script, library, waits)
    assert outcome.rules == rules
    assert outcome.report["unchecked"].get("processes_with_static_onemkl", 0) == is_static
    for finding in outcome.report["findings"]:
        assert finding["message"].startswith("a library on the host writes usm#1")
        lines = [frame["line"] for frame in finding["stack"]]
        assert is_static or line_in(START + script, ".compute(") in lines


def test_a_thread_that_blocked_every_signal_beforehand_is_not_killed(run, tmp_path):
    script = """if True:
        import signal, threading
        ready, go, own = threading.Event(), threading.Event(), []
        def work():
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            ready.set(), go.wait()
            own[0][100] = 1
        thread = threading.Thread(target=work)
        thread.start(), ready.wait()
        import dpctl.memory
        shared = dpctl.memory.MemoryUSMShared(4096)
        own.append(memoryview(shared))
        upload = shared.sycl_queue.memcpy_async(shared, b"12345678", 8)
        go.set(), thread.join(), upload.wait()
    """
    outcome = run(*DEEP, "--", sys.executable, "-c", script)
    assert (outcome.status, outcome.rules) == (0, [])
    assert outcome.report["unchecked"]["processes_not_protected"] == 1


@pytest.mark.parametrize("how", ["refuse", "kill"])
def test_without_watchpoints_pages_still_work(run_host, forbid_watchpoints, how):
    wrapper = [forbid_watchpoints, how]
    assert run_host("middle_of_a_vector", "bug", wrapper=wrapper).rules == ["host-race"]
    outcome = run_host("watched_scalar", "bug", wrapper=wrapper)
    assert (outcome.status, outcome.report["unchecked"]) == (0, {"words_not_watched": 1})
    doctor = execute(*wrapper, URTRACE, "doctor").stdout
    assert "found    protection" in doctor
    assert "missing  watchpoints" in doctor


def test_a_debugger_never_stops_at_a_protection_fault(run_host):
    debugger = [require(Path(shutil.which("gdb") or "/usr/bin/gdb")), "-nx", "-batch", "-ex", "run"]
    source = PROGRAMS / "deep" / "bystanders.cpp"
    outcome = run_host("busy_on_the_same_page", "ok", wrapper=[*debugger, "--args"], source=source)
    assert "exited normally" in outcome.stdout
    assert outcome.report["unchecked"]["processes_not_protected"] == 1


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        ("busy_on_the_same_page", "commands_partly_protected"),
        ("kernel_waits_for_the_host", "commands_not_protected"),
        ("uploads_from_read_only_memory", "pages_not_protected"),
        ("more_allocations_than_linux_has_mappings", "allocations_not_protected"),
    ],
)
def test_what_is_not_protected_is_counted(run_host, case, kind):
    outcome = run_host(case, "ok", source=PROGRAMS / "deep" / "bystanders.cpp")
    assert outcome.report["unchecked"][kind]
