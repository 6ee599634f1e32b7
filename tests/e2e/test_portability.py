"""The portability rules, on programs that work on the CPU device and not on some GPU."""

import sys

import pytest
from cases import assert_caught, assert_silent, cases_in, file_and_line, line_of
from matrix import ci_takes, ci_takes_one_in
from runtimes import PROGRAMS, ROOT, RUNTIMES, cpu_device

CASES = {f"{case.source.stem} {case.name}": case for case in cases_in("portability/*")}
WITH_A_GPU = [case for case in CASES.values() if case.gpu]
OF_OPENCL = [case for case in WITH_A_GPU if case.source.suffix == ".c" and case.rule]


def messages(outcome):
    return [finding["message"] for finding in outcome.report["findings"]]


@pytest.mark.parametrize("case", [case for case in WITH_A_GPU if case.rule], ids=str)
def test_bug_is_an_error_at_its_line(usual_outcome, case):
    outcome = usual_outcome(case, "bug")
    assert_caught(outcome, case)
    (finding,) = outcome.report["findings"]
    assert finding["severity"] == "error"
    assert case.gpu in finding["message"]
    assert "The query is " in finding["help"]
    assert case.gpu in finding["help"] or "No built-in GPU" in finding["help"]


@pytest.mark.parametrize("case", WITH_A_GPU, ids=str)
def test_correct_program_is_left_alone(usual_outcome, case):
    outcome = usual_outcome(case, "ok")
    assert_silent(outcome)
    assert (outcome.report["gpu"], outcome.rules) == (case.gpu, [])


@pytest.mark.parametrize("case", ci_takes_one_in(3, OF_OPENCL), ids=str)
def test_on_pocl(run_case, case):
    assert_caught(run_case(case, "bug", driver="pocl"), case)
    assert_silent(run_case(case, "ok", driver="pocl"))


@pytest.mark.parametrize(
    ("name", "message", "help"),
    [
        (
            "opencl group_of_512",
            "a work-group has 512 work-items, but uhd-620 allows 256",
            "CL_DEVICE_MAX_WORK_GROUP_SIZE. Of the built-in GPUs, uhd-620 does not allow this.",
        ),
        (
            "limits group_of_1024",
            "a work-group has 1,024 work-items, but iris-xe allows 512",
            "max_work_group_size. Of the built-in GPUs, iris-xe and uhd-620 do not allow this.",
        ),
        (
            "opencl local_array_and_argument",
            "the kernel takes 65,540 bytes of local memory, but mi250x allows 65,536",
            "CL_DEVICE_LOCAL_MEM_SIZE",
        ),
        (
            "opencl wide_image",
            "an image is 20,000 pixels wide, but iris-xe allows 16,384",
            "CL_DEVICE_IMAGE2D_MAX_WIDTH",
        ),
    ],
)
def test_a_finding_gives_both_figures_and_the_query(usual_outcome, name, message, help):
    (finding,) = usual_outcome(CASES[name], "bug").report["findings"]
    assert finding["message"] == message
    assert help in finding["help"]


@pytest.mark.parametrize("profile", ci_takes(["default", "deep"], "default", "deep"))
def test_each_missing_feature_is_named_at_the_kernels_line(run_case, tmp_path, profile):
    text = (ROOT / "configs" / "gpus" / "arc-b580.yaml").read_text()
    (tmp_path / "plain.yaml").write_text(text.replace("[fp16, fp64, atomic64]", "[]"))
    flags = "--gpu", "plain.yaml", "--profile", profile
    outcome = run_case(CASES["opencl every_feature"], "bug", *flags)
    assert sorted((file_and_line(each)[1], each["message"]) for each in outcome.alarms) == [
        (4, "the kernel needs fp64, which plain.yaml lacks"),
        (5, "the kernel needs fp16, which plain.yaml lacks"),
        (6, "the kernel needs 64-bit atomics, which plain.yaml lacks"),
    ]


def test_guard_refuses_a_launch_over_the_limit(run_case):
    outcome = run_case(CASES["opencl group_of_512"], "bug", "--guard")
    assert "returned -5" in outcome.stderr  # CL_OUT_OF_RESOURCES
    assert outcome.rules == ["launch-over-limit"]


def test_sycl_throws_as_it_would_on_a_gpu_without_doubles(run_case):
    outcome = run_case(CASES["limits scaled_by_a_literal"], "bug", "--gpu", "iris-xe")
    assert "Required aspect fp64 is not supported" in outcome.stderr


def test_a_program_that_fails_there_is_told_how_to_find_the_line(run):
    script = "import dpctl, sys; sys.exit(not dpctl.SyclDevice().has_aspect_fp64)"
    for name, is_told in {"iris-xe": True, "max-1550": False}.items():
        outcome = run("--gpu", name, "--", sys.executable, "-c", script)
        assert ("a run without --gpu names the kernel's line" in outcome.stderr) == is_told


# ---- With no GPU ----


def test_a_launch_that_no_gpu_allows_is_a_warning(run_case):
    outcome = run_case(CASES["opencl group_of_2048"], "bug")
    assert [(each["rule"], each["severity"]) for each in outcome.alarms] == [
        ("launch-over-limit", "warning")
    ]
    assert "2,048 work-items, but arc-a770 allows 1,024, and no built-in GPU" in outcome.stderr
    assert outcome.report["gpu"] is None


@pytest.mark.parametrize(
    ("name", "variant"),
    [("opencl largest_group_of_the_device", "ok"), ("opencl group_of_2048", "ok")],
)
def test_a_launch_that_follows_the_device_or_fits_a_gpu_is_not(run_case, name, variant):
    assert run_case(CASES[name], variant).rules == []


def test_a_stray_double_is_a_note_at_its_line(run_case):
    case = CASES["limits scaled_by_a_literal"]
    (note,) = run_case(case, "bug").report["findings"]
    assert (note["rule"], note["severity"]) == ("missing-feature", "note")
    assert file_and_line(note) == (case.source.name, line_of(case.source, "stray double"))
    assert "arc-a770 and iris-xe do not allow this" in note["help"]
    assert run_case(case, "ok").rules == []


def test_doubles_are_a_note_only_if_the_program_never_asked(run_case):
    assert messages(run_case(CASES["opencl every_feature"], "bug")) == [
        "the kernel needs fp64, and the program never asked whether the device has it"
    ]
    assert run_case(CASES["opencl every_feature"], "ok").rules == []
    assert run_case(CASES["limits doubles_if_the_device_has_them"], "ok").rules == []


def test_so_are_those_of_a_sycl_program(urtrace, sycl_program):
    source = PROGRAMS / "jobs" / "doubles.cpp"
    outcome = urtrace("run", "--", sycl_program(source), **cpu_device(RUNTIMES / "dpcpp"))
    (note,) = outcome.report["findings"]
    assert note["message"].endswith("and the program never asked whether the device has it")
    assert file_and_line(note) == (source.name, line_of(source, "needs doubles"))


def test_an_entry_for_one_gpu_is_not_unused_on_another(run_case, tmp_path):
    entry = "{rule: launch-over-limit, reason: Not for UHD 620.}"
    (tmp_path / "urtrace.yaml").write_text(f"suppressions: [{entry}]")
    assert "unused" not in run_case(CASES["opencl group_of_2048"], "ok").stderr
