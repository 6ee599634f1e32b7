"""Kernels that arrive as binaries, built ahead of time or cached, draw the same findings."""

import pytest
from cases import assert_caught, assert_silent, cases_in
from commands import execute
from matrix import ci_takes, ci_takes_one_each
from runtimes import RUNTIMES, cpu_device

CASES = list(cases_in("binaries/verdicts.cpp"))
DPCPP = RUNTIMES / "dpcpp"


@pytest.mark.parametrize(("case", "target"), ci_takes_one_each(CASES, ["zebin", "cpu"]), ids=str)
def test_ahead_of_time(urtrace, sycl_program, mock_driver, case, target):
    variables = cpu_device(DPCPP) if target == "cpu" else mock_driver(DPCPP, "v2")
    command = "run", "--profile=calls", "--", sycl_program(case.source, target=target), case.name
    assert_caught(urtrace(*command, "bug", **variables), case)
    correct = urtrace(*command, "ok", **variables)
    assert_silent(correct)
    assert correct.report["unchecked"] == {}


@pytest.mark.parametrize(("case", "device"), ci_takes_one_each(CASES, ["cpu", "v1"]), ids=str)
def test_a_cache_that_was_warmed_without_urtrace(
    urtrace, sycl_program, mock_driver, tmp_path, case, device
):
    variables = cpu_device(DPCPP) if device == "cpu" else mock_driver(DPCPP, device)
    variables |= {"SYCL_CACHE_PERSISTENT": 1, "SYCL_CACHE_DIR": tmp_path / "cache"}
    outcomes = {}
    for variant in ("bug", "ok"):
        command = sycl_program(case.source, target="compressed"), case.name, variant
        execute(*command, **variables)
        outcomes[variant] = urtrace("run", "--log", "--", *command, **variables)
        assert "urProgramCreateWithIL" not in outcomes[variant].stderr
    assert_silent(outcomes["ok"])
    if "constant" in case.name:  # whose value only the machine code has
        assert outcomes["bug"].report["unchecked"] == {"kernels_partly_read": 1}
    else:
        assert_caught(outcomes["bug"], case)


@pytest.mark.parametrize("device", ci_takes(["cpu", "v1"], "cpu"))
def test_a_cache_that_was_warmed_under_urtrace_keeps_its_constants(
    urtrace, sycl_program, mock_driver, tmp_path, device
):
    (case,) = (each for each in CASES if "constant" in each.name)
    variables = cpu_device(DPCPP) if device == "cpu" else mock_driver(DPCPP, device)
    variables |= {"SYCL_CACHE_PERSISTENT": 1, "SYCL_CACHE_DIR": tmp_path / "cache"}
    # The other tests must not find these origins.
    variables["URTRACE_CACHE"] = tmp_path / "shims"
    outcomes = {}
    for variant in ("bug", "ok"):
        command = "--", sycl_program(case.source, target="compressed"), case.name, variant
        urtrace("run", "--profile", "trace", "--trace", variant, *command, **variables)
        outcomes[variant] = urtrace("run", "--profile=calls", "--log", *command, **variables)
        assert "urProgramCreateWithIL" not in outcomes[variant].stderr
        assert outcomes[variant].report["unchecked"] == {}
    assert_silent(outcomes["ok"])
    assert_caught(outcomes["bug"], case)
