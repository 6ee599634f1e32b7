"""Regions: strided sets of bytes, and where two of them meet."""

from collections.abc import Sequence
from math import lcm

from msgspec import Struct, structs

Repeats = Sequence[tuple[int, int]]  # the pitch and the count of rows, and then of slices
_MAX_SLICES = 1 << 16  # that are compared, since a garbage depth would take for ever
GAVE_UP = range(-1, -1)  # from `meets`. It is empty, as if the regions did not meet.


class Region(Struct, gc=False, frozen=True):
    """Rows of `width` bytes, `height` of them to a slice, from `start` up to `end`."""

    start: int
    end: int
    width: int = 0  # 0 if there are no gaps
    row_pitch: int = 0
    height: int = 0
    slice_pitch: int = 0  # 0 if there is one slice

    @property
    def row_size(self) -> int:
        return self.width or self.end - self.start

    @property
    def repeats(self) -> Repeats:
        rows, pitch = (self.row_pitch, self.height), self.slice_pitch
        if not pitch:
            return (rows,) if self.width else ()
        return rows, (pitch, (self.end - self.start - 1) // pitch + 1)

    def moved(self, distance: int) -> "Region":
        return structs.replace(self, start=self.start + distance, end=self.end + distance)

    def run_from(self, position: int) -> tuple[int, int]:
        """The first contiguous run of its bytes that ends after this position."""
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
        """The first contiguous run of bytes that are in both regions."""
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
        return GAVE_UP

    def _next_near_row(self, row: int, other: "Region", other_row: int) -> int:
        """A position before which, from these two rows on, no rows of their slices can meet."""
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


def strided(start: int, width: int, repeats: Repeats = ()) -> Region:
    """A row of `width` bytes, repeated as rows and then as slices."""
    if not repeats:
        return Region(start, start + width)
    (row_pitch, height), (slice_pitch, _), *_ = *repeats, (0, 0)
    end = start + width + sum(pitch * (count - 1) for pitch, count in repeats)
    return Region(start, end, width, row_pitch, height, slice_pitch)
