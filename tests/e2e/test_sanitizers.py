"""Sanitized hosts, and the shim's own C under each sanitizer, on the real runtime."""

import pytest
from end_to_end import NEWEST, PROGRAMS, cases_in

CORRECT = PROGRAMS / "ur" / "correct.c"
THREADED = ["sixteen_threads", "sixteen_threads_with_callbacks", "host_threads", "status_polling"]
SANITIZERS = {
    "address,undefined": [case.name for case in cases_in("ur/correct.c")],
    "thread": THREADED,
}
OPTIONS = {
    # The runtime leaks, and is not instrumented, so its own synchronisation cannot be seen.
    "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=1",
    "TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1",
    "UBSAN_OPTIONS": "halt_on_error=1",
}


def test_host_built_with_address_sanitizer(run, c_program):
    program = c_program(PROGRAMS / "ur" / "bounds.c", NEWEST, "-fsanitize=address")
    assert run("--", program, "buffer_rect_past_end", "ok", **OPTIONS).status == 0
    outcome = run("--", program, "buffer_rect_past_end", "bug", **OPTIONS)
    assert (outcome.status, outcome.rules) == (23, ["buffer-out-of-bounds"])


@pytest.mark.parametrize("flags", [[], ["--guard", "--redzone", "64", "--device-times"]], ids=len)
@pytest.mark.parametrize(
    ("sanitizer", "case"), [(name, case) for name, cases in SANITIZERS.items() for case in cases]
)
def test_shim_runs_clean(run, c_program, builds, sanitizer, case, flags):
    flag, cache = f"-fsanitize={sanitizer}", builds / sanitizer.partition(",")[0]
    program = c_program(CORRECT, NEWEST, flag)
    build = {"CC": f"cc {flag}", "URTRACE_CACHE": cache}
    outcome = run(*flags, "--", program, case, "ok", **build, **OPTIONS)
    assert (outcome.status, outcome.alarms) == (0, []), outcome.stderr
    (shim,) = cache.glob("*/liburtrace.so")
    assert f"__{sanitizer[0]}san_".encode() in shim.read_bytes()
