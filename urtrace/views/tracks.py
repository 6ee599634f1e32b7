"""Tracks: what a timeline is made of in any format, with times in nanoseconds."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

Details = dict[str, str | int]


class Track(NamedTuple):
    number: int  # unique in the file
    pid: int
    name: str


class Slice(Struct, gc=False):
    track: Track
    name: str
    start: int
    end: int
    details: Details
    arrows_out: Sequence[int] = ()  # each arrow has a number, which its two ends share
    arrows_in: Sequence[int] = ()


class TimelineWriter(Protocol):
    def process(self, pid: int, name: str, position: int) -> None: ...
    def track(self, track: Track, is_counter: bool) -> None: ...
    def span(self, span: Slice) -> None: ...
    def mark(self, track: Track, name: str, time: int, details: Details) -> None: ...
    def count(self, track: Track, time: int, value: int) -> None: ...
    def close(self) -> None: ...
