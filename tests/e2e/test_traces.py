"""Saved traces: `urtrace check` repeats the run's findings, and notices any damage."""

import random
import shutil
from pathlib import Path

import pytest

from urtrace.check.verdict import Verdict
from urtrace.config.profiles import load_profile
from urtrace.run.process import Session
from urtrace.run.replay import replay
from urtrace.terminal.errors import InputError
from urtrace.trace.saved import VERSION

FORMAT_1 = Path(__file__).parents[1] / "traces" / "format-1"
# The lines of the bugs, as the traces in tests/traces hold them. No edit of a program moves these.
SAVED_LINES = [28, 37, 18]


def test_check_agrees_with_the_run_without_its_runtime_or_program(urtrace, old_runtime, tmp_path):
    prefix = shutil.copytree(old_runtime, tmp_path / "prefix")
    words = ["leak", "freed-pointer", "kernel", "k"]
    live = urtrace("run", "--log", "--trace", "t", "--", prefix / "client", *words)
    shutil.rmtree(prefix)
    later = urtrace("check", "--log", "t", PATH=tmp_path, URTRACE_CACHE=tmp_path / "empty")
    assert len(live.rules) == 3
    assert (later.status, later.report, later.stderr) == (23, live.report, live.stderr)


def test_trace_is_private_and_never_overwritten(urtrace, client, tmp_path):
    urtrace("run", "--trace", "t", "--", client)
    (file,) = (tmp_path / "t").iterdir()
    assert file.stat().st_mode & 0o077 == 0
    again = urtrace("run", "--trace", "t", "--", client)
    assert (again.status, list((tmp_path / "t").iterdir())) == (2, [file])


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_every_format_opens_whole(urtrace, version):
    outcome = urtrace("check", FORMAT_1.with_name(f"format-{version}"))
    assert (outcome.report["calls"], outcome.report["complete"]) == (24, True)
    assert outcome.rules == ["usm-use-after-free", "double-release", "usm-leak", "failed-call"]
    assert [finding["stack"][0]["line"] for finding in outcome.alarms] == SAVED_LINES


def test_cut_trace_gives_what_it_has_and_no_leaks(urtrace, client, tmp_path):
    urtrace("run", "--trace", "t", "--", client, "leak")
    (file,) = (tmp_path / "t").iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    outcome = urtrace("check", "t")
    assert (outcome.status, outcome.report["calls"], outcome.rules) == (24, 9, [])
    assert "cut short or damaged at byte" in outcome.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "holds no .urtrace file"),
        (b"hello, world", "is not a trace"),
        (b"urtrace\0c\0\0\0", "format 99"),
    ],
)
def test_folder_that_is_no_trace(urtrace, tmp_path, content, cause):
    if content:
        (tmp_path / "x.urtrace").write_bytes(content)
    outcome = urtrace("check", tmp_path)
    assert (outcome.status, outcome.stderr.count("\n")) == (2, 1)
    assert cause in outcome.stderr


def test_any_damage_is_noticed(tmp_path):
    (source,) = FORMAT_1.iterdir()
    whole, chance = source.read_bytes(), random.Random(1)
    for _ in range(100):
        at = chance.randrange(len(whole))
        rest = whole[at + 1 :] if chance.random() < 0.5 else b""
        (tmp_path / source.name).write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + rest)
        session = Session(Verdict(load_profile("default")))
        try:
            replay(tmp_path, session)
        except InputError:
            assert at < 12  # the signature
        else:
            assert session.verdict.gaps


def chunks_of(file):
    content, at = file.read_bytes(), 12
    while at < len(content):
        size = 4 + int.from_bytes(content[at : at + 4], "little")
        yield content[at : at + size]
        at += size


def test_trace_that_has_lost_any_chunk_is_incomplete_and_draws_no_error(urtrace, client, tmp_path):
    urtrace("run", "--trace", "t", "--", client, "finish", "200000")
    (file,) = (tmp_path / "t").iterdir()
    signature, chunks = file.read_bytes()[:12], list(chunks_of(file))
    assert len(chunks) > 5
    for lost in (0, 1, 2, len(chunks) - 2, len(chunks) - 1):
        file.write_bytes(b"".join([signature, *chunks[:lost], *chunks[lost + 1 :]]))
        outcome = urtrace("check", "t")
        assert (outcome.status, outcome.rules) == (24, []), lost


def test_trace_that_has_lost_any_file_is_incomplete(urtrace, client, tmp_path):
    urtrace("run", "--trace", "t", "--", "sh", "-c", f"{client}; {client}")
    assert urtrace("check", "t").status == 0
    for number, file in enumerate((tmp_path / "t").iterdir()):
        part = shutil.copytree(tmp_path / "t", tmp_path / f"part{number}")
        (part / file.name).unlink()
        assert [urtrace("check", part).status, urtrace("diff", "t", part).status] == [24, 24]


@pytest.mark.parametrize(
    "job",
    [lambda rank: {"PMI_RANK": rank, "PMI_SIZE": 3}, lambda rank: {"PALS_RANKID": rank}],
    ids=["with a size", "with none"],
)
def test_trace_that_has_lost_a_rank_is_incomplete(urtrace, client, tmp_path, job):
    for rank in range(3):
        assert urtrace("run", "--trace", "t", "--", client, **job(rank)).status == 0
    assert (tmp_path / "report0.rank0.json").exists()
    assert urtrace("check", "t").status == 0
    next((tmp_path / "t").glob("rank1-*")).unlink()
    assert urtrace("check", "t").status == 24
    assert urtrace("check", "--allow-empty", "t").status == 0
