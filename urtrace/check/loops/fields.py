"""Fields: where in a record's bytes its wide numbers and its strings of bytes are."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

# MessagePack's first bytes. Any other is a whole value by itself.
_SHORT_LISTS, _LISTS = range(0x90, 0xA0), {0xDC: 2, 0xDD: 4}
_BYTES = {0xC4: 1, 0xC5: 2, 0xC6: 4}  # each with the width of its length
_NUMBERS = {0xCA: 4, 0xCB: 8} | {0xCC + n: 1 << n % 4 for n in range(8)}
_WIDE = (0xCE, 0xCF)  # unsigned, of four and eight bytes


class RawField(NamedTuple):
    start: int
    end: int
    order: Literal["big", "little"]  # a number is big-endian, and bytes are the program's own
    path: tuple[int, ...] = ()  # its place in the record, and in each list around it

    def number_in(self, data: bytes) -> int:
        return int.from_bytes(data[self.start : self.end], self.order)


def fields_by_record(data: bytes) -> Iterator[list[RawField]]:
    """For records that hold only lists, numbers and bytes."""
    at = 0
    while at < len(data):
        found: list[RawField] = []
        at = _read(data, at, (), found)
        yield found


def _read(data: bytes, at: int, path: tuple[int, ...], found: list[RawField]) -> int:
    """Returns where the value ends."""
    first, at = data[at], at + 1
    if width := _NUMBERS.get(first):
        if first in _WIDE:
            found.append(RawField(at, at + width, "big", path))
        return at + width
    if width := _BYTES.get(first):
        end = at + width + int.from_bytes(data[at : at + width])
        found.append(RawField(at + width, end, "little", path))
        return end
    count = first - _SHORT_LISTS.start if first in _SHORT_LISTS else 0
    if width := _LISTS.get(first):
        count, at = int.from_bytes(data[at : at + width]), at + width
    for index in range(count):
        at = _read(data, at, (*path, index), found)
    return at
