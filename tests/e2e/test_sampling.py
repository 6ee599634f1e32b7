"""The default profile's checks of loads and stores: what they find, and what they leave."""

import re
import sys

import pytest
from cases import assert_caught, assert_silent, cases_in, file_and_line
from commands import execute
from matrix import ci_takes, ci_takes_one_each, ci_takes_one_in, param
from runtimes import NEWEST, PROGRAMS, ROOT, RUNTIMES, cpu_device, opencl_driver, prefix_of

JOBS = PROGRAMS / "opencl" / "jobs"
DRIVERS = ["intel", "pocl"]
CASES = list(cases_in("deep/*.cpp"))
# docs/sampling.md says why the default misses these.
ONLY_UNDER_DEEP = {"kernel_filled_the_other_one", "overrun_beside_a_stream_and_printf"}
ONLY_UNDER_DEEP |= {"overrun_in_the_second_run_of_a_graph"}
EMULATED = "sub_groups_that_are_not_full"  # its probes crash where the driver emulates sub-groups


@pytest.fixture
def sampled(urtrace):
    def run(words, *flags, driver="intel", **variables):
        command = sys.executable, JOBS / "sampled.py", *words.split()
        return urtrace("run", *flags, "--", *command, **opencl_driver(driver), **variables)

    return run


def found(outcome):
    return [(each["rule"], file_and_line(each)[1]) for each in outcome.alarms]


def samples(outcome):
    """How many launches were sampled, and how many there were."""
    counts = re.search(r"unwritten values in (\d+) of (\d+) launch", outcome.stderr)
    return int(counts[1]), int(counts[2])


@pytest.mark.parametrize("case", ci_takes_one_in(6, CASES), ids=str)
def test_a_case_of_the_deep_profile_needs_no_flag(run_case, case):
    if case.rule and case.name not in ONLY_UNDER_DEEP:
        assert_caught(run_case(case, "bug", "--profile=default"), case)
    assert_silent(run_case(case, "ok", "--profile=default"))


@pytest.mark.parametrize(
    ("case", "level"),
    [
        param(case, level, in_ci=(case.name, level) == (EMULATED, "-O0"))
        for case in CASES
        for level in ("-O0", "-O3")
    ],
    ids=str,
)
def test_a_correct_case_is_left_alone_at_any_level(run_case, case, level):
    assert_silent(run_case(case, "ok", "--profile=default", level=level))


@pytest.mark.parametrize("driver", ci_takes(DRIVERS, "intel"))
@pytest.mark.parametrize(
    "words",
    [
        "overrun_by_argument {}",
        "overrun_by_data {} int",
        "overrun_by_data {} float",
        "overrun_by_group_copy {}",
    ],
)
def test_an_overrun_in_a_launch_that_is_not_sampled_is_found(sampled, urtrace, words, driver):
    outcome = sampled(words.format(150), "--trace=t", driver=driver)
    assert (outcome.status, found(outcome)) == (23, [("kernel-out-of-bounds", 2)])
    assert "4 bytes at offset 1,024 of " in outcome.alarms[0]["message"]
    assert urtrace("check", "t").report["findings"] == outcome.report["findings"]
    assert_silent(correct := sampled(words.format(0), driver=driver))
    assert [each["checked"] for each in correct.report["kernels"]] == [200]


@pytest.mark.parametrize(
    ("number", "profile", "is_found"),
    [(1, "default", True), (128, "default", True), (150, "default", False), (150, "deep", True)],
)
def test_a_race_is_found_in_the_launches_of_the_budget(sampled, number, profile, is_found):
    outcome = sampled(f"race_in_one_launch {number}", "--profile", profile)
    assert found(outcome) == [("work-item-race", 2)] * is_found


@pytest.mark.parametrize("group", [0, -1])
def test_a_large_launchs_sample_has_its_first_group_and_its_last(sampled, group):
    outcome = sampled(f"race_in_one_group {group}")
    assert found(outcome) == [("work-item-race", 2)]
    assert "in 1 of 1 launch (1 in part)" in outcome.stderr


@pytest.mark.parametrize("is_part", [0, 1])
def test_memory_is_not_only_read_if_another_argument_writes_it(sampled, is_part):
    assert ("work-item-race", 2) in found(sampled(f"race_through_an_alias {is_part}"))


def test_samples_become_rarer(sampled):
    (few, _), (more, launches) = (samples(sampled(f"launches {n}")) for n in (100, 800))
    assert (more - few, launches) == (3, 800)  # numbers 128, 256 and 512


@pytest.mark.parametrize(
    ("options", "driver"),
    ci_takes_one_each(["", "-cl-opt-disable", "-cl-fast-relaxed-math"], DRIVERS),
)
def test_a_correct_program_gets_the_same_bits(sampled, options, driver):
    command = sys.executable, JOBS / "sampled.py", "results"
    plain = execute(*command, OPTIONS=options, **opencl_driver(driver))
    assert_silent(outcome := sampled("results", driver=driver, OPTIONS=options))
    assert (outcome.stdout, plain.stdout.count("once")) == (plain.stdout, 10)
    assert [(each["launches"], each["checked"]) for each in outcome.report["kernels"]] == [(50, 50)]


@pytest.mark.parametrize("level", ci_takes(["-O0", "-O2"], "-O0"))
def test_a_sycl_program_gets_the_same_bits_with_every_launch_checked(urtrace, sycl_program, level):
    program = sycl_program(PROGRAMS / "jobs" / "floats.cpp", level)
    variables = cpu_device(RUNTIMES / "dpcpp")
    assert_silent(outcome := urtrace("run", "--", program, **variables))
    assert outcome.stdout == execute(program, **variables).stdout != ""
    assert [each["checked"] for each in outcome.report["kernels"]] == [70, 70]


@pytest.mark.parametrize("profile", ["default", "deep"])
def test_an_instrumented_kernel_that_would_lose_its_sub_groups_is_not_run(urtrace, profile):
    command = sys.executable, JOBS / "jump_into_loop.py"
    flags = "--profile", profile, "--require-checked", 0
    assert_silent(outcome := urtrace("run", *flags, "--", *command, **opencl_driver("intel")))
    assert outcome.stdout == "16\n"
    if profile == "deep":
        assert "could not vectorize" in outcome.report["kernels"][0]["reason"]


def test_a_compiler_that_crashes_costs_only_the_kernels_checks(sampled, opencl_program):
    layer = opencl_program(JOBS.parent / "layer.c", "-shared", "-fPIC")
    plain = execute(sys.executable, JOBS / "sampled.py", "launches", 3, **opencl_driver("intel"))
    # With its own value of a driver's variable, this run shares no cached binary with the others.
    outcome = sampled("launches 3", OPENCL_LAYERS=layer, CL_CONFIG_CRASHES=1)
    assert_silent(outcome)
    assert outcome.stdout == plain.stdout
    assert "not checked inside: the driver's compiler crashed or hung" in outcome.stderr


def test_the_helper_finds_the_libraries_that_the_program_has_found(urtrace):
    """With no LD_LIBRARY_PATH, only dpnp's own search path leads to what Intel's loader needs."""
    driver = prefix_of(NEWEST) / "lib" / "libintelocl.so"
    command = "run", "--", sys.executable, ROOT / "tools" / "benchmark" / "dpnp_loop.py", 1
    outcome = urtrace(*command, OCL_ICD_FILENAMES=driver, CL_CONFIG_UNCACHED=1)
    assert {each["reason"] for each in outcome.report["kernels"]} == {None}


def test_deep_checks_turns_off_the_defaults_checks(sampled, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("deep_checks: {races: false}")
    assert_silent(sampled("race_in_one_launch 1"))
    (tmp_path / "urtrace.yaml").write_text("deep_checks: {bounds: false}")
    assert_silent(sampled("overrun_by_data 150 int"))


def test_each_test_of_a_suite_has_a_budget_of_its_own(tmp_path):
    """Its helper thread gives both tests' launches the same stack."""
    (tmp_path / "test_both.py").write_text(
        "import pytest, sampled, threading\n"
        "@pytest.mark.parametrize('number', [0, 2])\n"
        "def test_race(number):\n"
        "    thread = threading.Thread(target=sampled.race_in_one_launch, args=[number])\n"
        "    thread.start(), thread.join(), sampled.queue.finish()\n"
    )
    command = sys.executable, "-m", "pytest", "--urtrace", "-q", "-rfE"
    run = execute(*command, cwd=tmp_path, PYTHONPATH=JOBS, **opencl_driver("intel"))
    assert re.findall(r"^(?:FAILED|ERROR) (\S+)", run.stdout, re.M) == [
        "test_both.py::test_race[2]"
    ]
