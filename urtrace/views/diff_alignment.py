"""Alignment: which elements of two long sequences correspond.

difflib alone takes quadratic time on a loop's calls, so it is given only the stretches that differ.
"""

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import count, takewhile
from operator import eq

_AGREEMENT = 8  # this many equal elements in a row end a stretch
_MAX_STRETCH = 300


def equal_positions(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    # Any iteration of a loop matches any other, so the common tail is aligned first.
    tail = sum(1 for _ in takewhile(bool, map(eq, reversed(a), reversed(b))))
    head = sum(1 for _ in takewhile(bool, map(eq, a, b)))
    tail = min(tail, len(a) - head, len(b) - head)
    yield from _from_the_start(a[: len(a) - tail], b[: len(b) - tail])
    yield from ((len(a) - n, len(b) - n) for n in range(tail, 0, -1))


def _from_the_start(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    i = j = 0
    while i < len(a) and j < len(b):
        if a[i] == b[j]:
            yield i, j
            i, j = i + 1, j + 1
            continue
        end_a, end_b = _next_agreement(a, b, i, j)
        if max(end_a - i, end_b - j) <= _MAX_STRETCH:
            matcher = SequenceMatcher(None, a[i:end_a], b[j:end_b], autojunk=False)
            for x, y, size in matcher.get_matching_blocks():
                yield from ((i + x + n, j + y + n) for n in range(size))
        i, j = end_a, end_b


def _next_agreement(
    a: Sequence[Hashable], b: Sequence[Hashable], i: int, j: int
) -> tuple[int, int]:
    """The nearest positions from which the two agree again. At worst those are their ends."""
    seen_a: dict[Hashable, int] = {}
    seen_b: dict[Hashable, int] = {}
    for distance in count():
        x, y = min(i + distance, len(a)), min(j + distance, len(b))
        next_a, next_b = tuple(a[x : x + _AGREEMENT]), tuple(b[y : y + _AGREEMENT])
        seen_a.setdefault(next_a, x)
        seen_b.setdefault(next_b, y)
        if next_a in seen_b:
            return x, seen_b[next_a]
        if next_b in seen_a:
            return seen_a[next_b], y
    raise AssertionError
