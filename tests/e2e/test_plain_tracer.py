"""`urtrace ./app`, with the flags of UR's own tracer, and the filters on a live log."""

import json
import re

import pytest
from commands import URTRACE, execute


@pytest.fixture
def trace(client, tmp_path):
    return lambda *flags, words=(): execute(URTRACE, *flags, client, *words, cwd=tmp_path)


def test_calls_go_to_stderr_and_the_status_is_the_programs(trace):
    run = trace(words=["query", "leak", "status", "7"])
    assert (run.returncode, run.stdout) == (7, "old device\n")
    lines = run.stderr.splitlines()
    assert lines[3] == (
        "urContextCreate(DeviceCount=1, phDevices=[device#1], phContext=context#1) "
        "-> UR_RESULT_SUCCESS;"
    )
    assert (len(lines), run.stderr.count("-> UR_RESULT_ERROR_INVALID_VALUE;")) == (14, 1)
    assert trace(words=["leak"]).returncode == 0


def test_filter_matches_whole_names(trace):
    run = trace(
        "--filter", ".*Queue(Create|Release)|urCon", "--no-args", "--print-begin", "--stdout"
    )
    assert run.stderr == ""
    assert run.stdout.splitlines() == [
        "begin(5) - urQueueCreate(...);",
        "end(5) - urQueueCreate(...) -> UR_RESULT_SUCCESS;",
        "begin(6) - urQueueRelease(...);",
        "end(6) - urQueueRelease(...) -> UR_RESULT_SUCCESS;",
    ]


@pytest.mark.parametrize(
    ("unit", "time"),
    [("ns", r"\d+ns"), ("ms", r"\d+\.\d{6}ms"), ("s", r"\d+\.\d{9}s"), ("auto", r"[\d.]+[num]?s")],
)
def test_profiling(trace, unit, time):
    lines = trace("--profiling", "--time-unit", unit).stderr.splitlines()
    assert [bool(re.search(rf"SUCCESS; \({time}\)$", line)) for line in lines] == [True] * 8


@pytest.mark.parametrize(("pattern", "count"), [(".*", 8), ("nothing", 0)])
def test_json_in_a_file(trace, tmp_path, pattern, count):
    run = trace("--json", "--file", "t.perf", "--filter", pattern)
    events = json.loads((tmp_path / "t.perf").read_text())["traceEvents"]
    assert (run.stderr, [(e["ph"], e["cat"]) for e in events]) == ("", [("X", "UR")] * count)


def test_adapter_is_found_on_the_libpath(trace, old_runtime, tmp_path):
    (tmp_path / "far" / "away").mkdir(parents=True)
    adapter = (old_runtime / "lib" / "libur_adapter_old.so").read_bytes()
    renamed = adapter.replace(b"old device", b"new device").replace(b"old devi", b"new devi")
    (tmp_path / "far" / "away" / "libur_adapter_mock.so").write_bytes(renamed)
    for flags in (
        ["--adapter", "libur_adapter_mock.so", "--libpath", "far/away"],
        ["--mock", "--libpath", "far", "--recursive"],
    ):
        assert trace(*flags, words=["query"]).stdout == "new device\n"
    assert trace("--adapter", "libur_adapter_old.so", words=["query"]).stdout == "old device\n"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--filter", "("], "no regular expression"),
        (["--file", "f", "--stdout"], "only one"),
        (["--file", "absent/f"], "cannot write absent/f"),
        (["--adapter", "libabsent.so"], "--libpath"),
        (["shwo"], "Did you mean `urtrace show`?"),
    ],
)
def test_bad_usage(trace, flags, cause):
    run = trace(*flags)
    assert (run.returncode, run.stderr.count("\n"), cause in run.stderr) == (2, 1, True)


def test_a_full_disk_is_not_a_success(trace):
    run = trace("--file", "/dev/full")
    assert (run.returncode, "No space left" in run.stderr) == (24, True)


@pytest.mark.parametrize(
    "flags",
    ["--object kernel#1 --stacks", "--failures --json", "--around usm-use-* --hide-queries"],
)
def test_the_live_log_is_filtered_as_the_saved_one_is(urtrace, client, flags):
    live = urtrace("run", "--trace", "t", *flags.split(), "--", client, "query", "freed-pointer")
    later = urtrace("check", "t", *flags.split())
    assert "urEnqueueKernelLaunch" in live.stderr.partition("\nerror[")[0]
    assert "urInit" not in live.stderr
    assert live.stderr == later.stderr
