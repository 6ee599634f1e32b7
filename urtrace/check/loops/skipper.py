"""The skipper: feeds records to the checker, but for passes of a loop that repeat a checked one.

Now and then it looks for a period in the latest records, and learns the loop from the next passes.
Later passes are only compared with its template, until one differs. Then the state skips them, all
but the last few, which are interpreted.

So it holds some records back. Whoever is about to look at the checker calls `catch_up` first.
"""

from collections import deque

from urtrace.check.checker import Checker
from urtrace.check.loops.backlog import Backlog, Waiting
from urtrace.check.loops.history import History, periods
from urtrace.check.loops.learner import LearnedLoop, Learner
from urtrace.check.loops.template import Handles
from urtrace.trace.batch import Batch

# Records between two searches. Searching takes time, so it becomes rare while it leads nowhere.
FIRST_PAUSE, _LONGEST_PAUSE = 1 << 10, 1 << 19
_PAUSE_PER_OBJECT = 16  # learning looks at each live object several times
_WINDOW = 3  # a search looks at this many times the records that have come since the last
_LEARNING_COST = 4  # in passes that are interpreted


class Skipper:
    def __init__(self, checker: Checker) -> None:
        self._checker, self._backlog, self._history = checker, Backlog(), History()
        self.skipped_calls = 0
        self._fed = self._searched_at = 0
        self._pause = self._next_search = FIRST_PAUSE
        self._failed: dict[int, range] = {}  # by period: the records during which to leave it be
        self._attempt: Waiting[None] | None = None

    def feed(self, batch: Batch) -> None:
        if not self._checker.may_skip_calls:
            self.catch_up()
            self._checker.feed_batch(batch)
            return
        for part in batch.parts():
            self._history.add(part)
            self._fed += part.length
            if self._attempt:
                self._backlog.add(part)
                self._resume(self._attempt)
            else:
                self._checker.feed(part.decode())
                if self._fed >= self._next_search:
                    self._attempt = self._skip_a_loop()

    def catch_up(self) -> None:
        """Bring the checker up to the last record."""
        if self._attempt:
            self._backlog.is_urgent = True
            self._resume(self._attempt)

    def _resume(self, attempt: Waiting[None]) -> None:
        if next(attempt, True):  # it is over
            rest, self._backlog, self._attempt = self._backlog, Backlog(), None
            self._checker.feed_batch(Batch(rest.length, bytes(rest.data)))
            objects = len(self._checker.state.objects.live)
            self._next_search = self._fed + self._pause + _PAUSE_PER_OBJECT * objects

    def _skip_a_loop(self) -> Waiting[None]:
        window, self._searched_at = _WINDOW * (self._fed - self._searched_at), self._fed
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        found = periods(self._history.sizes(window))
        if period := next((e for e in found if self._fed not in self._failed.get(e, ())), 0):
            learner = Learner(self._checker, self._backlog, self._history, window)
            loop = yield from learner.learn(period)
            if loop and (yield from self._skip_passes(loop)) > _LEARNING_COST:
                self._pause = FIRST_PAUSE
                self._failed.pop(period, None)
            else:  # an inner loop may do better meanwhile
                pause = 2 * len(self._failed.get(period, range(period)))
                self._failed[period] = range(self._fed, self._fed + min(pause, _LONGEST_PAUSE))

    def _skip_passes(self, loop: LearnedLoop) -> Waiting[int]:
        """Returns how many it has skipped."""
        template, length, passes, made, last_passes = loop
        backlog, most = self._backlog, passes.most_passes() - last_passes
        skipped, unskipped = passes.skipped_objects(), deque[tuple[Batch, Handles]]()
        while skipped.passes < most and (yield from backlog.has(length)):
            batch = Batch(length, bytes(backlog.data[: template.size]))
            if (handles := template.match(batch.data, made)) is None:
                break
            backlog.drop(batch)
            unskipped.append((batch, made := handles))
            if len(unskipped) > last_passes:
                skipped.add_pass(unskipped.popleft()[1])
        if skipped.passes:
            passes.skip(skipped)
            self.skipped_calls += skipped.passes * template.calls
        for batch, _ in unskipped:
            self._checker.feed_batch(batch)
        return skipped.passes
