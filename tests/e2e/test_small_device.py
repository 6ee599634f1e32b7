"""Programs on a mock adapter that runs out of memory, ignores hints and is async-signal-safe."""

import shutil
import sys

import pytest
from commands import execute
from runtimes import NEWEST, PROGRAMS

SOURCES = PROGRAMS / "small_device"


@pytest.fixture
def twice(c_program, run, device):
    """Runs a case plain and traced."""
    adapter = c_program(
        SOURCES / "adapter.c", NEWEST, "-shared", "-fPIC", f"-I{sys.prefix}/include"
    )

    def both(case, *flags, **variables):
        command = c_program(SOURCES / "client.c"), case, "ok"
        plain = execute(*command, UR_ADAPTERS_FORCE_LOAD=adapter, **device, **variables)
        assert plain.returncode == 0, plain.stderr
        return plain, run("--adapter", adapter, *flags, "--", *command, **variables)

    return both


@pytest.mark.parametrize("case", ["allocation_in_order", "first_use_of_a_buffer", "ignored_hint"])
def test_passes_with_no_finding(twice, case):
    _, traced = twice(case)
    assert (traced.status, traced.rules) == (0, [])


def test_device_times_leave_a_default_stream_alone(twice):
    plain, traced = twice("default_streams", "--device-times")
    *defaults, ordinary = zip(plain.stdout.splitlines(), traced.stdout.splitlines(), strict=True)
    assert [before == after for before, after in defaults] == [True, True]
    assert ordinary == ("queue flags 0", "queue flags 0x2")


@pytest.mark.parametrize(("name", "status"), [("libsycl.so.8", 0), ("libmine.so", 23)])
def test_a_fault_inside_sycl_is_the_runtimes(twice, c_program, tmp_path, name, status):
    built = c_program(SOURCES / "careless.c", NEWEST, "-shared", "-fPIC")
    _, traced = twice("careless_library", LIBRARY=shutil.copy(built, tmp_path / name))
    assert traced.status == status
    assert traced.rules == ["use-after-release", "double-release", "handle-leak"]
    assert str(traced.report).count("by a fault inside the SYCL runtime") == (0 if status else 3)


def test_calls_in_a_signal_handler_are_all_recorded(twice):
    _, traced = twice("handler_calls_and_returns")
    around = 8  # the calls that set up and tear down
    assert (traced.status, traced.report["complete"]) == (0, True)
    assert traced.report["calls"] == int(traced.stdout) + around


@pytest.mark.parametrize("attempt", range(15))
def test_exit_from_a_signal_handler(twice, tmp_path, attempt):
    """The program leaves behind whatever it held when the signal came."""
    (tmp_path / "urtrace.yaml").write_text("rules: {leaks: off}")
    _, traced = twice("handler_exits")
    assert (traced.status, traced.rules, traced.report["complete"]) == (0, [], True)
