"""The template: one pass of a loop as bytes, with holes, to compare later passes with."""

import struct
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any

from urtrace.check.loops.fields import RawField
from urtrace.check.loops.holes import Holes

Handles = tuple[int, ...]  # that a pass makes, in order
_Reader = Callable[..., tuple[Any, ...]]  # it takes the bytes, and where in them the pass starts


class Template:
    def __init__(self, data: bytes, holes: Holes, lasting: Iterable[int]) -> None:
        """`lasting` has the handles of the objects that live through the whole loop."""
        self.size = len(data)
        every = sorted([*holes.ignored, *holes.made, *(field for field, _ in holes.used)])
        self.constants = _reader_between(every, self.size)
        self._expected = self.constants(data)
        self.made: Callable[[bytes], Handles] = _reader_of(holes.made, ">")
        big, little = (
            [each for each in holes.used if each[0].order == e] for e in ("big", "little")
        )
        self._big = _reader_of([field for field, _ in big], ">")
        self._little = _reader_of([field for field, _ in little], "<")
        self._pick = _picker([slot for _, slot in big + little])
        self._lifetimes, self.calls = holes.lifetimes, holes.calls
        # The objects that live into the next pass, each with its last call in that one.
        ends = (last - self.calls for _, last in self._lifetimes)
        self._carried = [(slot, last) for slot, last in enumerate(ends) if last > 0]
        # A new handle that equals a constant would change what that constant means.
        self._taken = frozenset([0, *lasting, *holes.constants])

    def has_constants_of(self, data: bytes) -> bool:
        return len(data) == self.size and self.constants(data) == self._expected

    def match(self, data: bytes, earlier: Handles) -> Handles | None:
        """The handles that this pass makes, if it repeats the template. The last made `earlier`."""
        if not self.has_constants_of(data):
            return None
        made = self.made(data)
        if self._big(data) + self._little(data) != self._pick(earlier + made):
            return None
        return made if self._taken.isdisjoint(made) and self._are_free(earlier, made) else None

    def _are_free(self, earlier: Handles, made: Handles) -> bool:
        """Whether each new handle differs from those of the objects that are live at that time."""
        if len({*earlier, *made}) == 2 * len(made):
            return True
        ends = {earlier[slot]: last for slot, last in self._carried}
        for handle, (first, last) in zip(made, self._lifetimes, strict=True):
            if handle in ends and ends[handle] >= first:
                return False
            ends[handle] = last
        return True


def _reader_between(holes: Sequence[RawField], size: int) -> _Reader:
    layout, at = [], 0
    for start, end, *_ in holes:
        layout.append(f"{start - at}s{end - start}x")
        at = end
    return struct.Struct(f"{''.join(layout)}{size - at}s").unpack_from


def _reader_of(numbers: Sequence[RawField], order: str) -> _Reader:
    layout, at = [order], 0
    for start, end, *_ in numbers:
        layout.append(f"{start - at}x{'Q' if end - start == 8 else 'I'}")
        at = end
    return struct.Struct("".join(layout)).unpack_from


def _picker(slots: Sequence[int]) -> Callable[[Handles], Handles]:
    """`itemgetter` gives a tuple only for two items or more."""
    return (
        itemgetter(*slots) if len(slots) > 1 else lambda handles: tuple(handles[e] for e in slots)
    )
