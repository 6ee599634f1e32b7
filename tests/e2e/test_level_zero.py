"""Intel's real loader and adapters for Level Zero, on the mock driver."""

import re
import sys

import pytest
from cases import assert_caught, assert_silent, cases_in
from commands import execute
from matrix import ci_takes, ci_takes_one_each
from runtimes import NEWEST, PROGRAMS, RUNTIMES, prefix_of

ADAPTERS = ["v1", "v2"]
DPCPP = RUNTIMES / "dpcpp"
CASES = {case.name: case for case in cases_in("sycl/*.cpp")}
# Where the runtime or the pools of a GPU make other calls than on the CPU device.
SAMPLED = ["host_and_kernel_both_read", "freed_pointer_of_a_later_pass", "buffer_across_contexts"]
SAMPLED += ["pointers_lie_outside_their_memory", "recorded_graph", "host_tasks_in_order"]
SAMPLED += ["graph_outlives_its_memory"]
ON_A_GPU = [case for case in cases_in("gpu/*.cpp") if case.source.stem != "deep"]
ON_A_GPU += map(CASES.get, SAMPLED)
NEEDED_ADAPTERS = {case: "v2" for case in ON_A_GPU if case.name == "recycled_events"}


@pytest.mark.parametrize(
    ("case", "adapter"), ci_takes_one_each(ON_A_GPU, ADAPTERS, NEEDED_ADAPTERS), ids=str
)
def test_case(run_case, case, adapter):
    if case.rule:
        assert_caught(run_case(case, "bug", adapter=adapter), case)
    assert_silent(run_case(case, "ok", adapter=adapter))


def test_deep_says_what_it_leaves_unchecked(run_case):
    case = CASES["guard_lets_one_more_through"]
    outcome = run_case(case, "bug", "--profile", "deep", adapter="v2")
    assert_caught(outcome, case)
    left_out = {"launches_only_bounded", "commands_not_protected", "allocations_not_poisoned"}
    assert left_out <= set(outcome.report["unchecked"])


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_late_command_has_not_run_before_its_wait(mock_driver, adapter):
    script = """if True:
        import dpctl, dpctl.memory
        source, target = (dpctl.memory.MemoryUSMHost(1) for _ in range(2))
        memoryview(source)[0] = 7
        copied = source.sycl_queue.memcpy_async(target, source, 1)
        print(memoryview(target)[0], copied.wait(), memoryview(target)[0])
    """
    variables = mock_driver(prefix_of(NEWEST), adapter, is_late=True)
    assert execute(sys.executable, "-c", script, **variables).stdout == "0 None 7\n"


@pytest.mark.parametrize(
    ("gpu", "choice", "adapter"),
    [("v1", None, "v1"), ("v2", None, "v2"), ("v1", 1, "v2"), ("v2", 0, "v1")],
)
def test_a_traced_program_gets_the_same_devices_and_adapter(
    urtrace, mock_driver, gpu, choice, adapter
):
    variables = mock_driver(DPCPP, gpu)
    variables |= {} if choice is None else {"SYCL_UR_USE_LEVEL_ZERO_V2": choice}
    listed = urtrace("run", "--", DPCPP / "bin" / "sycl-ls", **variables).stdout
    assert listed == execute(DPCPP / "bin" / "sycl-ls", **variables).stdout
    assert re.findall(r"Level-Zero ?(V2)?,", listed) == ["V2" * (adapter == "v2")] * 3


@pytest.mark.parametrize("adapter", ci_takes(ADAPTERS, "v2"))
def test_dpnp(urtrace, mock_driver, adapter):
    variables = mock_driver(prefix_of(NEWEST), adapter, is_late=True)
    outcome = urtrace("run", "--", sys.executable, PROGRAMS / "jobs" / "on_a_gpu.py", **variables)
    assert_silent(outcome)
    assert outcome.stdout == "748500 Mock GPU\n"
