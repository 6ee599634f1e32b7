"""Crashes and hangs, on the real runtime."""

import signal
import subprocess
import sys
import threading
from itertools import takewhile

import pytest
from cases import cases_in, file_and_line, line_in, line_of
from commands import PIPES, URTRACE, environment, in_shell
from matrix import ci_takes_one_each
from runtimes import PROGRAMS, RUNTIMES, cpu_device

SOURCE = PROGRAMS / "endings" / "cases.cpp"
CASES = {case.name: case for case in cases_in("endings/cases.cpp")}
PROFILES = ["default", "deep"]
CRASHES = {
    "null_on_the_host": "of SIGSEGV at 0x0, which is a null pointer",
    "freed_for_good": "at offset 4,000 of usm#1 (335,544,320 bytes of shared memory, freed)",
    "aborted": "of SIGABRT",
    "null_function": "of SIGSEGV at 0x0",
    "stack_overflow": "of SIGSEGV",
}
HANGS = {
    "behind_a_host_accessor": ("inside SYCL", "host_accessor"),
    "behind_a_host_task": ("inside SYCL", "host task"),
    "behind_a_spinning_kernel": ("for 1 command", "spinning on a flag"),
}


def first_finding_after_interruptions(job):
    """Sends SIGINT until the run prints a finding, and returns that finding's lines."""
    shown = []
    reader = threading.Thread(target=lambda: shown.extend(takewhile(str.strip, job.stderr)))
    reader.start()
    while reader.is_alive():
        job.send_signal(signal.SIGINT)
        reader.join(2)
    job.terminate()
    return shown


@pytest.mark.parametrize(("name", "profile"), ci_takes_one_each(CRASHES, PROFILES), ids=str)
def test_a_crash_is_explained_at_its_line(run_case, name, profile):
    outcome = run_case(CASES[name], "bug", "--profile", profile)
    (crash,) = outcome.alarms
    assert (crash["rule"], file_and_line(crash)) == ("crash", (SOURCE.name, CASES[name].line))
    assert CRASHES[name] in crash["message"]
    assert outcome.status == 128 + (signal.SIGABRT if name == "aborted" else signal.SIGSEGV)


@pytest.mark.parametrize("name", ["far_index_in_a_kernel"])
def test_a_crash_on_the_device_names_the_launch_its_range_and_its_arguments(run_case, name):
    (crash,) = run_case(CASES[name], "bug", "--profile=calls").alarms
    assert "died on the device of SIGSEGV" in crash["message"]
    assert file_and_line(crash) == (SOURCE.name, CASES[name].line)
    assert "over 1,024 work-items" in crash["related"][0]["label"]
    assert "is usm#1, of 4,096 bytes" in crash["related"][0]["label"]


def test_a_trace_that_was_only_recorded_explains_its_crash(run_case, urtrace):
    run_case(CASES["null_on_the_host"], "bug", "--profile", "trace", "--trace", "trace")
    (crash,) = urtrace("check", "trace").alarms
    assert file_and_line(crash) == (SOURCE.name, CASES["null_on_the_host"].line)


@pytest.mark.parametrize("profile", PROFILES)
def test_faulthandler_still_reports_the_crash(run, profile):
    script = "import ctypes, dpctl; q = dpctl.SyclQueue()\nctypes.string_at(8)"
    outcome = run("--profile", profile, "--", sys.executable, "-X", "faulthandler", "-c", script)
    assert "Fatal Python error: Segmentation fault" in outcome.stderr
    (crash,) = outcome.report["findings"]
    assert "SIGSEGV at 0x8" in crash["message"]
    lines = [(frame["file"], frame["line"]) for frame in crash["stack"]]
    assert ("<string>", line_in(script, "string_at")) in lines


@pytest.mark.parametrize("name", CASES)
def test_a_correct_program_is_left_alone(usual_outcome, name):
    outcome = usual_outcome(CASES[name], "ok")
    assert (outcome.status, outcome.rules) == (0, [])


def test_looking_for_hangs_runs_no_handler_of_the_programs(run_case):
    assert run_case(CASES["sleeps_undisturbed"], "ok", "--hang-after", "60").status == 0


def test_a_run_that_is_told_to_end_explains_a_wait_inside_sycl(sycl_program):
    """The program ignores SIGINT, so that can be sent until the wait has lasted long enough."""
    program = in_shell(
        'trap "" INT; echo; exec "$@"', sycl_program(SOURCE), "behind_a_host_task", "bug"
    )
    variables = environment(**cpu_device(RUNTIMES / "dpcpp"))
    command = [URTRACE, "run", "--", *program]
    with subprocess.Popen(command, env=variables, text=True, **PIPES) as job:
        job.stdout.readline()
        shown = first_finding_after_interruptions(job)
    assert "had been waiting inside SYCL" in shown[0]


@pytest.mark.parametrize(("name", "profile"), ci_takes_one_each(HANGS, PROFILES), ids=str)
def test_a_hang_is_explained_while_it_lasts(run_case, name, profile):
    (hang,) = run_case(CASES[name], "bug", "--profile", profile).report["findings"]
    assert (hang["rule"], file_and_line(hang)) == ("hang", (SOURCE.name, CASES[name].line))
    where, why = HANGS[name]
    assert where in hang["message"]
    assert why in hang["help"]


def test_a_hang_names_the_host_task_that_waits_and_its_trace_repeats_it(run_case, urtrace):
    (hang,) = run_case(CASES["behind_a_host_task"], "bug", "--trace", "trace").report["findings"]
    (task,) = hang["related"]
    assert file_and_line(task) == (SOURCE.name, line_of(SOURCE, "the host task"))
    assert urtrace("check", "trace").report["findings"] == [hang]


def test_an_interruption_explains_a_wait_for_a_user_event(c_program, device):
    """The program ignores SIGINT, as Python does while it is inside a native call."""
    command = [URTRACE, "run", "--", c_program(PROGRAMS / "endings" / "user_event.c")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*command, "never_set", "bug"], env=environment(**device), **pipes
    ) as job:
        job.stdout.readline()
        shown = first_finding_after_interruptions(job)
    assert "the run was interrupted when thread 1 had been waiting in urEventWait" in shown[0]
    assert "a user event. Call clSetUserEventStatus" in shown[-1]
