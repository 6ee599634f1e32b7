"""A timeline in Perfetto's own format, written through its package."""

from typing import Any, BinaryIO

from urtrace.terminal.errors import InputError
from urtrace.terminal.installing import install_command
from urtrace.views.tracks import Details, Slice, Track

try:
    from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos
except ImportError as error:
    raise InputError(
        "a .pftrace file needs the perfetto package. "
        f"Run `{install_command('perfetto')}`, or write a .json file, which Perfetto opens too."
    ) from error

_PROCESS_TRACKS = 1 << 40  # above the number of any other track
_LARGEST = (1 << 63) - 1
_MAX_WAITING = 1024  # packets


class PerfettoWriter:
    """A file is any number of `Trace` messages, one after another."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._waiting = protos.Trace()

    def process(self, pid: int, name: str, position: int) -> None:
        process = {"pid": pid, "process_name": name, "legacy_sort_index": position}
        self._waiting.packet.add(
            track_descriptor={"uuid": _PROCESS_TRACKS + pid, "process": process}
        )

    def track(self, track: Track, is_counter: bool) -> None:
        place = {"uuid": track.number, "parent_uuid": _PROCESS_TRACKS + track.pid}
        counter = {"counter": {"unit": "UNIT_SIZE_BYTES"}} if is_counter else {}
        self._waiting.packet.add(track_descriptor={**place, "name": track.name, **counter})

    def span(self, span: Slice) -> None:
        begin = self._event(protos.TrackEvent.TYPE_SLICE_BEGIN, span.track, span.start)
        _describe(begin, span.name, span.details)
        if span.arrows_out or span.arrows_in:
            begin.flow_ids.extend(span.arrows_out)
            begin.terminating_flow_ids.extend(span.arrows_in)
        self._event(protos.TrackEvent.TYPE_SLICE_END, span.track, span.end)

    def mark(self, track: Track, name: str, time: int, details: Details) -> None:
        _describe(self._event(protos.TrackEvent.TYPE_INSTANT, track, time), name, details)

    def count(self, track: Track, time: int, value: int) -> None:
        self._event(protos.TrackEvent.TYPE_COUNTER, track, time).counter_value = min(
            value, _LARGEST
        )

    def close(self) -> None:
        self._flush()

    def _event(self, kind: int, track: Track, time: int) -> Any:
        """A new event, whose other fields may be set until the next one."""
        if len(self._waiting.packet) >= _MAX_WAITING:
            self._flush()
        packet = self._waiting.packet.add()
        packet.timestamp, packet.trusted_packet_sequence_id, event = time, 1, packet.track_event
        event.type, event.track_uuid = kind, track.number
        return event

    def _flush(self) -> None:
        self._file.write(self._waiting.SerializeToString())
        self._waiting = protos.Trace()


def _describe(event: Any, name: str, details: Details) -> None:
    event.name, add = name, event.debug_annotations.add
    for key, value in details.items():
        annotation = add()
        annotation.name = key
        setattr(annotation, "string_value" if type(value) is str else "int_value", value)
