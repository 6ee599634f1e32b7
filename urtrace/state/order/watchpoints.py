"""Watchpoints: shares the processor's few among the words of the latest leases."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

from urtrace.state.order.orders import WATCHPOINTS, OrderKind, ShimOrder

K = TypeVar("K")
_ENDS = 2  # the first word and the last
_UNUSED = ShimOrder(OrderKind.WATCH, 0, 0)


class Watchpoints(Generic[K]):
    def __init__(self) -> None:
        # Of the leases that read, and of those that write. The oldest come first.
        self._wanted: tuple[dict[K, Sequence[ShimOrder]], ...] = {}, {}
        self._served: list[tuple[K, Sequence[ShimOrder]]] = []
        self._set = [_UNUSED] * WATCHPOINTS
        self._is_stale = False

    def add(self, lease: K, words: Sequence[ShimOrder]) -> None:
        if words:
            self._wanted[words[0].writes][lease], self._is_stale = words, True

    def remove(self, lease: K) -> None:
        for wanted in self._wanted:
            self._is_stale |= bool(wanted.pop(lease, None))

    def share_out(self) -> tuple[list[ShimOrder], list[K]]:
        """The orders that move them, and the leases that have come off short."""
        if not self._is_stale:
            return [], []
        before, self._is_stale = self._served, False
        self._served = [
            each
            for wanted in self._wanted
            for each in islice(reversed(wanted.items()), WATCHPOINTS)
        ]
        ranked = (
            ((rank >= _ENDS, not word.writes, rank), word)
            for _, words in self._served
            for rank, word in enumerate(words)
        )
        chosen: dict[tuple[int, int], ShimOrder] = {}
        for _, word in sorted(ranked, key=lambda each: each[0]):
            if len(chosen) < WATCHPOINTS:
                chosen.setdefault((word.start, word.end), word)
        short = [
            lease
            for lease, words in (*before, *self._served)
            if lease in self._wanted[words[0].writes]
            and not all((word.start, word.end) in chosen for word in words)
        ]
        return list(self._moves(list(chosen.values()))), short

    def _moves(self, chosen: list[ShimOrder]) -> Iterator[ShimOrder]:
        new = [word for word in chosen if word not in self._set]
        for number, old in enumerate(self._set):
            if old not in chosen and (new or old != _UNUSED):
                self._set[number] = word = new.pop() if new else _UNUSED
                yield word._replace(value=number)
