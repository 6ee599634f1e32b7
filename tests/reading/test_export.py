import itertools
import json
import shutil
import subprocess
from collections import defaultdict

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from recording import pipeline

from urtrace.trace import saved

HOST = 0x7000_0000


def from_json(path):
    """Processes, spans, arrows, marks and counts, with times in nanoseconds."""
    events = json.loads(path.read_text())["traceEvents"]
    of = lambda phase: [event for event in events if event["ph"] == phase]  # noqa: E731
    time = lambda event: round(event["ts"] * 1000)  # noqa: E731
    names = {(e["pid"], e.get("tid")): e["args"]["name"] for e in of("M") if "name" in e["args"]}
    spans = {
        (e["tid"], time(e)): (names[e["pid"], e["tid"]], e["name"], time(e), round(e["dur"] * 1000))
        for e in of("X")
    }
    ends = {e["id"]: spans[e["tid"], time(e)][:2] for e in of("f")}
    return {
        "processes": [name for (_, tid), name in names.items() if tid is None],
        "spans": sorted(spans.values()),
        "rows": sorted((tid, start, start + span[3]) for (tid, start), span in spans.items()),
        "arrows": sorted((spans[e["tid"], time(e)][:2], ends[e["id"]]) for e in of("s")),
        "marks": [(e["name"], time(e)) for e in of("i")],
        "counts": [(e["name"], time(e), e["args"]["bytes"]) for e in of("C")],
    }


def from_pftrace(path):
    packets = Trace.FromString(path.read_bytes()).packet
    tracks = [p.track_descriptor for p in packets if p.HasField("track_descriptor")]
    names, events = {track.uuid: track.name for track in tracks}, defaultdict(list)
    for packet in packets:
        events[packet.track_event.type].append((packet.track_event, packet.timestamp))
    begins, ends = events[TrackEvent.TYPE_SLICE_BEGIN], events[TrackEvent.TYPE_SLICE_END]
    pairs = [(e, start, end) for (e, start), (_, end) in zip(begins, ends, strict=True)]
    heads = {n: (names[e.track_uuid], e.name) for e, _ in begins for n in e.terminating_flow_ids}
    return {
        "processes": [track.process.process_name for track in tracks if track.process.pid],
        "spans": sorted((names[e.track_uuid], e.name, a, b - a) for e, a, b in pairs),
        "rows": sorted((e.track_uuid, start, end) for e, start, end in pairs),
        "arrows": sorted(
            ((names[e.track_uuid], e.name), heads[n]) for e, _ in begins for n in e.flow_ids
        ),
        "marks": [(e.name, time) for e, time in events[TrackEvent.TYPE_INSTANT]],
        "counts": [
            (names[e.track_uuid], time, e.counter_value)
            for e, time in events[TrackEvent.TYPE_COUNTER]
        ],
    }


@pytest.fixture
def timeline(read, tmp_path):
    def export(folder):
        for name in ("t.json", "t.pftrace"):
            run = read("export", folder, "-o", name)
            assert (run.returncode, run.stdout, run.stderr) == (0, "", "")
        content = from_json(tmp_path / "t.json")
        assert from_pftrace(tmp_path / "t.pftrace") == content
        for (row, _, end), (next_row, start, _) in itertools.pairwise(content.pop("rows")):
            assert row != next_row or end <= start
        return content

    return export


def test_timeline(timeline, snapshot):
    parts = timeline("bad").items()
    assert "\n".join(f"{part}: {each}" for part, every in parts for each in every) == snapshot


def test_device_times(timeline):
    assert [span for span in timeline("timed")["spans"] if "queue" in span[0]] == [
        ("queue#2 (device)", "app::saxpy<float>", 13_040_500, 50_000),
        ("queue#2 (device)", "copy", 13_037_500, 1_000),
        ("queue#2 (device)", "copy", 13_043_500, 1_000),
    ]


def test_a_long_backlog_loses_no_command(timeline, record, tmp_path):
    r = record()
    data = r.usm()
    for _ in range(100):
        r.copy(data, HOST)
    spans = timeline(r.save(tmp_path / "backlog"))["spans"]
    assert [name for track, name, *_ in spans if "queue" in track] == ["copy"] * 100


def test_ranks_of_two_hosts_share_one_clock(timeline, record, tmp_path, monkeypatch):
    """They have the same pid, and the second host was started a second later."""
    monkeypatch.setattr(saved.time, "monotonic_ns", lambda: 0)
    for rank in (0, 1):
        monkeypatch.setattr(saved.socket, "gethostname", f"node{rank}".__str__)
        monkeypatch.setattr(saved.time, "time_ns", (rank * 10**9).__int__)
        pipeline(record(rank=rank)).save(tmp_path / "job")
    content = timeline("job")
    assert content["processes"] == ["rank 0: ./app", "rank 1: ./app"]
    starts = [start for _, name, start, _ in content["spans"] if name == "urAdapterGet"]
    assert starts == [1_001_000, 1_001_001_000]


def test_graph(read, record, tmp_path, snapshot):
    r = record()
    queue, data, other = r.new_queue(out_of_order=True), r.usm(), r.usm()
    r.at("clear", 10).copy(other, HOST)
    ready = r.at("prepare", 20).copy(other, HOST)
    upload = r.at("upload", 30).copy(data, HOST, [ready], queue)
    r.at("compute", 40).launch(r.kernel(b'a"b\\N&lt;'), other, [upload], queue)
    r.at("download", 50).copy(HOST + 4096, data, [ready], queue)
    r.at("unrelated", 60).copy(r.usm(), HOST)
    assert read("export", r.save(tmp_path / "race"), "-o", "race.dot").returncode == 0
    assert (tmp_path / "race.dot").read_text() == snapshot
    if shutil.which("dot"):
        picture = subprocess.check_output(["dot", "-Tsvg", tmp_path / "race.dot"], text=True)
        assert ">a&quot;b\\N&amp;lt;<" in picture


def test_graph_of_a_race_in_a_command_buffer(read, record, tmp_path):
    r = record()
    data, recorded = r.usm(), r.urCommandBufferCreateExp(hContext=r.context)
    for line in (10, 20):
        r.at("record", line)
        r.urCommandBufferAppendUSMMemcpyExp(hCommandBuffer=recorded, pDst=data, pSrc=HOST, size=8)
    r.at("launch", 30).urEnqueueCommandBufferExp(hQueue=r.queue, hCommandBuffer=recorded)
    read("export", r.save(tmp_path / "race"), "-o", "race.dot")
    red = [line for line in (tmp_path / "race.dot").read_text().splitlines() if "=red" in line]
    words = "app.py:10", "app.py:20", "missing: a dependency"
    assert all(word in line for word, line in zip(words, red, strict=True))
    life = read("show", "race", "--object", "usm#1").stdout
    assert "urEnqueueCommandBufferExp" in life


def test_graph_without_a_race(read, tmp_path):
    run = read("export", "good", "-o", "g.dot")
    graph = (tmp_path / "g.dot").read_text()
    assert (run.returncode, graph.count("->"), "missing" in graph) == (0, 2, False)
    assert "no race" in run.stderr


@pytest.mark.parametrize(
    ("folder", "name", "cause"),
    [
        ("good", "old.txt", "End its name in"),
        ("absent", "old.json", "no such folder"),
        ("good", "old.json/new.json", "cannot write"),
    ],
)
def test_a_refusal_leaves_the_old_file(read, tmp_path, folder, name, cause):
    old = tmp_path / name.partition("/")[0]
    old.write_text("precious")
    before = set(tmp_path.iterdir())
    run = read("export", folder, "-o", name)
    assert (run.returncode, run.stderr.count("\n"), cause in run.stderr) == (2, 1, True)
    assert (old.read_text(), set(tmp_path.iterdir())) == ("precious", before)


def test_pftrace_without_its_package(read, tmp_path):
    (tmp_path / "perfetto.py").write_text("raise ImportError")
    run = read("export", "good", "-o", "t.pftrace", PYTHONPATH=tmp_path)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "urtrace[perfetto]" in run.stderr
