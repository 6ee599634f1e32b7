"""Small buggy programs and their correct twins, on the real runtime and CPU device."""

import re

import pytest
from assembler import runnable
from end_to_end import (
    NEWEST,
    PROGRAMS,
    RELEASES,
    RUNTIMES,
    assert_caught,
    assert_silent,
    cases_in,
    cpu_device,
    has_watchpoints,
    prefix_of,
)

CASES = [*cases_in("ur/*.c"), *cases_in("sycl/*.cpp"), *cases_in("deep/*.cpp")]
TEMPTING = ("correct", "features", "edges", "globals", "frees", "native")
WITH_KERNELS = ("ordering", "kernels", "ranges", "addresses", "unwritten", "work_items")
WITH_THE_HOST = ("correct", "frees", "native", "ordering")
SAMPLED = {"event_double_release", "usm_fill_after_free", "leak_event", "buffer_rect_past_end"}
SAMPLED |= {"copy_raw", "told_by_callback", "freed_in_a_shared_context"}
SAMPLED |= {"shared_queues_of_two_contexts_take_turns", "free_beside_a_blocked_native_queue"}


@pytest.fixture
def run_case(urtrace, c_program, sycl_program, tmp_path):
    kernels = {"KERNEL": tmp_path / "k.spv", "UNRESOLVED_KERNEL": tmp_path / "unresolved.spv"}
    for path, is_resolved in zip(kernels.values(), (True, False), strict=True):
        path.write_bytes(runnable(is_resolved))

    def run(case, variant, release=NEWEST, optimisation="-O1", flags=()):
        if variant == "bug" and case.name.startswith("watched_") and not has_watchpoints():
            pytest.skip("this machine forbids watchpoints")
        flags = [*flags, *["--redzone", "64"] * (case.rule == "redzone-overwritten")]
        flags += ["--profile", "deep"] * (case.source.parent.name == "deep")
        if case.source.suffix == ".c":
            binary, prefix = c_program(case.source, release), prefix_of(release)
        else:
            binary, prefix = sycl_program(case.source, optimisation), RUNTIMES / "dpcpp"
        return urtrace(
            "run", *flags, "--", binary, case.name, variant, **cpu_device(prefix), **kernels
        )

    return run


@pytest.mark.parametrize("case", [case for case in CASES if case.rule], ids=str)
def test_bug_is_caught_at_its_line(run_case, case):
    assert_caught(run_case(case, "bug"), case)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_correct_program_is_left_alone(run_case, case):
    assert_silent(run_case(case, "ok"))


@pytest.mark.parametrize("release", RELEASES[:-1])
@pytest.mark.parametrize("case", [case for case in CASES if case.name in SAMPLED], ids=str)
def test_older_release(run_case, case, release):
    if case.rule:
        assert_caught(run_case(case, "bug", release), case)
    assert_silent(run_case(case, "ok", release))


@pytest.mark.parametrize("optimisation", ["-O0", "-O3"])
@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case.source.stem in WITH_KERNELS and case.source.suffix == ".cpp"],
    ids=str,
)
def test_kernels_are_read_however_they_were_optimised(run_case, case, optimisation):
    # A bug and its correct twin take turns at the two levels. Any other case runs at both.
    if case.rule and CASES.index(case) % 2 == (optimisation == "-O0"):
        assert_caught(run_case(case, "bug", optimisation=optimisation), case)
        return
    outcome = run_case(case, "ok", optimisation=optimisation)
    assert_silent(outcome)
    assert "launches_not_rewritten" not in outcome.report["unchecked"]


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.source.stem in ("lifetime", "bounds")], ids=str
)
def test_guard_keeps_the_program_alive(run_case, case):
    outcome = run_case(case, "bug", flags=["--guard"])
    assert_caught(outcome, case)
    assert outcome.status == 23


@pytest.mark.parametrize(
    "case",
    [c for c in CASES if c.source.stem in TEMPTING],
    ids=str,
)
def test_guard_and_red_zones_leave_a_correct_program_alone(run_case, case):
    assert_silent(run_case(case, "ok", flags=["--guard", "--redzone", "256"]))


@pytest.mark.parametrize(
    "case",
    [c for c in CASES if c.source.stem in WITH_THE_HOST or c.source.parent.name == "sycl"],
    ids=str,
)
def test_deep_leaves_a_correct_program_alone(run_case, case, tmp_path):
    if case.source.suffix == ".c":  # some of which download memory that nothing wrote
        (tmp_path / "urtrace.yaml").write_text("deep_checks: {unwritten: false}")
    assert_silent(run_case(case, "ok", flags=["--profile", "deep"]))


@pytest.mark.parametrize(
    ("name", "unchecked"),
    [
        ("rounded_range", {}),
        ("red_and_black", {}),
        ("halo_by_index_list", {"races_undecided": 1}),
        ("pointer_from_a_table", {"kernels_loading_pointers": 1}),
    ],
)
def test_what_a_kernel_hides_is_counted(run_case, name, unchecked):
    outcome = run_case(next(case for case in CASES if case.name == name), "ok")
    assert outcome.report["unchecked"] == unchecked


def test_a_failed_build_shows_its_log(run_case):
    outcome = run_case(next(case for case in CASES if case.rule == "failed-call"), "bug")
    assert re.search(r"^  \| .*missing", outcome.stderr, re.M), outcome.stderr


def test_every_case_was_found():
    sources = [*PROGRAMS.glob("ur/*.c"), *PROGRAMS.glob("sycl/*.cpp"), *PROGRAMS.glob("deep/*.cpp")]
    assert len(CASES) == sum(source.read_text().count("\nCASE(") for source in sources)
