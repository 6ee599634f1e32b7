"""Watchpoints: shares the processor's few watchpoints among the latest protected ranges."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Generic, TypeVar

from urtrace.trace.protocol import WATCHPOINTS, ProtectionKind, ProtectionRequest

K = TypeVar("K")
_ENDS = 2  # the first word and the last
_UNUSED = ProtectionRequest(ProtectionKind.WATCHPOINT, 0, 0)


class Watchpoints(Generic[K]):
    def __init__(self) -> None:
        # Of the ranges that are read, and of those that are written. The oldest come first.
        self._wanted: tuple[dict[K, Sequence[ProtectionRequest]], ...] = {}, {}
        self._served: list[tuple[K, Sequence[ProtectionRequest]]] = []
        self._set = [_UNUSED] * WATCHPOINTS
        self._is_stale = False

    def add(self, owner: K, words: Sequence[ProtectionRequest]) -> None:
        if words:
            self._wanted[words[0].writes][owner], self._is_stale = words, True

    def remove(self, owner: K) -> None:
        for wanted in self._wanted:
            self._is_stale |= bool(wanted.pop(owner, None))

    def reassign(self) -> tuple[list[ProtectionRequest], list[K]]:
        """The requests that move watchpoints, and the ranges that did not get all they wanted."""
        if not self._is_stale:
            return [], []
        before, self._is_stale = self._served, False
        latest = (islice(reversed(each.items()), WATCHPOINTS) for each in self._wanted)
        self._served = list(chain(*latest))
        ranked = (
            ((rank >= _ENDS, not word.writes, rank), word)
            for _, words in self._served
            for rank, word in enumerate(words)
        )
        chosen: dict[tuple[int, int], ProtectionRequest] = {}
        for _, word in sorted(ranked, key=lambda each: each[0]):
            if len(chosen) < WATCHPOINTS:
                chosen.setdefault((word.start, word.end), word)
        unserved = [
            owner
            for owner, words in (*before, *self._served)
            if owner in self._wanted[words[0].writes]
            and not all((word.start, word.end) in chosen for word in words)
        ]
        return list(self._moves(list(chosen.values()))), unserved

    def _moves(self, chosen: list[ProtectionRequest]) -> Iterator[ProtectionRequest]:
        new = [word for word in chosen if word not in self._set]
        for number, old in enumerate(self._set):
            if old not in chosen and (new or old != _UNUSED):
                self._set[number] = word = new.pop() if new else _UNUSED
                yield word._replace(value=number)
