"""Loops on a real driver, whose passes the checker skips."""

import subprocess
import sys

import pytest
from commands import PIPES, URTRACE, environment
from matrix import ci_takes
from runtimes import PROGRAMS, opencl_driver

from urtrace.check.checker import Checker
from urtrace.check.loops.skipper import Skipper
from urtrace.run.replay import first_process
from urtrace.trace import saved
from urtrace.trace.batch import Batch

LOOP = sys.executable, PROGRAMS / "opencl" / "busy_loop.py"
OWN_RULE = "from urtrace.rule import Rule\nrule = Rule('own', 'note', 'Sees each call.')\n"


def share_skipped(file):
    start, *chunks = saved.read_chunks(file)
    batches = [Batch(e.length, e.data) for e in chunks if isinstance(e, saved.Records)]
    skipper = Skipper(checker := Checker(start.api, first_process(batches[0]), {}))
    for batch in batches:
        skipper.feed(batch)
    skipper.catch_up()
    return skipper.skipped_calls / checker.calls


@pytest.mark.parametrize("profile", ci_takes(["calls", "default"], "calls"))
def test_a_live_report_is_that_of_a_check_that_skips_nothing(urtrace, tmp_path, profile):
    flags = "--profile", profile, "--trace", "trace"
    live = urtrace("run", *flags, "--", *LOOP, "race", **opencl_driver("intel"))
    (tmp_path / "own.py").write_text(OWN_RULE)
    (tmp_path / "urtrace.yaml").write_text("rule_files: [own.py]")
    whole = urtrace("check", "trace")
    assert [each["rule"] for each in live.alarms] == ["data-race"]
    for key in ("findings", "calls", "kernels", "unchecked"):
        assert live.report[key] == whole.report[key]
    assert "commands_forgotten" not in live.report["unchecked"]
    (file,) = saved.trace_files(tmp_path / "trace")
    assert share_skipped(file) > (0.5 if profile == "calls" else 0)


def test_a_hang_right_after_a_loop_is_found():
    """The last calls are less than a pass, so the checker has held them back."""
    command = [URTRACE, "run", "--profile", "calls", "--hang-after", "1", "--", *LOOP, "hang"]
    variables = environment(**opencl_driver("intel"))
    with subprocess.Popen(command, env=variables, text=True, **PIPES) as job:
        shown = next((line for line in job.stderr if "clWaitForEvents" in line), "")
        job.terminate()
    assert shown.startswith("warning[hang]")


def test_frames_of_varying_size_keep_their_stacks_apart(run, c_program):
    outcome = run("--profile", "calls", "--", c_program(PROGRAMS / "varying_frames.c"))
    (leak,) = (each for each in outcome.report["findings"] if "context#" in each["message"])
    retains = [(e["stack"][1]["line"], e["count"]) for e in leak["related"]]
    assert retains == [(23, 60), (25, 15)]
