"""Standard streams that are closed or full change neither the report nor the exit status."""

import json
import sys

import pytest
from commands import URTRACE, execute, in_shell

CLOSINGS = ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"]


def redirected(redirections, *command):
    return in_shell(f'exec "$@" {redirections}', *command)


@pytest.mark.parametrize("redirections", [*CLOSINGS, "2>/dev/full"])
@pytest.mark.parametrize("how", ["run", "bare"])
def test_run_keeps_its_status_and_report(urtrace, client, tmp_path, how, redirections):
    shim = urtrace("shim", "--", client).stdout.strip()
    command = [URTRACE, "run", "--", client] if how == "run" else [client]
    variables = {"UR_ADAPTERS_FORCE_LOAD": shim, "URTRACE_REPORT": "r.json", "URTRACE_LOG": 1}
    for words, status in ([], 0), (["leak"], 23):
        run = execute(*redirected(redirections, *command, *words), cwd=tmp_path, **variables)
        assert (run.returncode, run.stdout) == (status, "")
        assert json.loads((tmp_path / "r.json").read_text())["status"] == status


def test_program_finds_its_streams_closed_and_no_file_gets_their_descriptors(old_runtime, tmp_path):
    script = """
for n in 0 1 2; do [ -e /proc/$$/fd/$n ] && exit 9; done
readlink /proc/$PPID/fd/[012] > held
"""
    command = [URTRACE, "run", "--allow-empty", "--runtime", old_runtime, "--", *in_shell(script)]
    assert execute(*redirected(CLOSINGS[-1], *command), cwd=tmp_path).returncode == 0
    assert (tmp_path / "held").read_text().split() == ["/dev/null"] * 3


def test_every_command(urtrace, client, tmp_path):
    urtrace("run", "--trace", "t", "--", client)
    commands = {
        **dict.fromkeys(["check t", "show t", "stats t", "diff t t", "export t -o t.dot"], 0),
        **dict.fromkeys(["rules", f"shim -- {client}", f"doctor -- {client}", str(client)], 0),
        **dict.fromkeys(["explain nothing", "run --no-such-flag"], 2),
    }
    for words, status in commands.items():
        run = execute(*redirected(CLOSINGS[-1], URTRACE, *words.split()), cwd=tmp_path)
        assert run.returncode == status, words


def test_full_standard_output_is_reported():
    run = execute(*redirected(">/dev/full", URTRACE, "rules"))
    assert (run.returncode, run.stderr) == (2, "urtrace: cannot go on: No space left on device.\n")


@pytest.mark.parametrize("redirections", ["<&-", "2>&-", "<&- 2>&-"])
def test_pytest(client, old_runtime, tmp_path, redirections):
    (tmp_path / "test_it.py").write_text(f"import os\ndef test_it(): os.system('{client}')")
    flags = ["--urtrace", "--urtrace-report=r.json", f"--urtrace-runtime={old_runtime}"]
    command = [sys.executable, "-m", "pytest", "-p", "no:faulthandler", *flags]
    run = execute(*redirected(redirections, *command), cwd=tmp_path)
    assert (run.returncode, "8 calls: no findings" in run.stdout) == (0, True), run.stdout
    assert json.loads((tmp_path / "r.json").read_text())["status"] == 0


def test_a_programs_file_on_descriptor_2_is_left_alone(urtrace, client, old_runtime, tmp_path):
    shim, output = urtrace("shim", "--runtime", old_runtime).stdout.strip(), tmp_path / "output"
    run = execute("sh", "-c", f"{client} leak 2>&-", UR_ADAPTERS_FORCE_LOAD=shim, OUTPUT=output)
    assert (run.returncode, output.read_text()) == (23, "results")
