"""Traces whose checksums are right and whose contents are not, and traces past the limits."""

import random
import resource
import subprocess

import msgspec
import pytest
import zstandard
from commands import URTRACE, environment
from matrix import ci_takes
from recording import pipeline

from urtrace.cli import main
from urtrace.trace import saved

SIGNATURE = b"urtrace\0\1\0\0\0"
COMMANDS = [
    "check {} --log --report r.json --report r.sarif --report r.xml",
    "show {} --json --stacks",
    "stats {}",
    "diff {0} {0}",
    "export {} -o out.json",
    "export {} -o out.pftrace",
    "export {} -o out.dot",
]
ODD = [0, -1, 1, 200, 1 << 31, (1 << 64) - 1, None, True, 0.5, b"\xff", "\x1b", [], [[]], {}]


def write_trace(folder, contents):
    folder.mkdir()
    frames = (zstandard.compress(content) for content in contents)
    framed = (len(frame).to_bytes(4, "little") + frame for frame in frames)
    (folder / "x.urtrace").write_bytes(SIGNATURE + b"".join(framed))


def places(value):
    """Each container in the value, with each of its keys."""
    keys = range(len(value)) if type(value) is list else list(value) if type(value) is dict else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutate(value, chance):
    every = list(places(value))
    container, key = chance.choice(every)
    other, other_key = chance.choice(every)
    if chance.random() < 0.2:
        del container[key]
    else:
        copy = msgspec.msgpack.decode(msgspec.msgpack.encode(other[other_key]))
        container[key] = chance.choice(ODD) if chance.random() < 0.6 else copy


@pytest.fixture
def chunks(record, tmp_path):
    """The chunks of a trace that has findings, as plain data."""
    recording = pipeline(record(), forgets=True, device_times=True)
    (file,) = recording.save(tmp_path / "whole").iterdir()
    return [msgspec.msgpack.decode(msgspec.msgpack.encode(c)) for c in saved.read_chunks(file)]


@pytest.mark.parametrize("seed", ci_takes(range(40), *range(10)))
def test_mutated_trace_ends_in_a_status(chunks, tmp_path, monkeypatch, capfd, seed):
    chance, (start, records, end) = random.Random(seed), chunks
    decoded = msgspec.msgpack.decode(b"\xdd" + records["length"].to_bytes(4) + records["data"])
    api = start["api"]
    used = [api["functions"][each[2]] for each in decoded if each[0] == 1]
    types = [api["types"][param["type"]] for function in used for param in function["params"]]
    victim = chance.choice([decoded, decoded, decoded, used, types, [end], None])
    for _ in range(chance.randint(1, 4) if victim else 0):
        mutate(victim, chance)
    if not victim:
        del api["types"][
            chance.choice([p["type"] for function in used for p in function["params"]])
        ]
    records |= {"length": len(decoded), "data": b"".join(map(msgspec.msgpack.encode, decoded))}
    write_trace(tmp_path / "odd", map(msgspec.msgpack.encode, chunks))
    monkeypatch.chdir(tmp_path)
    for command in COMMANDS:
        with pytest.raises(SystemExit) as ending:
            main(command.format("odd").split())
        assert ending.value.code in (0, 23, 24)
        assert "\x1b" not in "".join(capfd.readouterr())


def records_chunk(length, data):
    return msgspec.msgpack.encode(saved.Records(length, data))


@pytest.mark.parametrize(
    "chunk",
    [
        lambda: bytes(1 << 28),
        lambda: records_chunk((1 << 32) - 1, b"\x92\x05\x01"),
        lambda: records_chunk(1, b"\x96\x01\x01\x01\x01\xdd\xff\xff\xff\xff"),
        lambda: records_chunk(1, b"\x96\x01\x01\x01\x01" + b"\x91" * 1_000_000),
        lambda: b"\x82\xa4type\xa5start\xa1x" + b"\x91" * 1_000_000,
    ],
    ids=["bomb", "many records", "many arguments", "deep record", "deep chunk"],
)
@pytest.mark.parametrize("position", [1, 2])
def test_input_past_a_limit_is_refused_in_little_memory(chunks, tmp_path, chunk, position):
    contents = list(map(msgspec.msgpack.encode, chunks))
    contents.insert(position, chunk())
    write_trace(tmp_path / "big", contents)
    run = subprocess.run(
        [URTRACE, "check", tmp_path / "big"],
        env=environment(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode in (23, 24)
    assert "incomplete" in run.stderr
    assert "Traceback" not in run.stderr
    assert "MemoryError" not in run.stderr
