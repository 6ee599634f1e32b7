"""Memory in kernels: undeclared, discarded, virtual, pitched and stream-ordered."""

import pytest
from cases import assert_caught, assert_silent, cases_in, file_and_line, line_of
from commands import C_COMPILER
from matrix import ci_takes_one_each, ci_takes_one_in, is_one_in, param
from runtimes import PROGRAMS, RUNTIMES, prefix_of, require

from urtrace.api.ur.discover import find_runtime

IN_OPENCL = {case.name: case for case in cases_in("memory/*.c")}
DRIVERS = ["intel", "pocl"]
NO_INIT = {case.name: case for case in cases_in("memory/no_init.cpp")}


def check_both(run_case, case, *flags, **given):
    if case.rule:
        assert_caught(run_case(case, "bug", *flags, **given), case)
    outcome = run_case(case, "ok", *flags, **given)
    assert_silent(outcome)
    assert "launches_not_rewritten" not in outcome.report["unchecked"]
    return outcome


@pytest.mark.parametrize(
    ("case", "driver"), ci_takes_one_each(IN_OPENCL.values(), DRIVERS), ids=str
)
def test_case(run_case, case, driver):
    check_both(run_case, case, driver=driver)


def test_undeclared_memory_names_the_kernels_line_with_any_checks(run_case, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("deep_checks: {races: false, unwritten: false}")
    case = IN_OPENCL["one_of_two_is_listed"]
    (finding,) = run_case(case, "bug").alarms
    line = line_of(case.source, "the store") - line_of(case.source, "its first line") + 1
    assert (finding["rule"], finding["stack"][0]["line"]) == ("undeclared-memory", line)
    assert "svm#2" in finding["message"]


@pytest.mark.parametrize(
    ("case", "level"),
    [
        param(c, level, in_ci=level == "-O1" and is_one_in(2, c))
        for level in ("-O1", "-O0")
        for c in NO_INIT.values()
    ],
    ids=str,
)
def test_no_init_discards(run_case, case, level):
    check_both(run_case, case, level=level)


def test_a_kernel_that_adds_to_what_it_discards_keeps_its_results(run_case):
    outcome = run_case(NO_INIT["host_data_is_discarded"], "bug")
    assert (outcome.status, outcome.rules) == (23, ["unwritten-value"])


def test_what_was_discarded_is_explained(run_case):
    case = NO_INIT["later_kernel_needs_what_was_not_written"]
    (finding,) = run_case(case, "bug").alarms
    assert file_and_line(finding) == (case.source.name, line_of(case.source, "the sum"))
    assert "since it was discarded" in finding["message"]
    (discard,) = [each for each in finding["related"] if "no_init" in each["label"]]
    assert any("set_first" in (frame["function"] or "") for frame in discard["stack"])


@pytest.fixture
def adapter(built):
    """It gives the CPU device of SYCL's compiler the kinds of memory that it lacks."""
    real = require(RUNTIMES / "dpcpp") / "lib" / "libur_adapter_opencl.so.0"
    header = find_runtime(prefix=prefix_of("2025.3.3")).header
    flags = "-shared", "-fPIC", f"-I{header.parent}", "-Wl,--no-as-needed", real
    return built("libur_adapter_memory.so", *C_COMPILER, PROGRAMS / "memory" / "adapter.c", *flags)


@pytest.mark.parametrize("case", ci_takes_one_in(3, cases_in("memory/allocations.cpp")), ids=str)
def test_other_kinds_of_allocation(run_case, adapter, case):
    outcome = check_both(run_case, case, "--adapter", adapter)
    is_reused = case.name == "block_is_reused_before_its_kernels_have_run"
    assert ("launches_partly_checked" in outcome.report["unchecked"]) == is_reused
