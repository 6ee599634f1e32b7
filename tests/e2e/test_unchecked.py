"""Each check that a run skips is counted in `unchecked`, or else the run is incomplete."""

import json
import os
import re
import subprocess
import sys

import pytest
from commands import PIPES, URTRACE, compile_c, environment, execute
from runtimes import NEWEST, PROGRAMS, ROOT

from urtrace.run.untraced import UntracedSearch
from urtrace.state.unchecked import Unchecked

PAGE = ROOT / "docs" / "unchecked.md"


def test_every_kind_is_documented():
    documented = re.findall(r"^\| `(\w+)` \|.*\|.*\|$", PAGE.read_text(), re.M)
    assert sorted(documented) == sorted(Unchecked)


def test_the_page_lists_the_kinds_that_the_console_shows():
    shown = re.findall(r"^\| `(\w+)` \| [^|]+ \|$", PAGE.read_text(), re.M)
    assert sorted(shown) == sorted(kind for kind in Unchecked if kind.remedy)


@pytest.mark.parametrize(
    ("source", "case", "unchecked"),
    [
        ("leaks.c", "leak_event", {}),
        ("frees.c", "freed_after_a_callback", {}),
        ("frees.c", "free_through_the_queues_context", {"frees_not_put_off": 1}),
        ("native.c", "freed_beside_a_shared_queue", {}),
        (
            "native.c",
            "free_beside_a_blocked_native_queue",
            {"frees_not_put_off": 1},
        ),
    ],
)
def test_counts(run, c_program, source, case, unchecked):
    outcome = run("--profile=calls", "--", c_program(PROGRAMS / "ur" / source), case, "ok")
    assert (outcome.status, outcome.report["unchecked"]) == (0, unchecked)
    assert "unchecked" not in outcome.stderr


def test_a_process_that_loads_onemkl_is_counted(run, app, tmp_path):
    library = tmp_path / "libmkl_sycl_vm.so.6"
    compile_c("-shared", "-x", "c", os.devnull, "-o", library)
    outcome = run("--", "sh", "-c", f"{app}; LD_PRELOAD={library} {app}")
    assert outcome.report["unchecked"] == {"processes_with_onemkl": 1}


@pytest.mark.parametrize("ending", ["vanish", "abort"])
def test_a_process_that_never_exits_is_counted_and_named(run, app, ending):
    outcome = run("--", "sh", "-c", f"{app} {ending}; true")
    assert outcome.report["unchecked"] == {"processes_without_leak_check": 1}
    assert "a process died, or left by _exit or exec" in outcome.stderr.splitlines()[-1]


def test_a_death_under_bare_injection_is_named_in_the_last_line(urtrace, app, device):
    shim = urtrace("shim").stdout.strip()
    run = execute(app, "abort", UR_ADAPTERS_FORCE_LOAD=shim, **device)
    assert run.stderr.endswith(" calls: the program died, or left by _exit or exec, 1 warning\n")


def test_a_process_that_only_reads_an_adapter_is_not_untraced(tmp_path):
    adapter = tmp_path / "libur_adapter_opencl.so"
    adapter.write_bytes(b"x")
    script = (
        "import mmap, sys; file = open(sys.argv[1]); "
        "view = mmap.mmap(file.fileno(), 1, prot=mmap.PROT_READ); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script, adapter], **PIPES) as reader:
        reader.stdout.readline()
        lookout = UntracedSearch(reader.pid, {})
        lookout.look_at(reader.pid)
        lookout.stop()
        reader.communicate(b"\n")
    assert lookout.found() == {}


@pytest.mark.parametrize(("words", "status"), [(["0"], 0), (["0", "bug"], 23), (["7", "bug"], 7)])
def test_quick_exit_under_bare_injection(urtrace, client, old_runtime, words, status):
    shim = urtrace("shim", "--runtime", old_runtime).stdout.strip()
    bug = ["kernel", "k"] * ("bug" in words)
    run = execute(client, "leak", *bug, "quick-exit", words[0], UR_ADAPTERS_FORCE_LOAD=shim)
    assert (run.returncode, "usm-leak" in run.stderr) == (status, False)


def test_child_without_the_environment_makes_the_run_incomplete(urtrace, app, device, tmp_path):
    variables = " ".join(f"{name}={value}" for name, value in device.items())
    script = f"{app}; env -i {variables} {app} echo"
    command = [URTRACE, "run", "--trace", "t", "--", "sh", "-c", script]
    with subprocess.Popen(command, env=environment(**device), cwd=tmp_path, **PIPES) as run:
        assert b"uses the runtime untraced" in run.stderr.readline()
        run.communicate(b"x")
    assert (run.returncode, urtrace("check", "t").status) == (24, 24)


def test_daemon_that_has_no_use_for_the_runtime_is_only_counted(app, device, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("limits: {linger_seconds: 0}")
    script = "import subprocess, sys; subprocess.run(sys.argv[1]); subprocess.Popen('cat')"
    command = [URTRACE, "run", "--report", "r.json", "--", sys.executable, "-c", script, app]
    with subprocess.Popen(command, env=environment(**device), cwd=tmp_path, **PIPES) as run:
        assert run.wait(timeout=300) == 0
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["unchecked"] == {"processes_left_running": 1}


@pytest.mark.parametrize(("limit", "status"), [("-Sn", 0), ("-n", 24)])
def test_more_processes_than_descriptors(client, tmp_path, limit, status):
    count = 80
    crowd = f"exec 3<&0; for n in $(seq {count}); do {client} say read <&3 & done; wait"
    script = f'ulimit {limit} 64; exec {URTRACE} run --trace t -- sh -c "$0"'
    command = ["bash", "-c", script, crowd]
    with subprocess.Popen(command, env=environment(), cwd=tmp_path, **PIPES) as run:
        assert [run.stdout.readline() for _ in range(count)] == [b"here\n"] * count
        _, errors = run.communicate()
    assert (run.returncode, b"too few file descriptors" in errors) == (status, bool(status))
    assert b"Traceback" not in errors


def test_a_recording_hides_what_a_live_run_does(urtrace, run, tmp_path):
    script = "import dpctl.memory, dpctl.utils; dpctl.memory.MemoryUSMDevice(8).memset()"
    live = run("--", sys.executable, "-c", script)
    run("--profile", "trace", "--trace", "t", "--", sys.executable, "-c", script)
    later = urtrace("check", "t")
    assert (later.status, later.rules) == (0, [])
    assert len(later.report["suppressed"]) == len(live.report["suppressed"]) > 0
    assert later.report["unchecked"]["processes_only_recorded"] == 1


def test_a_recording_still_shows_the_programs_leak(urtrace, run, c_program):
    command = c_program(PROGRAMS / "ur" / "leaks.c", NEWEST), "leak_queue", "bug"
    assert run("--profile", "trace", "--trace", "t", "--", *command).status == 0
    assert [finding["rule"] for finding in urtrace("check", "t").alarms] == ["handle-leak"]


def test_leak_that_may_be_sycls_is_a_note_without_symbols(urtrace, run, tmp_path):
    script = "import dpctl.utils; dpctl.SyclQueue()"
    run("--profile", "trace", "--trace", "t", "--", sys.executable, "-c", script)
    (tmp_path / "addr2line").symlink_to("/bin/true")  # which resolves nothing
    later = urtrace("check", "t", PATH=tmp_path)
    assert (later.status, later.alarms) == (0, [])
    assert later.report["unchecked"]["leaks_without_stack"] > 0
