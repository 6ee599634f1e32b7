"""A timeline in the Trace Event Format, which is JSON and counts in microseconds."""

from typing import BinaryIO

import msgspec

from urtrace.views.tracks import Details, Slice, Track

_ARROW = {"cat": "order", "name": "dependency"}


class TraceEventWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._separator = b""
        file.write(b'{"displayTimeUnit": "ns", "traceEvents": [\n')

    def process(self, pid: int, name: str, position: int) -> None:
        self._write(ph="M", pid=pid, name="process_name", args={"name": name})
        self._write(ph="M", pid=pid, name="process_sort_index", args={"sort_index": position})

    def track(self, track: Track, is_counter: bool) -> None:
        if not is_counter:
            self._write(ph="M", **_on(track), name="thread_name", args={"name": track.name})

    def span(self, span: Slice) -> None:
        track, start, length = span.track, span.start / 1000, (span.end - span.start) / 1000
        pid, tid = track.pid, track.number
        self._write(
            ph="X", pid=pid, tid=tid, ts=start, dur=length, name=span.name, args=span.details
        )
        for arrow in span.arrows_out:
            self._write(ph="s", **_on(track), ts=start, **_ARROW, id=arrow)
        for arrow in span.arrows_in:
            self._write(ph="f", **_on(track), ts=start, **_ARROW, id=arrow, bp="e")

    def mark(self, track: Track, name: str, time: int, details: Details) -> None:
        self._write(ph="i", **_on(track), ts=time / 1000, s="t", name=name, args=details)

    def count(self, track: Track, time: int, value: int) -> None:
        self._write(ph="C", pid=track.pid, ts=time / 1000, name=track.name, args={"bytes": value})

    def close(self) -> None:
        self._file.write(b"\n]}\n")

    def _write(self, **event: object) -> None:
        self._file.write(self._separator + msgspec.json.encode(event))
        self._separator = b",\n"


def _on(track: Track) -> dict[str, int]:
    return {"pid": track.pid, "tid": track.number}
