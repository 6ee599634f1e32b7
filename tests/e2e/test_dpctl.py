"""dpctl, a real Python client, on the newest runtime."""

import sys

import pytest
from cases import file_and_line, line_of
from matrix import ci_takes
from runtimes import NEWEST, PROGRAMS, ROOT, cpu_device, prefix_of

_LEFT_OUT = "not test_context_multi_device and not test_submit_async and not test_cython_api"


@pytest.mark.parametrize("adapter", ci_takes(["opencl", "v1", "v2"], "opencl"))
def test_dpctls_own_suite_passes_and_draws_no_alarm(urtrace, mock_driver, adapter):
    prefix = prefix_of(NEWEST)
    variables = cpu_device(prefix) if adapter == "opencl" else mock_driver(prefix, adapter)
    variables["MOCK_DEVICES"] = 2
    command = [sys.executable, "-m", "pytest", "-q", "--pyargs", "dpctl.tests", "-k", _LEFT_OUT]
    flags = ["--profile", "strict", "--config", ROOT / "tools" / "benchmark" / "dpctl.yaml"]
    outcome = urtrace("run", *flags, "--", *command, **variables)
    assert (outcome.status, outcome.alarms) == (0, []), outcome.stdout[-2000:]
    assert outcome.report["calls"] > 10_000


def test_the_demo_prints_the_right_answer_and_is_caught(urtrace):
    script = ROOT / "tools" / "demo_program.py"
    command = ["--", sys.executable, script]
    outcome = urtrace("run", *command, **cpu_device(prefix_of(NEWEST)))
    assert (outcome.rules, outcome.stdout) == (
        ["host-race"],
        "750,000 votes, of 750,000 expected\n",
    )
    assert file_and_line(outcome.report["findings"][0]) == (
        script.name,
        line_of(script, "for the copy"),
    )


def test_a_use_after_free_is_caught_at_its_python_line(urtrace):
    script = PROGRAMS / "jobs" / "dangling.py"
    outcome = urtrace("run", "--", sys.executable, script, **cpu_device(prefix_of(NEWEST)))
    assert (outcome.status, outcome.rules) == (23, ["usm-use-after-free"])
    assert file_and_line(outcome.report["findings"][0]) == (script.name, line_of(script, "is gone"))


def test_the_runtimes_known_leaks_do_not_hide_the_users_own(urtrace):
    script = """if True:
        import ctypes, dpctl, dpctl.memory, dpctl.utils
        dpctl.utils.intel_device_info(dpctl.SyclDevice())
        queue = dpctl.SyclQueue(dpctl.SyclContext(dpctl.SyclDevice()), dpctl.SyclDevice())
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(dpctl.memory.MemoryUSMHost(1, queue=queue)))
    """
    outcome = urtrace("run", "--", sys.executable, "-c", script, **cpu_device(prefix_of(NEWEST)))
    leaked = {finding["function"] for finding in outcome.alarms}
    assert {"urUSMHostAlloc", "urQueueCreate"} <= leaked
    assert len(outcome.report["suppressed"]) == 3
