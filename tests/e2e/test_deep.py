"""The deep profile: its messages, settings, limits and traces. test_cases.py runs its cases."""

import pytest
from assembler import runnable
from cases import line_of
from commands import execute
from runtimes import NEWEST, PROGRAMS, RELEASES, RUNTIMES, cpu_device, prefix_of

DEEP = ("--profile", "deep")
BUGS = {
    "bounds": ("addresses", "gather", "kernel-out-of-bounds"),
    "unwritten": ("unwritten", "sum_into_fresh_memory", "unwritten-value"),
    "races": ("work_items", "plain_sum", "work-item-race"),
}


@pytest.fixture
def run_deep(urtrace, sycl_program):
    def run(program, case, *flags, variant="bug", debugging="-g", **variables):
        binary = sycl_program(PROGRAMS / "deep" / f"{program}.cpp", debugging=debugging)
        variables |= cpu_device(RUNTIMES / "dpcpp")
        return urtrace("run", *flags, "--", binary, case, variant, **variables)

    return run


def test_a_finding_names_the_work_item_the_bytes_the_launch_and_the_allocation(run_deep):
    (finding,) = run_deep("addresses", "gather", *DEEP).report["findings"]
    assert finding["message"].startswith("work-item 500 reads 4 bytes at offset 4,096 of `")
    assert "` (usm#2, argument 1)" in finding["message"]
    assert finding["message"].endswith("which ends 4 bytes past its 4,096 bytes")
    assert (finding["location"], finding["function"]) == ("kernel", "urEnqueueKernelLaunch")
    source = PROGRAMS / "deep" / "addresses.cpp"
    lines = [line_of(source, mark) for mark in ("kernel-out-of-bounds", "the launch")]
    assert [frame["line"] for frame in finding["stack"][:2]] == lines
    (allocated,) = finding["related"]
    assert allocated["function"] == "urUSMDeviceAlloc"


def test_without_debug_information_a_finding_names_the_kernel_and_the_argument(run_deep):
    (finding,) = run_deep("addresses", "gather", *DEEP, debugging="-g0").report["findings"]
    assert "of usm#2 (argument 1)" in finding["message"]
    assert "in the kernel gather(" in finding["message"]


def test_a_bad_access_is_skipped_and_the_program_goes_on(run_deep):
    outcome = run_deep("addresses", "null_in_a_table", *DEEP)
    assert (outcome.status, outcome.rules) == (23, ["kernel-out-of-bounds"])


@pytest.mark.parametrize("check", BUGS)
def test_a_trace_repeats_its_findings(run_deep, urtrace, check):
    live = run_deep(*BUGS[check][:2], *DEEP, "--trace", "trace")
    assert live.rules == [BUGS[check][2]]
    assert urtrace("check", "trace").report["findings"] == live.report["findings"]


@pytest.mark.parametrize("profile", ["default", "calls"])
def test_a_trace_with_fewer_probes_is_not_taken_for_a_deep_one(run_deep, urtrace, profile):
    run_deep("addresses", "gather", "--profile", profile, "--trace", "t", variant="ok")
    outcome = urtrace("check", *DEEP, "t")
    assert outcome.report["unchecked"]["processes_not_deep"] == 1
    assert outcome.status == 24


@pytest.mark.parametrize("off", BUGS)
def test_a_key_turns_off_one_check(run_deep, tmp_path, off):
    (tmp_path / "urtrace.yaml").write_text(f"deep_checks: {{{off}: false}}")
    for check, (program, case, rule) in BUGS.items():
        assert (rule in run_deep(program, case, *DEEP).rules) == (check != off)


def test_a_baseline_hides_a_finding_and_outlasts_a_run_without_deep(run_deep, tmp_path):
    program, case, rule = BUGS["races"]
    run_deep(program, case, *DEEP, "--write-baseline", "known.yaml")
    run_deep(program, case, "--write-baseline", "known.yaml", variant="ok")
    outcome = run_deep(program, case, *DEEP, "--baseline", "known.yaml")
    assert (outcome.rules, [each["rule"] for each in outcome.report["suppressed"]]) == ([], [rule])


def test_sycls_cache_neither_hides_a_kernel_nor_stores_an_instrumented_one(
    run_deep, sycl_program, tmp_path
):
    cache = {"SYCL_CACHE_PERSISTENT": 1, "SYCL_CACHE_DIR": tmp_path / "cache"}
    binary = sycl_program(PROGRAMS / "deep" / "addresses.cpp")
    plain = cpu_device(RUNTIMES / "dpcpp") | cache

    def cached():
        return {path: path.read_bytes() for path in tmp_path.glob("cache/**/*.bin")}

    assert execute(binary, "gather", "ok", **plain).returncode == 0
    before = cached()
    assert run_deep("addresses", "gather", *DEEP, **cache).rules == ["kernel-out-of-bounds"]
    assert cached() == before != {}


def test_races_that_too_many_separate_ranges_may_hide_are_counted(run_deep):
    outcome = run_deep("limits", "ragged_scatter_through_a_table", *DEEP, variant="ok")
    assert (outcome.rules, outcome.report["unchecked"]) == ([], {"races_undecided": 1})


def test_shadow_memory_stops_at_its_limit(run_deep, tmp_path):
    assert run_deep("limits", "two_mebibytes", *DEEP, variant="ok").report["unchecked"] == {}
    (tmp_path / "urtrace.yaml").write_text("limits: {shadow_mebibytes: 1}")
    outcome = run_deep("limits", "two_mebibytes", *DEEP, variant="ok")
    assert (outcome.status, outcome.rules) == (0, [])
    counts = {"launches_partly_checked": 1, "allocations_not_poisoned": 1}
    assert outcome.report["unchecked"] == counts


@pytest.fixture
def launch_once(urtrace, c_program, tmp_path):
    def run(release, way, *flags):
        (tmp_path / "k.spv").write_bytes(runnable())
        binary = c_program(PROGRAMS / "one_launch.c", release, f"-D{way}_ARGUMENTS")
        variables = cpu_device(prefix_of(release))
        return urtrace("run", *flags, "--", binary, "launch", "bug", KERNEL="k.spv", **variables)

    return run


@pytest.mark.parametrize(
    ("release", "way"),
    [(each, "SETS") for each in RELEASES[:-1]]
    + [(each, "PASSES") for each in RELEASES if each > "2026"],
)
def test_each_release_launches_an_instrumented_kernel(launch_once, release, way):
    report = launch_once(release, way, *DEEP).report
    (finding,) = report["findings"]
    assert finding["message"].startswith("work-item ")
    assert (finding["rule"], report["unchecked"]) == ("kernel-out-of-bounds", {})


def test_the_guard_refuses_a_launch_that_is_certain_to_overrun(launch_once):
    (finding,) = launch_once(NEWEST, "PASSES", "--guard").report["findings"]
    assert (finding["rule"], finding["refused"]) == ("kernel-out-of-bounds", True)


def test_an_instrumented_kernel_is_cached_and_rebuilt_if_damaged(run_deep, tmp_path):
    def run():
        assert run_deep(*BUGS["races"][:2], *DEEP, **cache).rules == ["work-item-race"]
        return {path: path.stat().st_ino for path in tmp_path.glob("cache/*/kernels/*")}

    cache = {"URTRACE_CACHE": tmp_path / "cache"}
    first = run()
    assert (len(first), run()) == (2, first)  # its code, and its binary
    sizes = {path: path.stat().st_size for path in first}
    for path in first:
        path.write_bytes(path.read_bytes()[:-100])
    assert {path: path.stat().st_size for path in run()} == sizes


def test_a_kernel_is_still_checked_once_its_unoptimised_build_is_replaced(run_deep):
    outcome = run_deep("limits", "overrun_after_many_launches", *DEEP)
    assert (outcome.rules, outcome.report["unchecked"]) == (["kernel-out-of-bounds"], {})
