"""The search budget: how much work the search for certain bounds may do, counted in terms.

It grows with the program's launches and their work-items, so that the checker keeps up with a
program whose launches all differ. Launches that it has refused before get another try only now and
then, so that the passes of a loop between those tries are all alike, and can be skipped.
"""

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import Any

from msgspec import Struct

_AT_FIRST, _TERMS_PER_LAUNCH, _ITEMS_PER_TERM, _MAX_TERMS_PER_LAUNCH = 300_000, 2, 1 << 14, 1024
_RETRY_SPACING = 8


class SearchBudget(Struct):
    terms: int = _AT_FIRST
    _searches: int = 0  # with those that it has refused for the first time
    _repeats: int = 0  # launches like one that it has refused before
    _next_retry: int = 1  # at this many repeats, they may use all that has been saved
    _is_retrying: bool = False

    def earn(self, sizes: Sequence[int]) -> None:
        self.terms += min(_TERMS_PER_LAUNCH + prod(sizes) // _ITEMS_PER_TERM, _MAX_TERMS_PER_LAUNCH)

    def allows(self, is_repeat: bool) -> bool:
        if is_repeat:
            self._repeats += 1
            if self._repeats == self._next_retry:
                self._next_retry, self._is_retrying = self._next_retry * _RETRY_SPACING, True
            self._is_retrying &= self.terms > 0
            return self._is_retrying
        return self.terms > 0

    def spend(self, terms: int) -> None:
        self.terms -= terms
        self._searches += 1

    # ---- Passes of a loop, as state/passes.py describes ----

    def steady(self) -> object:
        return self._searches, self._next_retry

    def counts(self) -> Counter[Any]:
        return Counter({"terms": self.terms, "repeats": self._repeats})

    def advance(self, counts: Counter[Any]) -> None:
        self.terms += counts["terms"]
        self._repeats += counts["repeats"]

    def passes_before_retry(self, each: Counter[Any]) -> float:
        """Given the counts of one pass."""
        left = self._next_retry - self._repeats - 1
        return left // each["repeats"] if each["repeats"] else float("inf")
