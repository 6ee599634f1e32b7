"""Small programs, each with a bug and without it, on the real runtime and CPU device."""

import itertools
import re

import pytest
from cases import assert_caught, assert_silent, cases_in
from matrix import choice_for, ci_takes_one_each, ci_takes_one_in, is_one_in, param
from runtimes import PROGRAMS, RELEASES

CASES = [*cases_in("ur/*.c"), *cases_in("sycl/*.cpp"), *cases_in("deep/*.cpp")]
LIKELY_FALSE_ALARMS = ("correct", "features", "edges", "globals", "frees", "native")
WITH_HOST_ACCESSES = ("correct", "frees", "native", "ordering")
ON_OLDER_RELEASES = {"event_double_release", "usm_fill_after_free", "leak_event", "copy_raw"}
ON_OLDER_RELEASES |= {"buffer_rect_past_end", "told_by_callback", "freed_in_a_shared_context"}
ON_OLDER_RELEASES |= {"shared_queues_of_two_contexts_take_turns"}
ON_OLDER_RELEASES |= {"free_beside_a_blocked_native_queue"}
WITH_KERNELS = (
    "ordering",
    "kernels",
    "ranges",
    "addresses",
    "unwritten",
    "work_items",
    "whole_programs",
    "undefined",
)
# Those are also built at -O0 and -O3. Each build takes several seconds, so CI makes only these.
LEVEL_IN_CI = {"addresses": "-O0", "unwritten": "-O3"}
ONLY_OPTIMISED = {"groups_wait_for_the_one_before"}  # at -O0 its loop has a call in it


def at_other_levels():
    for case in CASES:
        if case.source.suffix == ".cpp" and case.source.stem in WITH_KERNELS:
            variants = ["bug", "ok"] if case.rule else ["ok"]
            taken = LEVEL_IN_CI.get(case.source.stem), choice_for(case, variants)
            levels = ["-O3"] if case.name in ONLY_OPTIMISED else ["-O0", "-O3"]
            for each in itertools.product(levels, variants):
                yield param(case, *each, in_ci=each == taken and is_one_in(2, case))


@pytest.mark.parametrize("case", [case for case in CASES if case.rule], ids=str)
def test_bug_is_caught_at_its_line(usual_outcome, case):
    assert_caught(usual_outcome(case, "bug"), case)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_correct_program_is_left_alone(usual_outcome, case):
    assert_silent(usual_outcome(case, "ok"))


@pytest.mark.parametrize(
    ("case", "release"),
    ci_takes_one_each([case for case in CASES if case.name in ON_OLDER_RELEASES], RELEASES[:-1]),
    ids=str,
)
def test_older_release(run_case, case, release):
    if case.rule:
        assert_caught(run_case(case, "bug", release=release), case)
    assert_silent(run_case(case, "ok", release=release))


@pytest.mark.parametrize(("case", "level", "variant"), list(at_other_levels()), ids=str)
def test_kernels_are_read_however_they_were_optimised(run_case, case, level, variant):
    outcome = run_case(case, variant, level=level)
    if variant == "bug":
        assert_caught(outcome, case)
    else:
        assert_silent(outcome)
        assert "launches_not_rewritten" not in outcome.report["unchecked"]


@pytest.mark.parametrize(
    "case",
    ci_takes_one_in(2, [c for c in CASES if c.source.stem in ("lifetime", "bounds")]),
    ids=str,
)
def test_guard_keeps_the_program_alive(run_case, case):
    outcome = run_case(case, "bug", "--guard")
    assert_caught(outcome, case)
    assert outcome.status == 23


@pytest.mark.parametrize(
    "case", ci_takes_one_in(4, [c for c in CASES if c.source.stem in LIKELY_FALSE_ALARMS]), ids=str
)
def test_guard_and_red_zones_leave_a_correct_program_alone(run_case, case):
    assert_silent(run_case(case, "ok", "--guard", "--redzone", "256"))


@pytest.mark.parametrize(
    "case",
    ci_takes_one_in(
        7,
        [c for c in CASES if c.source.stem in WITH_HOST_ACCESSES or c.source.parent.name == "sycl"],
    ),
    ids=str,
)
def test_deep_leaves_a_correct_program_alone(run_case, case, tmp_path):
    if case.source.suffix == ".c":  # some of which download memory that nothing wrote
        (tmp_path / "urtrace.yaml").write_text("deep_checks: {unwritten: false}")
    assert_silent(run_case(case, "ok", "--profile", "deep"))


@pytest.mark.parametrize(
    ("name", "unchecked"),
    [
        ("rounded_range", {}),
        ("red_and_black", {}),
        ("halo_by_index_list", {"races_undecided": 1}),
        ("pointer_from_a_table", {"kernels_loading_pointers": 1}),
    ],
)
def test_what_a_kernel_hides_from_its_calls_is_counted(run_case, name, unchecked):
    outcome = run_case(next(case for case in CASES if case.name == name), "ok", "--profile=calls")
    assert outcome.report["unchecked"] == unchecked


def test_sycl_may_free_a_buffers_memory_through_the_programs_allocator(run_case):
    """Only an unoptimised allocator has a frame of its own between SYCL and `free`."""
    case = next(case for case in CASES if case.name == "sycl_frees_a_buffers_own_memory")
    assert_silent(run_case(case, "ok", level="-O0"))


def test_a_failed_build_shows_its_log(run_case):
    outcome = run_case(next(case for case in CASES if case.rule == "failed-call"), "bug", "--notes")
    assert re.search(r"^  \| .*missing", outcome.stderr, re.M), outcome.stderr


def test_every_case_was_found():
    sources = [*PROGRAMS.glob("ur/*.c"), *PROGRAMS.glob("sycl/*.cpp"), *PROGRAMS.glob("deep/*.cpp")]
    assert len(CASES) == sum(source.read_text().count("\nCASE(") for source in sources)
