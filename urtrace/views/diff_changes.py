"""Changes: what differs between the steps of two processes."""

from bisect import bisect
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple, TypeVar

from urtrace.views.diff_alignment import equal_positions
from urtrace.views.diff_steps import Named, ProcessSteps, Step

T = TypeVar("T")
Thread = list[Step]
_MAX_PAIRS = 1 << 16  # past this, threads or processes that differ are paired in their order


class Change(NamedTuple):
    """A step that only one run has, or that the two have differently."""

    old: Step | None
    new: Step | None
    remark: str = ""


def most_alike(
    olds: Sequence[T], news: Sequence[T], features: Callable[[T], Counter[Hashable]]
) -> Iterator[tuple[T | None, T | None]]:
    """Pair them off, the most similar first. What is left over is paired with None."""
    of_old, of_new = [*map(features, olds)], [*map(features, news)]
    free_olds, free_news = dict(enumerate(olds)), dict(enumerate(news))
    equals: dict[Hashable, deque[int]] = defaultdict(deque)
    for j, each in enumerate(of_new):
        equals[frozenset(each.items())].append(j)
    for i, each in enumerate(of_old):
        if candidates := equals.get(frozenset(each.items())):
            yield free_olds.pop(i), free_news.pop(candidates.popleft())

    def distance(pair: tuple[int, int]) -> float:
        a, b = of_old[pair[0]], of_new[pair[1]]
        return 1 - (a & b).total() / max((a | b).total(), 1)

    is_few = len(free_olds) * len(free_news) <= _MAX_PAIRS
    pairs = product(free_olds, free_news) if is_few else zip(free_olds, free_news, strict=False)
    for i, j in sorted(pairs, key=distance):
        if i in free_olds and j in free_news:
            yield free_olds.pop(i), free_news.pop(j)
    yield from ((old, None) for old in free_olds.values())
    yield from ((None, new) for new in free_news.values())


def keys_of(steps: Sequence[Step]) -> Counter[Hashable]:
    return Counter(step.key for step in steps)


class _Side:
    """One run, and what corresponds to its steps and objects in the other."""

    def __init__(self, run: ProcessSteps) -> None:
        self.run = run
        self.steps = {step.number: step for step in run.steps()}
        self.partners: dict[int, Step] = {}
        self.names: dict[str, str] = {}
        self.moved: set[int] = set()  # steps whose work ran on another thread in the other run


class Comparison:
    """Pairs the steps of two processes, and leaves what differs in `changes`."""

    def __init__(self, old: ProcessSteps, new: ProcessSteps) -> None:
        self._old, self._new = _Side(old), _Side(new)
        self.changes: list[Change] = []
        threads = list(self._threads())
        for a, b in threads:
            for i, j in equal_positions([step.key for step in a], [step.key for step in b]):
                self._join(a[i], b[j])
        self._excuse_moves([(a, b) for a, b in threads if keys_of(a) != keys_of(b)])
        for a, b in threads:
            self._join_altered(a, b)
        self._old.names, self._new.names = {}, {}
        self._compare_steps()
        self.changes += (Change(wait, None) for wait in _lone_waits(self._old, self._new))
        self.changes += (Change(None, wait) for wait in _lone_waits(self._new, self._old))
        self._sort()

    def _threads(self) -> Iterator[tuple[Thread, Thread]]:
        """Threads are numbered as they first call, so only what they do tells them apart."""
        by_steps: dict[Hashable, list[Thread]] = defaultdict(list)
        for thread in self._new.run.threads.values():
            by_steps[tuple(step.key for step in thread)].append(thread)
        others = []
        for a in self._old.run.threads.values():
            candidates = by_steps[tuple(step.key for step in a)]
            if not candidates:
                others.append(a)
                continue
            b = next((b for b in candidates if self._may_correspond(a, b)), candidates[0])
            candidates.remove(b)
            for x, y in zip(a, b, strict=True):
                self._rename(x, y)
            yield a, b
        rest = [thread for threads in by_steps.values() for thread in threads]
        yield from ((a or [], b or []) for a, b in most_alike(others, rest, keys_of))

    def _may_correspond(self, a: Thread, b: Thread) -> bool:
        pairs = (zip(x.objects, y.objects, strict=True) for x, y in zip(a, b, strict=True))
        return all(self._is_same(*objects) for step in pairs for objects in step)

    def _join(self, old: Step, new: Step) -> None:
        self._old.partners[old.number], self._new.partners[new.number] = new, old

    def _excuse_moves(self, unequal: list[tuple[Thread, Thread]]) -> None:
        """Pair equal steps across threads, since a thread pool divides its work anew in each
        run."""
        if len(unequal) < 2:
            return
        spare: dict[int, deque[Step]] = defaultdict(deque)
        for step in (step for _, b in unequal for step in b):
            if step.number not in self._new.partners:
                spare[step.key].append(step)
        moves = []
        for step in (step for a, _ in unequal for step in a):
            if step.number not in self._old.partners and spare[step.key]:
                moves.append((step, spare[step.key].popleft()))
                self._join(*moves[-1])
        for position, side in enumerate((self._old, self._new)):
            threads = {move[position].thread for move in moves}
            keys = {move[position].key for move in moves}
            side.moved = {
                step.number
                for step in side.steps.values()
                if step.thread in threads or step.key in keys
            }

    def _join_altered(self, a: Thread, b: Thread) -> None:
        """Between two equal steps, calls of one function are taken for one call, altered."""
        in_b = {step.number: j for j, step in enumerate(b)}
        anchors = [(-1, -1)]
        for i, step in enumerate(a):
            partner = self._old.partners.get(step.number)
            if partner and (j := in_b.get(partner.number, -1)) > anchors[-1][1]:
                anchors.append((i, j))
        for (i, j), (next_i, next_j) in pairwise([*anchors, (len(a), len(b))]):
            olds = [x for x in a[i + 1 : next_i] if x.number not in self._old.partners]
            news = [y for y in b[j + 1 : next_j] if y.number not in self._new.partners]
            for x, y in equal_positions([x.function for x in olds], [y.function for y in news]):
                self._join(olds[x], news[y])

    def _compare_steps(self) -> None:
        old, new = self._old, self._new
        for number, a in sorted(old.steps.items()):
            b = old.partners.get(number)
            if not b or a.key != b.key:
                self.changes.append(Change(a, b))
            elif number in old.moved or b.number in new.moved:
                continue
            elif remarks := [
                *(f"it names {y.name}, which is not {x.name} of A" for x, y in self._rename(a, b)),
                *(f"only A waits for {event.name}" for event in _unmet(a, old, new, b.number)),
                *(f"only B waits for {event.name}" for event in _unmet(b, new, old, a.number)),
            ]:
                self.changes.append(Change(a, b, "; ".join(remarks)))
        self.changes += (Change(None, b) for n, b in new.steps.items() if n not in new.partners)

    def _rename(self, a: Step, b: Step) -> list[tuple[Named, Named]]:
        """Pair the two steps' objects, and return the pairs that contradict an earlier pairing."""
        conflicts = []
        for x, y in zip(a.objects, b.objects, strict=True):
            if self._is_same(x, y):
                self._old.names[x.name], self._new.names[y.name] = y.name, x.name
            else:
                conflicts.append((x, y))
        return conflicts

    def _is_same(self, x: Named, y: Named) -> bool:
        old, new = self._old, self._new
        if x.name in old.names or y.name in new.names:
            return old.names.get(x.name) == y.name
        made_x, made_y = old.partners.get(x.origin), new.steps.get(y.origin)
        return not made_x or not made_y or made_x.key == made_y.key

    def _sort(self) -> None:
        """Sort in the first run's order. An added step follows the last common step before it."""
        common = sorted(self._new.partners)

        def position(change: Change) -> tuple[int, int]:
            if change.old or not change.new:
                return change.old.number if change.old else 0, 0
            at = bisect(common, change.new.number)
            return self._new.partners[common[at - 1]].number if at else 0, change.new.number

        self.changes.sort(key=position)


def _unmet(step: Step, own: _Side, other: _Side, deadline: int | None) -> Iterator[Named]:
    """The events that a step waits for, and that the other run neither waits for there nor has
    seen complete by then. Runtimes leave out of a wait list what they know to be complete."""
    partner = own.partners.get(step.number)
    listed = {event.origin for event in partner.events} if partner else set()
    for event in step.events:
        command = own.partners.get(event.origin)
        if not command or event.origin in own.moved or command.number in listed:
            continue
        seen = other.run.seen_complete.get(command.number)
        if seen is None or (deadline is not None and seen >= deadline):
            yield event


def _lone_waits(own: _Side, other: _Side) -> Iterator[Step]:
    """The waits that only this run has. If a thread waits for its own command, the other run must
    also see that complete before the thread's next step, by a wait or by a poll."""
    for wait in own.run.waits:
        thread = own.run.threads.get(wait.thread, [])
        at = bisect(thread, wait.number, key=lambda step: step.number)
        commands = [own.steps.get(event.origin) for event in wait.events]
        is_own = all(command and command.thread == wait.thread for command in commands)
        following = own.partners.get(thread[at].number) if is_own and at < len(thread) else None
        if any(_unmet(wait, own, other, following.number if following else None)):
            yield wait
