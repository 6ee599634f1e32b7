import json
import re
import subprocess

import pytest
from commands import URTRACE, environment
from recording import pipeline


def numbers(run):
    return [int(number) for number in re.findall(r"^(?:\[\d+\])? +(\d+) t\d", run.stdout, re.M)]


@pytest.mark.parametrize("columns", [80, 160])
def test_log(read, snapshot, columns):
    run = read("show", "bad", COLUMNS=columns)
    assert (run.returncode, run.stderr) == (0, "")
    assert max(map(len, run.stdout.splitlines())) <= columns
    # What follows the empty line is the report of `check`.
    assert run.stdout.partition("\n\n")[0] == snapshot
    assert "[usm-leak]" in run.stdout.partition("\n\n")[2]


def test_colour_changes_no_text(read):
    coloured = read("show", "bad", COLUMNS=80, FORCE_COLOR=1).stdout
    assert "\x1b[36mqueue#2\x1b[0m" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == read("show", "bad", COLUMNS=80).stdout


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--function urEnqueue*", [15, 16, 17]),
        ("--function urUSMFree --function *Wait", [18, 19, 23]),
        ("--function urEnqueue* --exclude *Kernel*", [15, 17]),
        ("--thread 2", [18]),
        ("--test test_upload[small]", [13, 14, 15]),
        ("--test *::test_c*", [16, 17, 18, 19]),
        ("--calls 3..5", [3, 4, 5]),
        ("--calls ..2", [1, 2]),
        ("--calls 27..", [27, 28]),
        ("--calls 9", [9]),
        ("--failures", [7, 17]),
        ("--calls 5..8 --hide-queries", [5, 8]),
        ("--object event#1", [15, 16, 20]),
        ("--object usm#1", [13, 15, 17, 23]),
        ("--object usm#2", [14, 16]),
        ("--around usm-leak --context 1", [13, 14, 15]),
        ("--around *race --context 0", [13, 15, 17]),
    ],
)
def test_filter(read, flags, expected):
    assert numbers(read("show", "bad", *flags.split())) == expected


def test_around_with_stacks(read, snapshot):
    flags = "--around", "*", "--context", "0", "--stacks"
    assert read("show", "bad", *flags, COLUMNS=100).stdout == snapshot


def test_object_past_the_part_of_a_list_that_is_printed(read, record, tmp_path):
    r = record()
    events = [r.copy(0x1000, 0x9000) for _ in range(20)]
    r.wait(*events)
    r.save(tmp_path / "many")
    assert numbers(read("show", "many", "--object", "event#20")) == [25, 26]


def test_process(read, record, tmp_path):
    pipeline(record(pid=200)).save(tmp_path / "good")
    lines = read("show", "good", "--process", "200", "--json").stdout.splitlines()
    assert [json.loads(line)["pid"] for line in lines] == [200] * 29
    first_calls = read("show", "good", "--calls", "1").stdout.splitlines()
    assert [line.split()[0] for line in first_calls] == ["[100]", "[200]"]


def test_json(read, snapshot):
    run = read("show", "bad", "--json", "--stacks", COLUMNS=40, FORCE_COLOR=1)
    lines = list(map(json.loads, run.stdout.splitlines()))
    assert [line["call"] for line in lines] == list(range(1, 29))
    assert [lines[6], lines[15]] == snapshot
    assert [finding["rule"] for finding in lines[16]["findings"]] == ["data-race"]


def test_filter_that_leaves_nothing_says_so(read):
    run = read("show", "good", "--function", "Memcpy")
    assert (run.returncode, run.stdout) == (0, "")
    assert run.stderr == "urtrace: the filter left none of 29 calls\n"


@pytest.mark.parametrize(
    "flags", ["--calls x", "--calls 9..3", "--object event12", "--context -1", "--context 99999"]
)
def test_bad_filter(read, flags):
    run = read("show", "good", *flags.split())
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)


def test_head_ends_the_reading_quietly(record, tmp_path):
    """The damage at the end would be reported, if the reading got that far."""
    r = record()
    for _ in range(5000):
        r.urQueueFlush(hQueue=r.queue)
    (file,) = r.save(tmp_path / "long").iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([URTRACE, "show", file.parent], env=environment(), **pipes) as show:
        assert b"urAdapterGet" in show.stdout.readline()
        show.stdout.close()
        assert (show.stderr.read(), show.wait()) == (b"", 0)
