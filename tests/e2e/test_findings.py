"""A finding on a real runtime: its source, names, frames, help and order, as a reader gets them."""

import json
import os
import re
import shutil
import signal
import sys

import pytest
from cases import line_of
from commands import URTRACE, execute
from matrix import ci_takes
from runtimes import APP, PROGRAMS, RUNTIMES, cpu_device, opencl_driver

SYCL = PROGRAMS / "jobs" / "findings.cpp"
STRING = PROGRAMS / "opencl" / "jobs" / "string_kernel.py"
EARLY_RETURN = """if (i >= count) return;
  tile[me] = values[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = 32; step; step /= 2) {
    if (me < step) tile[me] += tile[me + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  values[i] = tile[0];"""


@pytest.fixture
def sycl(urtrace, sycl_program):
    def run(bug, *flags, level="-O1", debugging="-g", before=()):
        command = *before, sycl_program(SYCL, level, debugging), bug
        return urtrace("run", *flags, "--", *command, **cpu_device(RUNTIMES / "dpcpp"))

    return run


@pytest.fixture
def opencl(urtrace):
    def run(body, *flags, driver="intel"):
        return urtrace("run", *flags, "--", sys.executable, STRING, body, **opencl_driver(driver))

    return run


def marked(outcome):
    """The number and the text of each line at fault."""
    return [(int(n), text) for n, text in re.findall(r"^ +> +(\d+) \| +(.*)", outcome.stderr, re.M)]


def test_a_race_of_two_stores_has_both_lines_and_both_values(sycl, tmp_path):
    outcome = sycl("two_stores", "--report", "r.sarif")
    (race,) = outcome.alarms
    assert "of `total` (usm#1, argument" in race["message"]
    assert race["message"].endswith("the values are -2 and 0.5")
    assert race["help"].startswith("Both are in one work-group. Put a barrier that fences global")
    lines = [line_of(SYCL, mark) for mark in ("the other store", "one store")]
    texts = [SYCL.read_text().splitlines()[line - 1] for line in lines]
    assert marked(outcome) == [(n, text.strip()) for n, text in zip(lines, texts, strict=True)]
    (result,) = json.loads((tmp_path / "r.sarif").read_text())["runs"][0]["results"]
    places = [e["physicalLocation"] for e in (*result["locations"], result["relatedLocations"][0])]
    assert [each["region"]["snippet"]["text"] for each in places] == [f"{e}\n" for e in texts]
    assert places[0]["contextRegion"]["snippet"]["text"].count("\n") == 5


@pytest.mark.parametrize("level", ci_takes(["-O0", "-O1", "-O3"], "-O1"))
@pytest.mark.parametrize("profile", ["default", "deep"])
def test_members_and_arrays_are_named(sycl, level, profile):
    def names(bug):
        alarms = sycl(bug, "--profile", profile, level=level).alarms
        return {name for each in alarms for name in re.findall("`(.*?)`", each["message"])}

    assert names("member") == {"view.data"}
    assert names("own_arrays") == {"tile", "weights"}


def test_the_help_fits_the_case(sycl):
    (flag,) = sycl("relaxed_flag").alarms
    assert "release" in flag["help"]
    assert "acquire" in flag["help"]
    (task,) = sycl("host_task").alarms
    assert "depends_on(event#1)" in task["help"]


def test_one_race_on_two_arguments_is_one_finding_and_one_baseline_hides_it(sycl):
    outcome = sycl("two_arguments", "--profile=calls")
    assert outcome.rules == ["data-race"]
    assert "the same race is on 1 more argument" in outcome.stderr
    sycl("two_arguments", "--profile=calls", "--write-baseline=b.yaml")
    assert sycl("two_arguments", "--profile=calls", "--baseline=b.yaml").status == 0


def test_the_users_line_is_shown_below_a_header_library(sycl):
    shown = sycl("header_library").stderr
    assert re.search(r"--> \S+/library.hpp:9 ", shown)
    assert re.search(
        r"\.\.\. 1\d more frames\n +from \S+/findings.cpp:\d+ in main\n.*'s line", shown
    )


def test_line_tables_alone_draw_the_flag_that_gives_a_kernels_lines(sycl):
    shown = sycl("member", debugging="-gline-tables-only").stderr
    assert "for the lines inside a kernel, build it with -g, since" in shown
    assert "findings.cpp:" in shown
    assert "pGlobalWorkSize" not in shown


def test_the_debugger_stops_at_the_hosts_access_and_goes_on(sycl):
    gdb = "gdb", "-q", "-batch", "-ex", "run", "-ex", "continue", "--args"
    outcome = sycl("host_read", "--break-on-error", before=gdb)
    assert re.findall(r"received signal (\w+)", outcome.stdout) == ["SIGTRAP"]
    assert f"findings.cpp:{line_of(SYCL, 'the early read')}\n" in outcome.stdout
    assert "exited normally" in outcome.stdout
    assert outcome.rules == ["host-race"]
    assert sycl("host_read", "--break-on-error").status == 128 + signal.SIGTRAP


@pytest.mark.parametrize("driver", ci_takes(["intel", "pocl"], "intel"))
def test_a_string_is_quoted_and_saved_under_the_name_that_findings_use(
    opencl, urtrace, tmp_path, driver
):
    body = "int sum; if (me) sum = 1; values[i] = sum + tile[me + 1];"
    outcome = opencl(body, "--trace=t", "--save-kernels=live", "--report=r.sarif", driver=driver)
    (name,) = {each["kernel_file"] for each in outcome.alarms}
    assert f"--> {name}:4 in work" in outcome.stderr
    assert f"{name} was built with GROUP=64" in outcome.stderr
    assert f'"uri": "{name}"' in (tmp_path / "r.sarif").read_text()
    assert set(marked(outcome)) == {(4, body)}
    assert {"`sum`", "`tile`"} <= set(re.findall("`.*?`", outcome.stderr))
    assert "values, np.int32(124))  # the launch\n" in outcome.stderr
    assert outcome.alarms[0]["stack"][0]["file"] == "<kernel source>"
    assert marked(urtrace("check", "t", "--save-kernels=later")) == marked(outcome)
    for folder in ("live", "later"):
        assert (tmp_path / folder / name).read_text().splitlines()[3].strip() == body


def test_a_return_ahead_of_a_barrier_comes_first_and_shows_both_lines(opencl):
    outcome = opencl(EARLY_RETURN, "--profile=deep")
    assert outcome.rules[0] == "divergent-barrier"
    barrier, branch = (6, "barrier(CLK_LOCAL_MEM_FENCE);"), (4, "if (i >= count) return;")
    assert marked(outcome)[:2] == [barrier, branch]
    assert "work-item-race" not in outcome.rules
    assert "smaller input" not in outcome.stderr


@pytest.mark.parametrize("level", ci_takes(["-O0", "-O1", "-O3"], "-O1"))
@pytest.mark.parametrize(
    ("bug", "branch"), [("early_return", "the early return"), ("short_loop", "the loop")]
)
def test_a_missed_barrier_shows_the_branch_that_leads_past_it(sycl, bug, branch, level):
    outcome = sycl(bug, "--profile=deep", level=level)
    assert outcome.rules == ["divergent-barrier"]
    assert [text.split(" // ")[1] for _, text in marked(outcome)] == ["the barrier", branch]


def test_a_race_comes_before_the_unwritten_value_that_it_causes(opencl):
    body = "values[i] = tile[63 - me] + 1;\n  tile[me] = i;"
    assert opencl(body.replace("tile[63 - me]", "2 * tile[63 - me]")).rules[:2] == [
        "work-item-race",
        "unwritten-value",
    ]


def test_source_that_has_changed_or_gone_is_left_out(run, urtrace, c_program, tmp_path):
    source, script = tmp_path / "app.c", tmp_path / "job.py"
    shutil.copy(APP, source)
    shutil.copy(PROGRAMS / "jobs" / "dangling.py", script)
    program = c_program(source, "2026.2.1", f"-I{APP.parent}")
    both = "sh", "-c", f"{program} leak; {sys.executable} {script}"

    def quoted_files(outcome):
        return set(re.findall(r"--> (\S+):\d+ .*\n +>? +\d+ \|", outcome.stderr))

    assert quoted_files(run("--trace=t", "--", *both)) == {"app.c", "job.py"}
    assert quoted_files(urtrace("check", "t")) == {"app.c", "job.py"}
    source.write_text(f"\n{source.read_text()}")
    assert quoted_files(run("--", *both)) == {"job.py"}
    script.write_text(f"\n{script.read_text()}")
    assert quoted_files(later := urtrace("check", "t")) == set()
    assert "--> job.py:" in later.stderr
    script.unlink()
    assert urtrace("check", "t").stderr == later.stderr


def test_cpp_has_the_same_frames_with_no_system_tool(sycl, sycl_program, tmp_path):
    def frames(outcome):
        return [(each["file"], each["line"]) for each in outcome.alarms[0]["stack"]]

    usual = sycl("header_library", "--profile=calls")
    (tools := tmp_path / "tools").mkdir()
    for name in ("cc", "as", "ld", "ldd"):
        (tools / name).symlink_to(shutil.which(name))
    command = URTRACE, "run", "--profile=calls", "--report=own.json", "--", sycl_program(SYCL)
    variables = cpu_device(RUNTIMES / "dpcpp") | {"PATH": tools}
    execute(*command, "header_library", cwd=tmp_path, **variables)
    (own,) = json.loads((tmp_path / "own.json").read_text())["findings"]
    assert [(each["file"], each["line"]) for each in own["stack"]] == frames(usual)
    assert own["fingerprint"] == usual.alarms[0]["fingerprint"]
    assert os.path.basename(frames(usual)[-1][0]) == "findings.cpp"
