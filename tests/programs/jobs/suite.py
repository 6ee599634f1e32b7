"""Tests for `pytest --urtrace` to run. Each name begins with the outcome that it must have."""

import multiprocessing
import os
import subprocess
import unittest

import dpctl.memory
import pytest

FREED = "usm-use-after-free"
kept = []


class Window:
    def __init__(self, memory):
        self.__sycl_usm_array_interface__ = memory.__sycl_usm_array_interface__


def use_freed_memory():
    memory = dpctl.memory.MemoryUSMDevice(4096)
    view = dpctl.memory.as_usm_memory(Window(memory))
    del memory
    view.copy_from_host(b"x")  # the bug


def test_failed_bug():
    use_freed_memory()


def test_passed_after_a_bug():
    dpctl.memory.MemoryUSMDevice(64).memset()


@pytest.mark.parametrize("case", ["a\0b", "é\n"])
def test_failed_each_time_from_one_stack(case):
    use_freed_memory()


def test_failed_twice_over():
    use_freed_memory()
    raise ValueError("its own failure")


@pytest.mark.xfail
def test_failed_though_marked_xfail():
    use_freed_memory()
    raise ValueError


class TestOldStyle(unittest.TestCase):
    def test_failed_in_a_class(self):
        use_freed_memory()


@pytest.fixture
def buggy_setup():
    use_freed_memory()


def test_failed_in_setup(buggy_setup):
    pass


@pytest.fixture
def buggy_teardown():
    yield
    use_freed_memory()


def test_error_in_teardown(buggy_teardown):
    pass


def test_failed_in_a_subprocess():
    subprocess.run([os.environ["APP"], "leak"], check=True)


def test_failed_in_a_spawned_python():
    child = multiprocessing.get_context("spawn").Process(target=use_freed_memory)
    child.start()
    child.join()


@pytest.mark.urtrace(expect=FREED)
def test_passed_as_expected(urtrace):
    assert urtrace.findings() == []
    use_freed_memory()
    (finding,) = urtrace.findings("lifetime")
    assert (finding.rule, finding.file, finding.fails) == (FREED, __file__, False)


@pytest.mark.urtrace(expect=[FREED])
def test_failed_for_want_of_the_expected():
    pass


@pytest.mark.urtrace(ignore="leaks")
def test_passed_ignored_in_a_subprocess():
    subprocess.run([os.environ["APP"], "leak"], check=True)


@pytest.mark.urtrace(ignore="leaks")
def test_failed_by_another_rule():
    use_freed_memory()


@pytest.mark.urtrace(ignore="usm-leek")
def test_error_in_the_marker():
    pass


def test_passed_suppressed_by_name():
    use_freed_memory()


def test_passed_keeping_memory():
    kept.append(dpctl.memory.MemoryUSMHost(8))


@pytest.mark.urtrace(leaks=True)
def test_failed_leak():
    kept.append(dpctl.memory.MemoryUSMHost(77))


@pytest.mark.urtrace(leaks=True)
def test_passed_with_garbage_in_a_cycle():
    cycle = [dpctl.memory.MemoryUSMHost(8, queue=dpctl.SyclQueue())]
    cycle.append(cycle)


def test_passed_counting_calls(urtrace):
    memory = dpctl.memory.MemoryUSMDevice(64)
    assert [call.arguments["size"] for call in urtrace.calls("urUSM*Alloc")] == [64]
    urtrace.clear()
    for _ in range(2):
        memory.copy_from_host(b"x")
    assert urtrace.calls("urUSM*Alloc") == []
    assert [call.result for call in urtrace.calls("urEnqueueUSMMemcpy")] == ["SUCCESS"] * 2
    subprocess.run([os.environ["APP"]], check=True)
    assert urtrace.calls("urContextCreate")[0].pid != os.getpid()
