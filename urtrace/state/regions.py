"""Strided sets of bytes, and where two of them meet."""

from math import lcm

from msgspec import Struct

from urtrace.effects.kinds import Box

_MAX_ROWS = 1 << 16  # that are compared, since a wild height would take for ever


class Region(Struct, gc=False):
    """Rows of `width` bytes, `height` of them to a slice, from `start` up to `end`."""

    start: int
    end: int
    width: int = 0  # 0 if there are no gaps
    row_pitch: int = 0
    height: int = 0
    slice_pitch: int = 0  # 0 if there is one slice

    def run_from(self, position: int) -> tuple[int, int]:
        """The first stretch of its bytes that ends after this position."""
        if not self.width:
            return self.start, self.end
        inside = max(position - self.start, 0)
        slice, inside = divmod(inside, self.slice_pitch) if self.slice_pitch else (0, inside)
        row = inside // self.row_pitch + (inside % self.row_pitch >= self.width)
        if self.slice_pitch and row >= self.height:
            slice, row = slice + 1, 0
        start = self.start + slice * self.slice_pitch + row * self.row_pitch
        return start, start + self.width

    def covers(self, other: "Region") -> bool:
        return not self.width and self.start <= other.start and other.end <= self.end

    def meets(self, other: "Region") -> range:
        """The first stretch of bytes that both hold."""
        at, end = max(self.start, other.start), min(self.end, other.end)
        # Past one common period the pattern only repeats.
        limit = min(end, at + lcm(self._period(), other._period()))
        for _ in range(_MAX_ROWS):
            if at >= limit:
                break
            (start, stop), (other_start, other_stop) = self.run_from(at), other.run_from(at)
            at = max(at, start, other_start)
            if at < min(stop, other_stop, end):
                return range(at, min(stop, other_stop, end))
        return range(0)

    def _period(self) -> int:
        return self.slice_pitch or self.row_pitch or 1


def region_of(box: Box, base: int) -> Region:
    span = box.span()
    start, end = base + span.start, base + span.stop
    if box.height == box.depth == 1 or end - start <= box.width * box.height * box.depth:
        return Region(start, end)
    row, slice = box.pitches()
    return Region(start, end, box.width, row, box.height, slice if box.depth > 1 else 0)
