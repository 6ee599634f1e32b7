"""Regions: strided sets of bytes, and where two of them meet."""

from math import lcm

from msgspec import Struct

from urtrace.effects.kinds import Box

_MAX_SLICES = 1 << 16  # that are compared, since a wild depth would take for ever
UNDECIDED = range(-1, -1)  # empty, like the answer for regions that do not meet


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
        for _ in range(_MAX_SLICES):
            if at >= limit:
                return range(0)
            (start, stop), (other_start, other_stop) = self.run_from(at), other.run_from(at)
            at = max(at, start, other_start)
            if at < min(stop, other_stop, end):
                return range(at, min(stop, other_stop, end))
            if self.width and other.width:
                at = max(at, self._next_near_row(start, other, other_start))
        return UNDECIDED

    def _next_near_row(self, row: int, other: "Region", other_row: int) -> int:
        """From these two rows on, nothing meets before this position, or a new slice."""
        pitch, near = other.row_pitch, self.width + other.width - 1
        phase = (row - other_row + self.width - 1) % pitch
        if phase < near:
            return row
        rows = _first_multiple(self.row_pitch, pitch, pitch - phase, pitch - phase + near - 1)
        bound = min(self._slice_end(row), other._slice_end(other_row))
        return bound if rows is None else min(bound, row + rows * self.row_pitch)

    def _slice_end(self, row: int) -> int:
        pitch = self.slice_pitch
        return row + pitch - (row - self.start) % pitch if pitch else self.end

    def _period(self) -> int:
        return self.slice_pitch or self.row_pitch or 1


def _first_multiple(step: int, modulus: int, low: int, high: int) -> int | None:
    """The least n for which low <= n * step % modulus <= high, by Euclid's reduction."""
    if not (step := step % modulus):
        return None
    if (n := -(-low // step)) * step <= high:
        return n
    wraps = _first_multiple(modulus, step, -high % step, -low % step)
    return None if wraps is None else -(-(low + wraps * modulus) // step)


def region_of(box: Box, base: int) -> Region:
    span = box.span()
    start, end = base + span.start, base + span.stop
    if box.height == box.depth == 1 or end - start <= box.width * box.height * box.depth:
        return Region(start, end)
    row, slice = box.pitches()
    return Region(start, end, box.width, row, box.height, slice if box.depth > 1 else 0)
