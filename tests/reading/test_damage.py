"""Every command that reads a trace, on traces that are cut short, odd, or none at all."""

import json

import pytest
from recording import pipeline

COMMANDS = [
    "show {}",
    "show {} --json --stacks --around *",
    "stats {}",
    "diff {0} {0}",
    "export {} -o out.json",
    "export {} -o out.pftrace",
    "export {} -o out.dot",
]


@pytest.fixture
def cut(record, tmp_path):
    """A trace without its last chunks, so that it stops inside call 23 of 28."""
    r = pipeline(record(), forgets=True)
    (file,) = r.save(tmp_path / "cut", per_chunk=30).iterdir()
    file.write_bytes(file.read_bytes()[:-100])
    return "cut"


@pytest.mark.parametrize("command", COMMANDS)
def test_a_cut_trace_says_where_it_stops(read, cut, command):
    run = read(*command.format(cut).split())
    assert run.returncode == 24
    assert "cut short or damaged at byte" in run.stderr


def test_a_cut_trace_is_used_up_to_the_cut(read, cut, tmp_path):
    whole, part = (read("show", "--json", name).stdout.splitlines() for name in ("bad", cut))
    assert part[:-1] == whole[:22]
    assert read("stats", cut).stdout.startswith("23 calls")
    read("export", cut, "-o", "out.json")
    assert "data-race" in str(json.loads((tmp_path / "out.json").read_text()))
    assert read("diff", "bad", cut).returncode == 24


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "holds no .urtrace file"),
        (b"hello", "is not a trace"),
        (b"urtrace\0c\0\0\0", "format 99"),
    ],
)
def test_a_folder_that_is_not_a_trace_gets_a_one_line_error(
    read, tmp_path, command, content, cause
):
    (tmp_path / "x").mkdir()
    if content:
        (tmp_path / "x" / "x.urtrace").write_bytes(content)
    run = read(*command.format("x").split())
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert cause in run.stderr
