"""Batches: records as they travel, which are decoded only when they are needed."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from urtrace.trace.records import Record

_DECODER = msgspec.msgpack.Decoder(list[Record])
_SPLITTER = msgspec.msgpack.Decoder(list[msgspec.Raw])
_PART = 4096  # records


class Batch(NamedTuple):
    """Whole records, still encoded."""

    length: int
    data: bytes

    def decode(self) -> list[Record]:
        return _DECODER.decode(self._array())

    def parts(self) -> "Iterator[Batch]":
        """Its records, a few at a time, since decoded ones take fifteen times the room."""
        if self.length <= _PART:
            yield self
            return
        sizes, at = self.sizes(), 0
        for start in range(0, len(sizes), _PART):
            part = sizes[start : start + _PART]
            yield Batch(len(part), self.data[at : (at := at + sum(part))])

    def split(self, length: int) -> "tuple[Batch, Batch]":
        sizes = self.sizes()[:length]
        at = sum(sizes)
        return Batch(len(sizes), self.data[:at]), Batch(self.length - len(sizes), self.data[at:])

    def sizes(self) -> list[int]:
        """Of its records, in bytes."""
        return list(map(len, _SPLITTER.decode(self._array())))

    def _array(self) -> bytes:
        return b"\xdd" + self.length.to_bytes(4) + self.data
