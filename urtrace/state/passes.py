"""Passes: how the state skips passes of a loop, in place of interpreting their calls.

Three passes are interpreted first. If the last one leaves the state as the one before left it,
apart from counts, then so would any further pass with the same calls. Each part of the state that
such a pass can change says what must be `steady`, gives its `counts`, and can `advance` them.

The last few passes of the loop are interpreted too. So whatever the state remembers of recent calls
and commands is real, and only the objects of the skipped passes need to be put in by hand.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from urtrace.effects import kinds
from urtrace.effects.kinds import Argument
from urtrace.kernels.kernel import Kernel, Passing
from urtrace.state.facts import Launched
from urtrace.state.model import BoundArgument, Command, Object
from urtrace.state.objects.skipped import SkippedObjects
from urtrace.state.state import State
from urtrace.trace import records

# The effects, and the records beside those of calls, that a skipped pass may have.
# A loop with any other is interpreted.
# fmt: off
REPEATABLE = frozenset[type]({
    kinds.Retain, kinds.Release, kinds.Answer, kinds.DescribeAllocation, kinds.NewBuffer,
    kinds.NewKernel, kinds.Argument, kinds.SetArgument, kinds.Declare, kinds.Submit, kinds.Launch,
    kinds.Replay, kinds.Access, kinds.BufferAccess, kinds.ImageAccess, kinds.Pattern, kinds.Map,
    kinds.Unmap, kinds.Flush, kinds.Wait, kinds.Poll,
    records.Unmapped, records.Skipped, records.LaunchBounded, records.LaunchUnchecked,
})
# fmt: on
_LAST_PASSES = 2  # an object may live into the next pass, and be a kernel's argument until then
_WORD = 8


class Repeating(Protocol):
    def steady(self) -> object:
        """What a pass must leave as it was."""

    def counts(self) -> Counter[Any]:
        """What each pass adds the same amounts to."""

    def advance(self, counts: Counter[Any]) -> None:
        """Add these amounts."""


class _Mark(NamedTuple):
    """The state at the end of a pass."""

    steady: list[object]
    counts: list[Counter[Any]]
    objects: int  # how many the passes so far have made
    commands: int
    launches: int


class WatchedPasses:
    """Interpret three passes while it is `watching`, and call `end_pass` after each."""

    def __init__(self, state: State, checker: Repeating) -> None:
        self._state = state
        self._budget = state.launches.bounds.budget
        self._parts: list[Repeating] = [checker, state, state.objects, state.timeline]
        self._parts += self._budget, state.tally, state.samples
        self._marks: list[_Mark] = []
        self._made: list[Object] = []
        self._launches = 0
        self.lasting: list[int] = []  # the handles of the live objects that no pass has made
        # By an argument's call and value: the bytes of it on which the checks depend.
        self.needed_bytes: dict[tuple[int, bytes], set[int]] = defaultdict(set)

    @contextmanager
    def watching(self) -> Iterator[None]:
        objects, subscribers = self._state.objects, self._state.subscribers.launch_begun
        objects.made = self._made
        subscribers.append(self._note_launch)
        try:
            yield
        finally:
            objects.made = None
            subscribers.remove(self._note_launch)

    def end_pass(self) -> None:
        steady = [part.steady() for part in self._parts]
        counts = [part.counts() for part in self._parts]
        totals = len(self._made), self._state.timeline.count, self._launches
        self.lasting = [each.handle[1] for each in self._state.objects.lasting()]
        self._marks.append(_Mark(steady, counts, *totals))

    @property
    def made(self) -> list[Sequence[Object]]:
        """The objects that each of the passes has made."""
        ends = [0, *(mark.objects for mark in self._marks)]
        return [self._made[start:end] for start, end in pairwise(ends)]

    def are_objects_gone(self) -> bool:
        """Whether each object has ended by the end of the pass after the one that made it."""
        first, second, third = self.made
        have_ended = all(each.is_gone and not each.is_borrowed for each in (*first, *second))
        return have_ended and len(first) == len(second) == len(third)

    def is_steady(self) -> bool:
        return self._marks[1].steady == self._marks[2].steady

    def last_passes(self) -> int | None:
        """How many passes to interpret after any that are skipped. None if no number is enough."""
        first, second, third = self._marks
        commands = range(first.commands + 1, second.commands + 1)
        if (memory := self._state.timeline.memory_of(commands)) is None:
            return None
        for_launches = _passes_for(self._state.recent_launches, third.launches - second.launches)
        return _LAST_PASSES + max(_passes_for(memory, len(commands)), for_launches)

    def most_passes(self) -> float:
        """How many passes from now on would be like the last."""
        return self._budget.passes_before_retry(self._growth()[self._parts.index(self._budget)])

    def skipped_objects(self) -> SkippedObjects:
        """To note the passes in, which `skip` is then given."""
        return SkippedObjects(*self.made[1:])

    def skip(self, skipped: SkippedObjects) -> None:
        growth = self._growth()
        for part, each in zip(self._parts, growth, strict=True):
            part.advance(Counter({key: count * skipped.passes for key, count in each.items()}))
        skipped.add_to(self._state.objects)

    def _growth(self) -> list[Counter[Any]]:
        _, second, third = self._marks
        return [
            Counter({key: count - before[key] for key, count in after.items()})
            for before, after in zip(second.counts, third.counts, strict=True)
        ]

    def _note_launch(self, launched: Launched, command: Command) -> bool:
        self._launches += 1
        for argument in launched.arguments:
            call = argument.call if type(argument) is BoundArgument else command.call
            if call and argument.value:
                needed = self.needed_bytes[call.number, argument.value]
                for part in _needed_parts(argument, launched.code):
                    needed.update(range(len(argument.value))[part])
        return False


def _needed_parts(argument: Argument, code: Kernel | None) -> Iterator[slice]:
    """The parts of an argument that may be a handle or a pointer, or that decide an address."""
    if argument.kind != "value" or (code and argument.index >= len(code.parameters)):
        yield slice(None)
        return
    if not code or code.parameters[argument.index].passing is not Passing.VALUE:  # it has no type
        yield slice(len(argument.value) // _WORD * _WORD)
    if code:
        yield from code.addressing_bytes.get(argument.index, ())
        yield from (slice(at, at + _WORD) for at in code.parameters[argument.index].pointers)


def _passes_for(wanted: int, in_each: int) -> int:
    return -(-wanted // in_each) if in_each else 0
