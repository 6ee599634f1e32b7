"""Sanitized hosts, and the shim's own C under each sanitizer, on the real runtime."""

from pathlib import Path

import pytest
from cases import assert_caught, assert_silent, cases_in
from commands import SHIM_COMPILER
from matrix import choice_for, param
from runtimes import NEWEST, PROGRAMS, opencl_driver

CORRECT = [*cases_in("ur/correct.c")]
THREADED = ["sixteen_threads", "sixteen_threads_with_callbacks", "host_threads", "status_polling"]
ADDRESS, THREAD = "address,undefined", "thread"
FLAGS = {
    "default": [],
    "extras": ["--guard", "--redzone", "64", "--device-times"],
    "deep": ["--profile", "deep"],
}
OPTIONS = {
    # The runtime leaks, and is not instrumented, so its own synchronisation cannot be seen.
    "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=1",
    "TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1",
    "UBSAN_OPTIONS": "halt_on_error=1",
}


@pytest.fixture
def run_sanitized(urtrace, builds):
    def run(sanitizer, *arguments, **variables):
        cache = builds / sanitizer.partition(",")[0]
        build = {"CC": f"{SHIM_COMPILER} -fsanitize={sanitizer}", "URTRACE_CACHE": cache}
        outcome = urtrace("run", *arguments, **variables, **build, **OPTIONS)
        (shim,) = cache.glob("*/liburtrace.so")
        assert f"__{sanitizer[0]}san_".encode() in shim.read_bytes()
        assert "Sanitizer" not in outcome.stderr
        assert "runtime error" not in outcome.stderr
        return outcome

    return run


def test_host_built_with_address_sanitizer(run, c_program):
    program = c_program(PROGRAMS / "ur" / "bounds.c", NEWEST, "-fsanitize=address")
    assert run("--", program, "buffer_rect_past_end", "ok", **OPTIONS).status == 0
    outcome = run("--", program, "buffer_rect_past_end", "bug", **OPTIONS)
    assert (outcome.status, outcome.rules) == (23, ["buffer-out-of-bounds"])


@pytest.mark.parametrize(
    ("sanitizer", "case", "flags"),
    [
        param(
            sanitizer,
            case,
            flags,
            in_ci=flags == choice_for(f"{sanitizer} {case}", FLAGS) or case.name == "host_threads",
        )
        for case in CORRECT
        for sanitizer in ([ADDRESS, THREAD] if case.name in THREADED else [ADDRESS])
        for flags in FLAGS
    ],
    ids=str,
)
def test_shim_runs_clean(run_sanitized, c_program, device, sanitizer, case, flags):
    program = c_program(case.source, NEWEST, f"-fsanitize={sanitizer}")
    outcome = run_sanitized(sanitizer, *FLAGS[flags], "--", program, case.name, "ok", **device)
    assert (outcome.status, outcome.alarms) == (0, []), outcome.stderr


@pytest.mark.parametrize("case", [*cases_in("opencl/deep.c")], ids=str)
def test_probes_and_fault_handlers_run_clean(run_sanitized, opencl_program, case):
    """ThreadSanitizer cannot check the probes, since it does not see how the driver orders them."""
    command = ["--profile", "deep", "--", opencl_program(case.source, f"-fsanitize={ADDRESS}")]
    correct, faulty = (
        run_sanitized(ADDRESS, *command, case.name, variant, **opencl_driver("intel"))
        for variant in ("ok", "bug")
    )
    assert_silent(correct)
    assert "launches_not_rewritten" not in correct.report["unchecked"]
    assert_caught(faulty, case)


def test_the_tests_shim_asserts_the_order_of_its_locks(urtrace, client):
    shim = Path(urtrace("shim", "--", client).stdout.strip())
    assert b"is taken while lock" in shim.read_bytes()
