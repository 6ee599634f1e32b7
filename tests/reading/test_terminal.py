"""Paging, progress and folding."""

import contextlib
import io
import os
import random
import re
import subprocess
import sys
import termios

import pytest
from commands import URTRACE, environment

from urtrace.terminal.screen import Terminal

IMPATIENT = (
    "import urtrace.cli, urtrace.terminal.progress as p; p.PATIENCE_SECONDS = 0; urtrace.cli.main()"
)


def on_terminal(*command, cwd, streams=("stdin", "stdout", "stderr"), **variables):
    screen, device = os.openpty()
    termios.tcsetwinsize(device, (24, 80))
    ends = {"stdout": subprocess.DEVNULL} | dict.fromkeys(streams, device)
    with subprocess.Popen(
        command, cwd=cwd, env=environment(TERM="xterm", **variables), **ends
    ) as p:
        os.close(device)
        shown = b""
        with contextlib.suppress(OSError):
            while part := os.read(screen, 1 << 16):
                shown += part
    os.close(screen)
    return p.returncode, shown.decode()


def test_a_terminal_gets_the_pager_at_its_own_width(read, tmp_path):
    status, shown = on_terminal(URTRACE, "show", "bad", cwd=tmp_path, PAGER="sed s/^/paged:/")
    expected = read("show", "bad", COLUMNS=80).stdout.splitlines()
    assert (status, shown.splitlines()) == (0, [f"paged:{line}" for line in expected])


def test_no_pager(read, tmp_path):
    _, shown = on_terminal(URTRACE, "stats", "--no-pager", "bad", cwd=tmp_path, PAGER="true")
    assert "\x1b[1mFunctions" in shown


def test_quitting_the_pager_is_quiet_and_keeps_the_status(read, tmp_path):
    assert on_terminal(URTRACE, "diff", "good", "bad", cwd=tmp_path, PAGER="true") == (1, "")


def test_progress_is_for_a_terminal_only(read, tmp_path):
    command = sys.executable, "-c", IMPATIENT, "export", "bad", "-o", "t.json"
    _, shown = on_terminal(*command, cwd=tmp_path, streams=["stderr"])
    assert re.search(r"reading bad.*100%", shown)
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr == b""


def test_a_full_disk_is_an_error(read, tmp_path):
    with open("/dev/full", "w") as full:
        run = subprocess.run(
            [URTRACE, "show", tmp_path / "bad"], stdout=full, stderr=subprocess.PIPE
        )
    assert run.returncode == 2
    assert run.stderr == b"urtrace: cannot write the output: No space left on device.\n"


@pytest.mark.parametrize("seed", range(10))
def test_folding_loses_nothing_and_overflows_only_for_a_long_word(monkeypatch, seed):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    chance, stream = random.Random(seed), io.StringIO()
    terminal = Terminal(stream)
    words = ["x" * chance.choice([1, 3, 9, 20, 42, 43, 70]) for _ in range(60)]
    terminal.add(" ".join(terminal.paint(chance.choice(["name", "address"]), w) for w in words), 8)
    terminal.flush()
    rows = re.sub(r"\x1b\[[\d;]*m", "", stream.getvalue()).splitlines()
    assert " ".join(rows).split() == words
    assert all(len(row) <= 50 or len(row.split()) == 1 for row in rows)
