"""The learner: has three passes of a loop interpreted, to see if later ones can be skipped."""

from typing import NamedTuple

from urtrace.check.checker import Checker
from urtrace.check.loops.backlog import Backlog, Waiting
from urtrace.check.loops.history import History, as_text, periods
from urtrace.check.loops.holes import Holes, IrregularError
from urtrace.check.loops.template import Handles, Template
from urtrace.state.passes import WatchedPasses
from urtrace.trace.batch import Batch
from urtrace.trace.records import Exit

# In records. Several short passes are taken as one, since each takes some time to handle.
SHORTEST_PASS, _LONGEST_PASS = 128, 1 << 16
_LONGEST_ENDING = 1 << 20  # the last passes, which are held back all the time
_MAX_TRIES = 6


class LearnedLoop(NamedTuple):
    template: Template
    length: int  # of a pass, in records
    passes: WatchedPasses
    made: Handles  # by the last pass that was interpreted
    last_passes: int  # how many to interpret at its end


class Learner(NamedTuple):
    checker: Checker
    backlog: Backlog
    history: History
    window: int  # how many of the latest records show what the loop does

    def learn(self, length: int) -> Waiting[LearnedLoop | None]:
        """The records' sizes repeat with this period. The loop's own may be a multiple of it."""
        try:
            yield from self._finish_call(length)
            for _ in range(_MAX_TRIES):
                if length > _LONGEST_PASS:
                    break
                if isinstance(found := (yield from self._try(length)), LearnedLoop):
                    return found
                length *= found
        except IrregularError:
            pass
        return None

    def _finish_call(self, most: int) -> Waiting[None]:
        for _ in range(most):
            records = (yield from self._take(1)).decode()
            self.checker.feed(records)
            if type(records[0]) is Exit:
                return

    def _try(self, length: int) -> Waiting[LearnedLoop | int]:
        """The loop, or else by how many times to lengthen the pass."""
        passes, batches, calls = WatchedPasses(self.checker.state, self.checker), [], []
        with passes.watching():
            for _ in range(3):
                batches.append((yield from self._take(length)))
                calls.append(self.checker.calls)
                self.checker.feed_batch(batches[-1])
                passes.end_pass()
        if not passes.are_objects_gone():
            return 2
        first, second, third = (each.data for each in batches)
        holes = Holes(self.checker, passes, batches[1], range(calls[1], calls[2]))
        template = Template(second, holes, passes.lasting)
        times = self._period_of_constants(template)
        if (times := times * -(-SHORTEST_PASS // (length * times))) > 1:
            return times
        made = template.made(first) if template.has_constants_of(first) else None
        for data in (second, third):
            made = None if made is None else template.match(data, made)
        if made is None or not passes.is_steady():
            raise IrregularError
        if not (last_passes := passes.last_passes()):
            return 2
        if last_passes * length > _LONGEST_ENDING:
            raise IrregularError
        return LearnedLoop(template, length, passes, made, last_passes)

    def _period_of_constants(self, template: Template) -> int:
        """In passes. It is 2 if they swap two buffers, and more if an index goes round."""
        data = self.history.data(self.window + self.backlog.length)
        end = len(data) - len(self.backlog.data)
        starts = range(end % template.size, end, template.size)
        constants = as_text(hash(template.constants(data, at)) for at in starts)
        if not (period := next(periods(constants), 0)):
            raise IrregularError
        return period

    def _take(self, length: int) -> Waiting[Batch]:
        if not (yield from self.backlog.has(length)):
            raise IrregularError
        return self.backlog.take(length)
