"""UR and a toy API in one process, and the requests that a shim sends to its checker."""

import json
import subprocess
import sys

import pytest
from commands import PIPES, environment, execute, outcome_of
from filelock import FileLock
from runtimes import NEWEST, PROGRAMS

TOY = [sys.executable, PROGRAMS / "toy" / "toy.py"]


@pytest.fixture(scope="session")
def variables(builds, device):
    cache = builds / "toy"
    with FileLock(builds / "toy.lock"):
        if not cache.exists():
            built = execute(*TOY, "build", cache)
            assert built.returncode == 0, built.stderr
    return device | {"URTRACE_CACHE": cache}


@pytest.fixture(scope="session")
def both(c_program):
    return c_program(PROGRAMS / "toy" / "client.c", NEWEST, f"-I{PROGRAMS / 'toy'}")


@pytest.fixture
def toy(variables, tmp_path):
    def invoke(command, *words):
        report = tmp_path / "report.json"
        run = execute(*TOY, command, "--report", report, *words, cwd=tmp_path, **variables)
        return outcome_of(run, report)

    return invoke


def test_they_share_one_log_and_one_numbering_of_threads(toy, both, tmp_path):
    outcome = toy("run", "--trace", "t", "--", both, "drain")
    assert (outcome.status, outcome.rules, outcome.report["processes"]) == (0, [], 1)
    calls = map(json.loads, execute(*TOY, "show", "--json", tmp_path / "t").stdout.splitlines())
    made = [(call["function"], call["thread"]) for call in calls]
    assert made[:2] == [("toyOpen", 1), ("urAdapterGet", 1)]
    assert [name for name, thread in made if thread == 2] == ["urQueueFlush", "toyDrain"]


def test_they_share_one_timeline_live_and_in_a_trace(toy, both):
    for outcome in (toy("run", "--trace", "t", "--", both, "race"), toy("check", "t")):
        (race,) = outcome.report["findings"]
        assert (race["rule"], race["function"]) == ("data-race", "urEnqueueUSMMemcpy")
        assert race["related"][0]["function"] == "toyCopy"
        assert race["help"].startswith("Nothing orders queue#1 behind toy_queue#1.")


def test_a_call_is_refused_in_its_own_apis_words(toy, both):
    outcome = toy("run", "--guard", "--", both, "closed")
    assert (outcome.stdout, outcome.rules) == ("7\n", ["use-after-release"])
    assert outcome.alarms[0]["message"].startswith("toy_queue#1 is used as queue")


def test_the_checker_replies_before_and_after_a_call(toy, both):
    outcome = toy("run", "--", both, "echo")
    reply = "hello, says toy in toyEcho, and after it".ljust(60, ".")
    assert (outcome.status, outcome.stdout) == (0, f"ready\n{5 << 20} {reply}\n")


def test_the_program_goes_on_if_the_checker_dies_before_it_replies(variables, both):
    command = [*TOY, "run", "--", both, "echo"]
    with subprocess.Popen(command, env=environment(**variables), **PIPES) as checker:
        assert checker.stdout.readline() == b"ready\n"
        checker.kill()
        output, errors = checker.communicate(b"\n", timeout=120)
    assert output == b"5 hello\n"
    assert b"the checker stopped" in errors
