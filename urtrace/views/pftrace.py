"""A timeline in Perfetto's own format, written through its package."""

from typing import Any, BinaryIO

from urtrace.terminal.errors import InputError
from urtrace.terminal.installing import install_command
from urtrace.views.tracks import Details, Slice, Track

try:
    from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos
    from perfetto.trace_builder import proto_builder
except ImportError as error:
    raise InputError(
        "a .pftrace file needs the perfetto package. "
        f"Run `{install_command('perfetto')}`, or write a .json file, which Perfetto opens too."
    ) from error

_PROCESS_TRACKS = 1 << 40  # above the number of any other track
_LARGEST = (1 << 63) - 1


class PerfettoWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._builder = proto_builder.StreamingTraceProtoBuilder(file)

    def process(self, pid: int, name: str, position: int) -> None:
        process = {"pid": pid, "process_name": name, "legacy_sort_index": position}
        self._write(track_descriptor={"uuid": _PROCESS_TRACKS + pid, "process": process})

    def track(self, track: Track, is_counter: bool) -> None:
        place = {"uuid": track.number, "parent_uuid": _PROCESS_TRACKS + track.pid}
        counter = {"counter": {"unit": "UNIT_SIZE_BYTES"}} if is_counter else {}
        self._write(track_descriptor={**place, "name": track.name, **counter})

    def span(self, span: Slice) -> None:
        self._event(
            protos.TrackEvent.TYPE_SLICE_BEGIN,
            span.track,
            span.start,
            name=span.name,
            debug_annotations=_annotations(span.details),
            flow_ids=span.arrows_out,
            terminating_flow_ids=span.arrows_in,
        )
        self._event(protos.TrackEvent.TYPE_SLICE_END, span.track, span.end)

    def mark(self, track: Track, name: str, time: int, details: Details) -> None:
        kind = protos.TrackEvent.TYPE_INSTANT
        self._event(kind, track, time, name=name, debug_annotations=_annotations(details))

    def count(self, track: Track, time: int, value: int) -> None:
        self._event(protos.TrackEvent.TYPE_COUNTER, track, time, counter_value=min(value, _LARGEST))

    def close(self) -> None:
        """The format has no ending."""

    def _event(self, kind: int, track: Track, time: int, **fields: Any) -> None:
        event = {"type": kind, "track_uuid": track.number, **fields}
        self._write(timestamp=time, trusted_packet_sequence_id=1, track_event=event)

    def _write(self, **fields: Any) -> None:
        self._builder.write_packet(protos.TracePacket(**fields))


def _annotations(details: Details) -> list[Details]:
    return [
        {"name": name, "string_value" if isinstance(value, str) else "int_value": value}
        for name, value in details.items()
    ]
