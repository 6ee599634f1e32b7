"""Argument ranges: one search shows that a pointer is used within bounds in many launches.

In a loop whose index changes, no two launches have the same arguments. So each argument that
changes is taken to have any value in a range that reaches ahead of the loop. If the accesses stay
inside their memory even then, no launch in that range needs a search of its own.
"""

from msgspec import Struct

from urtrace.kernels.analysis.memory import KernelAccesses
from urtrace.kernels.bytes.bounds import outer_bounds
from urtrace.kernels.bytes.boxes import LaunchInputs, Scalar

_FIRST_PAUSE = 8  # launches, since most kernels have only a few sets of arguments
_GROWTH = 4
Values = dict[Scalar, int]
_Ranges = dict[Scalar, range]


class ArgumentRange(Struct):
    """For one pointer of a kernel. Its `room` is the offsets that are inside its memory."""

    _accesses: KernelAccesses
    _sizes: object = None  # those of the launches that it is for
    _ranges: _Ranges = {}
    _bytes: range | None = None  # that the launches may touch, once a search has found them
    _growth: float = _GROWTH  # how far the next range is to reach ahead, as a share of its length
    _pause: int = _FIRST_PAUSE  # it doubles with each range that does not fit
    _waited: int = 0

    def covers(self, sizes: object, values: Values, room: range) -> bool:
        return (
            _fits(self._bytes, room)
            and sizes == self._sizes
            and all(value in self._ranges[scalar] for scalar, value in values.items())
        )

    def extend(self, launch: LaunchInputs, sizes: object, values: Values, room: range) -> int:
        """Try to cover this launch too. Returns how many terms that took."""
        self._waited += 1
        cost = 0
        if sizes == self._sizes and self._waited >= self._pause:
            least = self._widened(values, 0)
            touched, cost = self._search(launch, least)
            if _fits(touched, room):
                self._ranges, self._bytes = least, touched
                return cost + self._reach_ahead(launch, values, room)
            self._pause, self._waited = 2 * self._pause, 0
        self._sizes, self._bytes, self._growth = sizes, None, _GROWTH
        self._ranges = {scalar: range(value, value + 1) for scalar, value in values.items()}
        return cost

    def _reach_ahead(self, launch: LaunchInputs, values: Values, room: range) -> int:
        cost = 0
        while (wider := self._widened(values, self._growth)) != self._ranges:
            touched, terms = self._search(launch, wider)
            cost += terms
            if _fits(touched, room):
                self._ranges, self._bytes = wider, touched
                break
            self._growth /= _GROWTH
        self._growth = min(self._growth * _GROWTH, _GROWTH)
        return cost

    def _widened(self, values: Values, growth: float) -> _Ranges:
        """The ranges with these values in them. One that ends at its value reaches beyond that."""
        ranges = {}
        for scalar, value in values.items():
            low, high = min(self._ranges[scalar][0], value), max(self._ranges[scalar][-1], value)
            ahead = int((high - low) * growth)
            ranges[scalar] = range(low - ahead * (value == low), high + ahead * (value == high) + 1)
        return ranges

    def _search(self, launch: LaunchInputs, ranges: _Ranges) -> tuple[range | None, int]:
        return outer_bounds(launch._replace(ranges=tuple(ranges.items())), self._accesses)


def _fits(touched: range | None, room: range) -> bool:
    return touched is not None and room.start <= touched.start and touched.stop <= room.stop
