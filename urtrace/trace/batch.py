"""Batches: records as they travel, which are decoded only when they are needed."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from urtrace.trace.records import Record

_DECODER = msgspec.msgpack.Decoder(list[Record])
_SPLITTER = msgspec.msgpack.Decoder(list[msgspec.Raw])
_PIECE = 4096  # records


class Batch(NamedTuple):
    """Whole records, still encoded."""

    length: int
    data: bytes

    def decode(self) -> list[Record]:
        return _DECODER.decode(self._array())

    def pieces(self) -> Iterator[list[Record]]:
        """Its records, a few at a time, since decoded ones take fifteen times the room."""
        if self.length <= _PIECE:
            yield self.decode()
            return
        encoded = _SPLITTER.decode(self._array())
        for start in range(0, len(encoded), _PIECE):
            yield _joined(encoded[start : start + _PIECE]).decode()

    def split(self, length: int) -> "tuple[Batch, Batch]":
        encoded = _SPLITTER.decode(self._array())
        return _joined(encoded[:length]), _joined(encoded[length:])

    def _array(self) -> bytes:
        return b"\xdd" + self.length.to_bytes(4) + self.data


def _joined(encoded: list[msgspec.Raw]) -> Batch:
    return Batch(len(encoded), b"".join(encoded))
