"""A killed program, a killed or stalled checker, and a full disk: nothing hangs or is hidden."""

import os
import random
import select
import signal
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from commands import PIPES, URTRACE, environment, execute, outcome_of, processes_that_name
from matrix import ci_takes

MORE_THAN_THE_RING = ["finish", "400000"]
STOPPED = "the checker stopped, so this run is incomplete"
# urtrace, with one second for a rule to return in.
IMPATIENT_URTRACE = """
import unittest.mock, urtrace.cli
with unittest.mock.patch("urtrace.run.watchdog._TIMEOUT_SECONDS", 1):
    urtrace.cli.main()
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def kill_and_await(pid):
    """A dying process keeps its file locks for a while after /proc has lost its command line."""
    with open(os.pidfd_open(pid)) as process:
        os.kill(pid, signal.SIGKILL)
        assert select.select([process], [], [], 120)[0]


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def shim(urtrace, old_runtime):
    return urtrace("shim", "--runtime", old_runtime).stdout.strip()


@pytest.fixture
def start(client, shim, scratch):
    """Starts the client, and gives it and its checker's pid once it has made its first calls."""

    def started(how, *words, **variables):
        command = [URTRACE, "run", "--", client] if how == "run" else [client]
        variables |= {"TMPDIR": scratch} | (
            {} if how == "run" else {"UR_ADAPTERS_FORCE_LOAD": shim}
        )
        command += ["read", "read", *words, "query"]
        process = subprocess.Popen(command, env=environment(**variables), bufsize=0, **PIPES)
        process.stdin.write(b"a")
        assert process.stdout.readline() == b"a\n"
        (checker,) = [process.pid] if how == "run" else processes_that_name(str(scratch))
        return process, checker

    return started


@pytest.fixture
def interrupted(old_runtime, tmp_path):
    """Signals a program that is making calls. Gives the outcome, and how many had returned."""

    def run(number, threads, delay):
        counter, report = tmp_path / "counter", tmp_path / "report.json"
        counter.write_bytes(bytes(16))
        options = ["--profile", "trace", "--trace", tmp_path / "t"]
        command = [URTRACE, "run", *options, "--", old_runtime / "endless", counter, str(threads)]
        with subprocess.Popen(command, env=environment(), cwd=tmp_path) as process:
            wait_until(lambda: struct.unpack("QQ", counter.read_bytes())[0] > 2)
            time.sleep(delay)
            os.kill(struct.unpack("QQ", counter.read_bytes())[1], number)
            process.wait(120)
        execute(URTRACE, "check", "--report", report, tmp_path / "t")
        return outcome_of(process, report), struct.unpack("QQ", counter.read_bytes())[0]

    return run


@pytest.mark.parametrize("threads", [1, 16])
@pytest.mark.parametrize("fatal", [signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL])
@pytest.mark.parametrize("seed", ci_takes(range(2), 0))
def test_every_call_that_began_is_in_the_trace(interrupted, fatal, threads, seed):
    outcome, returned = interrupted(fatal, threads, random.Random(seed).uniform(0, 0.02))
    assert (outcome.status, outcome.report["complete"]) == (128 + fatal, True)
    assert returned <= outcome.report["calls"] <= returned + threads


@pytest.mark.parametrize("seed", ci_takes(range(6), 0, 1, 2))
def test_exit_from_a_signal_handler_does_not_hang(interrupted, seed):
    outcome, _ = interrupted(signal.SIGTERM, 1, random.Random(seed).uniform(0, 0.02))
    assert outcome.status == signal.SIGTERM


@pytest.mark.parametrize("words", [[], MORE_THAN_THE_RING], ids=["few calls", "many calls"])
@pytest.mark.parametrize("guard", [0, 1])
@pytest.mark.parametrize("how", ["run", "bare"])
def test_killed_checker(start, scratch, how, guard, words):
    process, checker = start(how, *words, URTRACE_GUARD=guard)
    kill_and_await(checker)
    output, errors = process.communicate(b"b", timeout=120)
    assert (process.returncode, output) == (-9 if how == "run" else 24, b"b\nold device\n")
    assert STOPPED in errors.decode()
    assert list(scratch.iterdir()) == []


def test_stalled_checker(start):
    """The shim waits 15 seconds for a checker that is silent, so these three wait together."""

    def check(process, checker):
        os.kill(checker, signal.SIGSTOP)
        try:
            process.stdin.write(b"b")
            assert process.stdout.readline() + process.stdout.readline() == b"b\nold device\n"
        finally:
            os.kill(checker, signal.SIGCONT)
        _, errors = process.communicate(timeout=120)
        return process.returncode, b"incomplete" in errors

    ways = [("bare", 0), ("run", 0), ("run", 1)]
    runs = [start(how, *MORE_THAN_THE_RING, URTRACE_GUARD=guard) for how, guard in ways]
    with ThreadPoolExecutor(len(runs)) as pool:
        assert list(pool.map(lambda run: check(*run), runs)) == [(24, True)] * len(ways)


def test_rule_that_never_returns(client, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("rule_files: [sleeper.py]")
    (tmp_path / "sleeper.py").write_text(
        "import time\n"
        "from urtrace.rule import Rule\n"
        "from urtrace.state.facts import Called\n"
        "rule = Rule('sleeper', 'note', 'Sleeps.')\n"
        "rule.on(Called)(lambda *given: time.sleep(3600))\n"
    )
    words = ["run", "--", client, *MORE_THAN_THE_RING, "query"]
    run = execute(sys.executable, "-c", IMPATIENT_URTRACE, *words, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (24, "old device\n")
    assert "the rule sleeper stopped at call 1: TimeoutError" in run.stderr


def limited(kilobytes, *command):
    """A limit on the size of files acts as a full disk."""
    return ["bash", "-c", f'ulimit -S -f {kilobytes}; exec "$@"', "bash", *command]


@pytest.mark.parametrize("how", ["run", "bare"])
def test_no_room_for_the_log(client, shim, scratch, how):
    command = [URTRACE, "run", "--", client] if how == "run" else [client]
    run = execute(*limited(64, *command, "query"), UR_ADAPTERS_FORCE_LOAD=shim, TMPDIR=scratch)
    assert (run.returncode, run.stdout) == (24, "old device\n")
    assert "cannot open a log" in run.stderr
    assert list(scratch.iterdir()) == []


@pytest.mark.usefixtures("shim")
def test_no_room_for_the_trace(urtrace, client, tmp_path):
    program = limited("unlimited", client, *MORE_THAN_THE_RING, "query")
    run = execute(*limited(64, URTRACE, "run", "--trace", tmp_path / "t", "--", *program))
    assert (run.returncode, run.stdout) == (24, "old device\n")
    assert "400,013 calls" in run.stderr
    assert "its trace could not be saved" in run.stderr
    assert urtrace("check", "t").status == 24


def test_cache_that_cannot_be_written(urtrace, client, scratch):
    outcome = urtrace("run", "--", client, "leak", URTRACE_CACHE="/dev/null/x", TMPDIR=scratch)
    assert (outcome.status, outcome.rules) == (23, ["usm-leak"])
    assert "Set URTRACE_CACHE to a writable folder" in outcome.stderr
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("how", ["run", "bare"])
def test_live_run_uses_bounded_disk_and_leaves_nothing(start, scratch, how):
    process, checker = start(how, *MORE_THAN_THE_RING, "read", "read")
    process.stdin.write(b"bc")
    assert process.stdout.readline() + process.stdout.readline() == b"b\nc\n"
    files = [*Path(f"/proc/{checker}/fd").iterdir(), *scratch.rglob("*")]
    ours = [file.stat() for file in files if file.resolve().is_relative_to(scratch)]
    assert 4 << 20 < sum({each.st_ino: each.st_size for each in ours}.values()) < 5 << 20
    process.communicate(b"d", timeout=120)
    assert process.returncode == 0
    assert list(scratch.iterdir()) == []


def test_eight_first_runs_build_one_shim(client, tmp_path):
    compiler = tmp_path / "counting-cc"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/commands\nexec cc "$@"\n')
    compiler.chmod(0o755)

    def run(number):
        return execute(
            URTRACE, "run", "--", client, "leak", URTRACE_CACHE=tmp_path / "c", CC=compiler
        )

    with ThreadPoolExecutor(8) as pool:
        assert [each.returncode for each in pool.map(run, range(8))] == [23] * 8
    assert (tmp_path / "commands").read_text().count("--version-script") == 1
