"""Runs of many processes, on the real runtime and a real MPI."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cases import file_and_line, line_of
from commands import PIPES, URTRACE, environment, execute
from matrix import ci_takes
from runtimes import APP, NEWEST, require

from urtrace.trace.environment import RANK_VARIABLES

OVERFLOW = "usm-out-of-bounds"


@pytest.fixture(scope="module")
def mpiexec():
    return [require(Path(sys.prefix) / "bin" / "mpiexec"), "-n", "4"]


@pytest.fixture(scope="module")
def mpi_app(c_program, mpiexec):
    library = next(Path(sys.prefix).glob("lib/libmpi.so*"))
    return c_program(APP, NEWEST, "-DWITH_MPI", f"-I{sys.prefix}/include", library)


@pytest.mark.parametrize(
    ("words", "processes", "rules"),
    [
        (["leak", "overflow", "exec", "overflow"], 2, [OVERFLOW]),
        (["fork", "leak"], 2, ["usm-leak"]),
        (["leak", "overflow", "vanish"], 1, [OVERFLOW]),
        (["detach", "leak"], 1, ["usm-leak"]),
    ],
)
def test_every_kind_of_child_is_followed(run, app, words, processes, rules):
    outcome = run("--", app, *words)
    assert (outcome.status, outcome.rules, outcome.report["complete"]) == (23, rules, True)
    assert outcome.report["processes"] == processes


def test_daemon_leaves_the_run_incomplete_and_checks_itself_later(app, device, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("limits: {linger_seconds: 0}")
    script = f"{app}; exec 3<&0; (read line <&3; {app} leak; echo $?) &"
    command = [URTRACE, "run", "--", "sh", "-c", script]
    with subprocess.Popen(command, env=environment(**device), cwd=tmp_path, **PIPES) as run:
        assert run.wait(timeout=300) == 24
        stdout, stderr = run.communicate(b"go\n")
    assert (stdout, b"error[usm-leak]" in stderr) == (b"23\n", True)


def test_the_shells_own_children_are_not_waited_for(app, device, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("limits: {linger_seconds: 86400}")
    script = f"exec 2> >(cat); exec {URTRACE} run -- {app}"
    assert "no findings" in execute("bash", "-c", script, cwd=tmp_path, **device).stdout


def test_signal_ends_the_wait_for_an_orphan(client, tmp_path):
    command = [URTRACE, "run", "--", "sh", "-c", f"exec 3<&0; {client} read read <&3 &"]
    with subprocess.Popen(command, env=environment(), bufsize=0, **PIPES) as run:
        assert b"waiting for the processes" in run.stderr.readline()
        run.stdin.write(b"a")
        assert run.stdout.readline() == b"a\n"
        run.send_signal(signal.SIGINT)
        assert run.wait(timeout=300) == 24
        stdout, stderr = run.communicate(b"b")
    assert (stdout, b"it was still running" in stderr) == (b"b\n", True)


def test_parallel_ctest(run, app, tmp_path):
    ctest = require(Path(shutil.which("ctest") or "/usr/bin/ctest"))
    tests = [f'add_test(t{n} "{app}" {"leak" * (n % 2)})' for n in range(6)]
    tests += [
        f"set_tests_properties(t{n} PROPERTIES ENVIRONMENT URTRACE_TEST=t{n})" for n in range(6)
    ]
    (tmp_path / "CTestTestfile.cmake").write_text("\n".join(tests))
    outcome = run("--", ctest, "-j4")
    (leak,) = outcome.report["findings"]
    assert (outcome.report["processes"], sorted(leak["tests"])) == (6, ["t1", "t3", "t5"])


def test_mpiexec_inside(run, mpiexec, mpi_app):
    outcome = run("--", *mpiexec, mpi_app, "overflow-on-odd-ranks", "leak", "echo", stdin="z")
    assert (outcome.status, outcome.stdout, outcome.report["processes"]) == (23, "z", 4)
    ranks = {each["rule"]: each["ranks"] for each in outcome.report["findings"]}
    assert ranks == {OVERFLOW: [1, 3], "usm-leak": [0, 1, 2, 3]}
    assert "  on ranks 1, 3\n" in outcome.stderr
    assert "  on ranks 0-3\n" in outcome.stderr


def test_mpiexec_outside(urtrace, device, mpiexec, mpi_app, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    compiler = tmp_path / "cc"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/cc.log\nexec cc "$@"\n')
    compiler.chmod(0o755)
    variables = device | {"URTRACE_CACHE": tmp_path / "cache", "CC": compiler, "TMPDIR": temporary}
    flags = ["--trace", "t", "--report", "r.json"]
    command = [*mpiexec, URTRACE, "run", *flags, "--", mpi_app, "overflow-on-odd-ranks", "echo"]
    job = execute(*command, cwd=tmp_path, stdin="z", **variables)
    assert (job.returncode, job.stdout, list(temporary.iterdir())) == (23, "z", [])
    assert (tmp_path / "cc.log").read_text().count("--version-script") == 1
    names = sorted(path.name.partition("-")[0] for path in (tmp_path / "t").iterdir())
    assert names == ["rank0", "rank1", "rank2", "rank3"]
    reports = [json.loads((tmp_path / f"r.rank{rank}.json").read_text()) for rank in range(4)]
    assert [report["status"] for report in reports] == [0, 23, 0, 23]

    (finding,) = urtrace("check", "t").report["findings"]
    assert (finding["ranks"], finding["count"]) == ([1, 3], 2)
    assert file_and_line(finding) == ("app.c", line_of(APP, "the overflow"))
    assert "already holds a trace" in execute(*command, cwd=tmp_path, **variables).stderr


@pytest.mark.parametrize("variable", RANK_VARIABLES)
def test_rank_is_named_from_each_launchers_variable(urtrace, client, variable):
    launch = ["env", "SLURM_PROCID=0", f"{variable}=7"]
    assert urtrace("run", "--", *launch, client, "leak").report["findings"][0]["ranks"] == [7]


@pytest.mark.parametrize("variable", RANK_VARIABLES)
def test_shim_and_checker_prefer_the_same_variable(client, tmp_path, variable):
    """The shim gives a finding its rank, and the checker names the report for its own."""
    ranks = dict.fromkeys(RANK_VARIABLES[RANK_VARIABLES.index(variable) :], 3) | {variable: 7}
    execute(URTRACE, "run", "--report", "r.json", "--", client, "leak", cwd=tmp_path, **ranks)
    assert json.loads((tmp_path / "r.rank7.json").read_text())["findings"][0]["ranks"] == [7]


def test_batch_script_is_not_taken_for_one_rank_of_many(urtrace, client):
    assert urtrace("run", "--", client, "leak", SLURM_PROCID=0, SLURM_NTASKS=8).rules == [
        "usm-leak"
    ]


@pytest.mark.parametrize("count", ci_takes([100, 500], 100))
def test_many_ranks_give_one_finding_on_any_number_of_cores(urtrace, client, tmp_path, count):
    script = f"for r in $(seq 0 {count - 1}); do PMI_RANK=$r {client} leak; done"
    live = urtrace("run", "--trace", "t", "--", "sh", "-c", script)
    assert (live.report["processes"], live.rules) == (count, ["usm-leak"])
    checked = urtrace("check", "t")
    (finding,) = checked.report["findings"]
    assert (finding["count"], finding["ranks"]) == (count, list(range(count)))
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    assert execute(*one_core, URTRACE, "check", "t", cwd=tmp_path).stderr == checked.stderr


def test_bare_injection_keeps_reports_apart(urtrace, client, old_runtime, tmp_path):
    shim = urtrace("shim", "--runtime", old_runtime).stdout.strip()
    variables = {"UR_ADAPTERS_FORCE_LOAD": shim, "URTRACE_REPORT": "out/r-%p.json"}
    execute("sh", "-c", f"{client} leak & {client}; wait", cwd=tmp_path, **variables)
    reports = [json.loads(path.read_text()) for path in (tmp_path / "out").iterdir()]
    assert sorted(report["status"] for report in reports) == [0, 23]
