"""`urtrace run` and bare injection, on the small old-style runtime, which needs no device."""

import os
import re
import signal
import subprocess
import sys

import pytest
from cases import file_and_line, line_of
from commands import URTRACE, environment, execute, outcome_of
from runtimes import PROGRAMS

SOURCE = PROGRAMS / "old_api" / "client.c"


@pytest.fixture
def injected(urtrace, client, old_runtime, tmp_path):
    shim = urtrace("shim", "--runtime", old_runtime).stdout.strip()

    def run(*words, **variables):
        report = tmp_path / "bare.json"
        variables = {"URTRACE_REPORT": report, "TMPDIR": tmp_path} | variables
        return outcome_of(execute(client, *words, UR_ADAPTERS_FORCE_LOAD=shim, **variables), report)

    return run


@pytest.fixture(params=["run", "bare"])
def traced(request, urtrace, client, injected):
    if request.param == "bare":
        return injected
    return lambda *words, **variables: urtrace("run", "--", client, *words, **variables)


def test_correct_program_passes_untouched(traced):
    outcome = traced("finish", "5", "read", "no-children", stdin="z")
    assert (outcome.status, outcome.stdout) == (0, "z\n")
    assert outcome.stderr == "urtrace: 13 calls: no findings\n"


@pytest.mark.parametrize(
    ("words", "rule"),
    [
        (["leak"], "usm-leak"),
        (["freed-pointer"], "usm-use-after-free"),
        (["kernel", "name"], "double-release"),
        (["tear-down"], "use-after-teardown"),
    ],
)
def test_bug_fails_the_run_at_its_line(traced, words, rule):
    outcome = traced(*words)
    assert outcome.status == 23
    assert outcome.rules[0] == rule
    assert file_and_line(outcome.report["findings"][0]) == ("client.c", line_of(SOURCE, rule))
    assert f"client.c:{line_of(SOURCE, rule)} in " in outcome.stderr


def test_programs_own_status_wins(traced):
    outcome = traced("leak", "status", "7")
    assert (outcome.status, outcome.rules) == (7, ["usm-leak"])


@pytest.mark.parametrize("fatal", [signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL])
def test_death_inside_a_call_is_reported_without_leaks(urtrace, client, fatal):
    words = ["leak", "kernel", "name", "finish", "1"]
    outcome = urtrace("run", "--log", "--", client, *words, DIE_IN_FINISH=int(fatal))
    rules = ["double-release", *["crash"] * (fatal != signal.SIGKILL), "died-in-call"]
    assert (outcome.status, outcome.rules) == (128 + fatal, rules)
    assert file_and_line(outcome.report["findings"][-1]) == (
        "client.c",
        line_of(SOURCE, "died-in-call"),
    )
    assert "urQueueFinish(hQueue=queue#1) did not return" in outcome.stderr


def test_more_calls_than_the_ring_holds(traced):
    outcome = traced("finish", "400000")
    assert (outcome.status, outcome.report["calls"]) == (0, 400008)


def test_wild_arguments_are_not_followed(traced):
    outcome = traced("wild", URTRACE_LOG=1)
    assert (outcome.status, outcome.report["complete"]) == (0, True)
    assert "pProperties=<unread 0x8>" in outcome.stderr
    assert 'pKernelName="xxxxxxxxxx"' in outcome.stderr


def test_log_decodes_each_call(traced):
    log = re.sub(
        r" [\d.]+[num]?s$", "", traced("query", "freed-pointer", URTRACE_LOG=1).stderr, flags=re.M
    )
    for line in [
        "     6 t1 urQueueCreate(hContext=context#1, hDevice=device#1, "
        "pProperties={stype=QUEUE_PROPERTIES, "
        "pNext={stype=QUEUE_INDEX_PROPERTIES, computeIndex=5}, "
        "flags=OUT_OF_ORDER_EXEC_MODE_ENABLE|PROFILING_ENABLE}) -> SUCCESS (phQueue=queue#2)",
        "     8 t1 urDeviceGetInfo(hDevice=device#1, propName=NAME, propSize=32) "
        '-> SUCCESS (pPropValue="old device")',
        "     9 t1 urPlatformGetLastError(hPlatform=platform#1) "
        '-> SUCCESS (ppMessage="all is well", pError=-7)',
        "    10 t1 urUSMHostAlloc(hContext=context#1, size=9223372036854775807) "
        "-> ERROR_INVALID_VALUE",
        "    13 t1 urKernelSetArgPointer(hKernel=kernel#1<app::saxpy<float>>, argIndex=0, "
        "pArgValue=usm#1) -> SUCCESS",
        "     ^ error[usm-use-after-free]: kernel argument 0 is usm#1, which has been freed",
    ]:
        assert line in log.splitlines()


@pytest.mark.parametrize(
    ("variables", "is_coloured"),
    [({}, False), ({"FORCE_COLOR": 1}, True), ({"FORCE_COLOR": 1, "NO_COLOR": 1}, False)],
)
def test_colour_in_a_pipe(traced, variables, is_coloured):
    assert ("\x1b[" in traced("leak", URTRACE_LOG=1, **variables).stderr) == is_coloured


def test_colour_on_a_terminal(client):
    screen, device = os.openpty()
    subprocess.run([URTRACE, "run", "--", client], stderr=device, env=environment(), check=True)
    assert b"\x1b[32mno findings" in os.read(screen, 4096)


def test_text_from_the_program_stays_text(traced):
    name = "\x1b]0;title\x07[bold red]x[/]\r\n\u202e\udcff"
    stderr = traced("kernel", name, URTRACE_LOG=1, FORCE_COLOR=1).stderr
    assert stderr.count(r"\x1b]0;title\x07[bold red]x[/]\r\n\u202e\xff") == 4
    assert not re.search("\x1b[^[]|[\x07\r\u202e]", stderr)


def test_trace_profile_checks_nothing(traced):
    outcome = traced("leak", URTRACE_PROFILE="trace")
    assert (outcome.status, outcome.stderr) == (0, "urtrace: 9 calls: not checked\n")


def test_every_process_counts_and_repeats_are_one_finding(urtrace, client):
    outcome = urtrace("run", "--", "sh", "-c", f"{client} leak & {client} leak leak; wait")
    (finding,) = outcome.report["findings"]
    assert (outcome.report["processes"], finding["count"], finding["bytes"]) == (2, 3, 300)


def test_run_that_traced_nothing_fails(urtrace, old_runtime):
    command = ["--runtime", old_runtime, "--", "true"]
    outcome = urtrace("run", *command)
    assert outcome.status == 24
    assert "nothing was traced" in outcome.stderr
    assert urtrace("run", "--allow-empty", *command).status == 0


def test_signal_reaches_the_program(client, tmp_path):
    command = [URTRACE, "run", "--", client, "pause"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(TMPDIR=tmp_path), **pipes) as run:
        assert run.stdout.readline() == b"waiting\n"
        run.terminate()
        assert run.stderr.readlines()[-1] == b"urtrace: 5 calls: the program died of SIGTERM\n"
    assert run.returncode == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


def test_programs_environment_is_its_own(urtrace, old_runtime):
    own = {"OCL_ICD_VENDORS": old_runtime}
    outcome = urtrace("run", "--runtime", old_runtime, "--allow-empty", "--", "env", **own)
    added = {line.partition("=")[0] for line in outcome.stdout.splitlines()} - {*environment(**own)}
    others = {name for name in added if not name.startswith("URTRACE_")}
    assert others == {"UR_ADAPTERS_FORCE_LOAD", "OPENCL_LAYERS"}


def test_bad_setting_under_bare_injection_lets_the_program_finish(injected):
    outcome = injected("finish", "400000", "query", URTRACE_PROFILE="stict")
    assert (outcome.status, outcome.stdout) == (2, "old device\n")
    assert "URTRACE_PROFILE" in outcome.stderr


def test_the_program_does_not_wait_for_the_checker_to_be_imported(client, tmp_path):
    script = """
import sys
from urtrace.cli import main

sys.addaudithook(lambda event, _: event == "os.posix_spawn" and print(*sys.modules))
main()
"""
    words = "run", "--report", tmp_path / "report.json", "--", client, "leak"
    run = execute(sys.executable, "-c", script, *words)
    packages = {each.split(".")[1] for each in run.stdout.split() if each.startswith("urtrace.")}
    assert (run.returncode, "config" in packages) == (23, True)
    assert packages.isdisjoint({"check", "effects", "kernels", "rule", "state"})
