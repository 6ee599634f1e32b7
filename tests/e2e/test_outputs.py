"""An output file is replaced whole or not at all, and never overwrites an input."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from commands import URTRACE, environment, execute, in_shell, unprivileged
from junitparser import JUnitXml

RULE = "from urtrace.rule import Rule\nrule = Rule('mine', 'note', 'Mine.')\n"


@pytest.fixture
def call(tmp_path):
    return lambda *words, **variables: execute(*words, cwd=tmp_path, **variables)


@pytest.fixture(scope="module")
def recorded(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded") / "t"
    execute(URTRACE, "run", "--trace", folder, "--", client, "leak", "freed-pointer", "kernel", "k")
    return folder


@pytest.fixture
def trace(recorded, tmp_path):
    shutil.copytree(recorded, tmp_path / "t")
    return "t"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def without_room(*command):
    """A limit on the size of files acts as a full disk."""
    return in_shell('ulimit -S -f 0; exec "$@"', *command)


def test_full_disk_leaves_the_old_file(call, trace, tmp_path):
    writers = [["check", trace, "--write-baseline", "b.yaml"], ["export", trace, "-o", "e.json"]]
    for words in writers:
        assert call(URTRACE, *words).returncode == 0
        before = contents(tmp_path)
        run = call(*without_room(URTRACE, *words))
        assert (run.returncode, "cannot write" in run.stderr) == (2, True)
        assert contents(tmp_path) == before


def test_full_disk_leaves_the_old_calls(call, client, tmp_path):
    call(URTRACE, "--file", "calls", client)
    before = contents(tmp_path)
    program = in_shell('ulimit -S -f unlimited; exec "$@"', client, "finish", "1000")
    run = call(*in_shell('ulimit -S -f 1; exec "$@"', URTRACE, "--file", "calls", *program))
    assert (run.returncode, contents(tmp_path)) == (24, before)


def test_full_disk_leaves_no_earlier_report_of_a_pass(call, trace, tmp_path):
    (tmp_path / "r.json").write_text('{"status": 0}')
    assert call(*without_room(URTRACE, "check", trace, "--report", "r.json")).returncode == 2
    assert (tmp_path / "r.json").read_text() == ""


def test_link_and_mode_stay(call, trace, tmp_path):
    (real := tmp_path / "real").touch(0o640)
    (tmp_path / "r.json").symlink_to("real")
    call(URTRACE, "check", trace, "--report", "r.json")
    assert (json.loads(real.read_text())["status"], real.stat().st_mode & 0o777) == (23, 0o640)
    assert (tmp_path / "r.json").is_symlink()


def test_permissions_hold(call, trace, tmp_path):
    (folder := tmp_path / "locked").mkdir()
    (folder / "open.json").write_text("x" * 100_000)
    (tmp_path / "shut.json").touch(0o444)
    folder.chmod(0o555)
    check = unprivileged(URTRACE, "check", trace, "--report")
    assert call(*check, "locked/open.json").returncode == 23
    assert json.loads((folder / "open.json").read_text())["status"] == 23
    for name in ("shut.json", "locked/new.json"):
        run = call(*check, name)
        assert (run.returncode, "permission denied" in run.stderr) == (2, True)


def test_stream_is_written_to(call, client, trace, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    call(*in_shell('"$@" >> log', URTRACE, "--file", "/dev/stdout", client, "query"))
    log = (tmp_path / "log").read_text()
    assert (log[:8], "old device\n" in log, "urTearDown(" in log) == ("earlier\n", True, True)
    assert "rule: usm-leak" in call(URTRACE, "check", trace, "--write-baseline=/dev/stdout").stdout

    os.mkfifo(tmp_path / "pipe.json")
    run = call(*in_shell('"$@" & cat pipe.json', URTRACE, "check", trace, "--report=pipe.json"))
    assert (json.loads(run.stdout)["gaps"], (tmp_path / "pipe.json").is_fifo()) == ([], True)


@pytest.mark.parametrize(
    "line",
    [
        "urtrace --file app ./app",
        "urtrace --file app sh start.sh",
        "urtrace --file start.sh sh start.sh",
        "urtrace --file data.json ./app < data.json",
        "urtrace run --report data.json -- ./app --input=data.json",
        "urtrace run --report data.json -- sh -c './app <data.json'",
        "urtrace run --report hard.json -- ./app data.json",
        "urtrace run --report data.json --config data.json -- ./app",
        "urtrace run --report base.json -- ./app",
        "urtrace run --report rule.json -- ./app",
        "urtrace run --report data.json --baseline data.json -- ./app",
        "urtrace run --report new.json --write-baseline new.json -- ./app",
        "urtrace run --report new.json --trace new.json -- ./app",
        "urtrace run --write-baseline conf.h -- ./app",
        "urtrace run --write-baseline data.json -- ./app",
        "urtrace run --write-baseline start.sh -- ./app",
        "urtrace run --write-baseline empty.yaml -- ./app",
        "urtrace run --write-baseline empty.yaml --config empty.yaml -- ./app",
        "urtrace check t --report trace.json",
        "urtrace export t -o trace.json",
        "urtrace export t -o base.json",
        "UR_ADAPTERS_FORCE_LOAD=$(urtrace shim ./app) URTRACE_REPORT=data.json ./app data.json",
    ],
)
def test_input_is_not_replaced(call, client, trace, tmp_path, line):
    shutil.copy(client, tmp_path / "app")
    files = {
        "urtrace.yaml": "extends: [base.json, empty.yaml]\nrule_files: rule.py",
        "rule.py": RULE,
        "start.sh": "./app",
        "conf.h": "#define N 1\n#include <x.h>\n",
        "empty.yaml": "",
        **dict.fromkeys(["base.json", "data.json"], "{}"),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "hard.json").hardlink_to(tmp_path / "data.json")
    (tmp_path / "rule.json").symlink_to("rule.py")
    (tmp_path / "trace.json").symlink_to(next((tmp_path / trace).iterdir()))
    before = contents(tmp_path)
    run = call("sh", "-c", line, PATH=f"{URTRACE.parent}:{os.environ['PATH']}")
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr
    assert "Name another file." in run.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("key", ["baseline", "extends"])
def test_rerun_is_not_refused(call, client, tmp_path, key):
    (tmp_path / "urtrace.yaml").write_text(f"{key}: b.yaml")
    flags = ["--report", "r.json", "--write-baseline", "b.yaml"]
    program = ["sh", "-c", f"{client} leak --urtrace-report=r.json --urtrace-baseline b.yaml"]
    for _ in range(2):
        assert call(URTRACE, "run", *flags, "--", *program).returncode == 0
        assert call(URTRACE, "--file", "calls", client).returncode == 0
    assert call(URTRACE, "run", "--", *program).returncode == 0


def test_killed_run_leaves_no_earlier_report_of_a_pass(call, client, tmp_path):
    command = [
        URTRACE,
        "run",
        "--report=r.json",
        "--report=r.xml",
        "--report=r.sarif",
        "--",
        client,
    ]
    assert call(*command).returncode == 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(
        [*command, "read", "read"], cwd=tmp_path, env=environment(), **pipes
    ) as run:
        run.stdin.write(b"a")
        assert run.stdout.readline() == b"a\n"
        run.kill()
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["status"], report["gaps"]) == (24, ["the run did not finish"])
    assert JUnitXml.fromfile(str(tmp_path / "r.xml")).errors == 1
    (log,) = json.loads((tmp_path / "r.sarif").read_text())["runs"]
    assert not log["invocations"][0]["executionSuccessful"]


def test_pytests_input_is_not_replaced(call, tmp_path):
    (tmp_path / "j.xml").write_text("<testsuites/>")
    flags = ["--urtrace", "--urtrace-report=j.xml", "--junitxml=j.xml"]
    run = call(sys.executable, "-m", "pytest", *flags)
    assert (run.returncode, "cannot write j.xml" in run.stderr) == (4, True)
