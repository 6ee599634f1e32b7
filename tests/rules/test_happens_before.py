"""Random programs, against a graph that is searched by brute force."""

import random

import pytest

from urtrace.effects.kinds import Box
from urtrace.state.facts import Race
from urtrace.state.order import summaries, timeline

COMPLETE, RUNNING = (0).to_bytes(4, "little"), (1).to_bytes(4, "little")


class Oracle:
    def __init__(self):
        self.commands, self.seen_complete = [], set()

    def closure(self, numbers):
        found, todo = set(), list(numbers)
        while todo:
            if (number := todo.pop()) not in found:
                found.add(number)
                todo += self.commands[number]["after"]
        return found

    def on(self, queue):
        return [n for n, command in enumerate(self.commands) if command["queue"] == queue]

    def submit(self, queue, in_order, kind, waits, touched=frozenset(), writes=False):
        """Whether it races."""
        earlier = self.on(queue)
        if not in_order and (waits or kind == "copy"):
            earlier = [n for n in earlier if self.commands[n]["kind"] == "barrier"]
        after = [*waits, *earlier]
        ordered = self.closure([*after, *self.seen_complete])
        races = any(
            n not in ordered and other["bytes"] & touched and (writes or other["writes"])
            for n, other in enumerate(self.commands)
        )
        self.commands.append(
            {"queue": queue, "kind": kind, "after": after, "bytes": touched, "writes": writes}
        )
        return races


@pytest.mark.parametrize("window", [3, timeline.MAX_PENDING])
@pytest.mark.parametrize("seed", [*range(40), 51, 127])
def test_races_are_those_of_the_oracle(s, seed, window, monkeypatch):
    """Summaries of old commands may hide a race, but never in silence, and never invent one."""
    monkeypatch.setattr(timeline, "MAX_PENDING", window)
    monkeypatch.setattr(summaries, "_MAX_KINDS", 2 + seed % 4 * 3)
    monkeypatch.setattr(timeline, "MIN_PENDING", 4)  # so that bits are reused all the time
    chance, oracle, races, events = random.Random(seed), Oracle(), [], {}
    s.checker.watch(Race, lambda race, call: races.append(race))
    queues = {s.new_queue(out_of_order=n % 2): not n % 2 for n in range(chance.randint(2, 4))}
    memory, outcomes = s.usm(256), set()
    for _ in range(200):
        queue, roll = chance.choice(list(queues)), chance.random()
        known = chance.sample(list(events)[-8:], min(len(events), chance.choice([0, 0, 1, 2])))
        listed, number = [events[n] for n in known], len(oracle.commands)
        given = {"hQueue": queue, "phEventWaitList": listed or None}
        given["numEventsInWaitList"] = len(listed)
        if roll < 0.85 and chance.random() < 0.7:
            given["phEvent"] = events[number] = s.fresh()
        races.clear()
        if roll < 0.7:
            start, size = chance.randrange(224), chance.choice([1, 4, 32])
            writes, blocking = chance.random() < 0.4, chance.random() < 0.1
            ends = (memory + start, s.fresh())[:: 1 if writes else -1]
            s.urEnqueueUSMMemcpy(**given, pDst=ends[0], pSrc=ends[1], size=size, blocking=blocking)
            touched = frozenset(range(start, start + size))
            expected = oracle.submit(queue, queues[queue], "copy", known, touched, writes)
            is_hidden = not races and s.checker.state.unchecked["commands_forgotten"]
            assert bool(races) == expected or (window == 3 and is_hidden)
            outcomes.add(expected)
            oracle.seen_complete |= {number} if blocking else set()
        elif roll < 0.85:
            kind = chance.choice(["marker", "barrier"])
            (s.urEnqueueEventsWait if kind == "marker" else s.urEnqueueEventsWaitWithBarrier)(
                **given
            )
            oracle.submit(queue, queues[queue], kind, known)
        elif roll < 0.88:
            s.urQueueFinish(hQueue=queue)
            oracle.seen_complete |= set(oracle.on(queue))
        elif roll < 0.93:
            s.urEventWait(phEventWaitList=listed)
            oracle.seen_complete |= set(known)
        elif known:
            status = chance.choice([COMPLETE, RUNNING])
            s.urEventGetInfo(
                hEvent=listed[0], propName="COMMAND_EXECUTION_STATUS", pPropValue=status
            )
            oracle.seen_complete |= {known[0]} if status == COMPLETE else set()
    assert outcomes == {True, False}


def random_box(chance):
    width, height, depth = chance.randint(1, 5), chance.randint(1, 5), chance.randint(1, 3)
    row = width + chance.choice([0, 1, 3, 7])
    slice = row * height + chance.choice([0, 0, 2, 11])
    start = chance.randrange(30)
    box = Box(
        parameter="", width=width, height=height, depth=depth, row_pitch=row, slice_pitch=slice
    )
    rows = [start + z * slice + y * row for z in range(depth) for y in range(height)]
    return box.region_at(start), {at + x for at in rows for x in range(width)}


def test_strided_regions_meet_exactly():
    chance = random.Random(1)
    for _ in range(20_000):
        (one, its_bytes), (other, other_bytes) = random_box(chance), random_box(chance)
        common, met = its_bytes & other_bytes, one.meets(other)
        assert set(met) <= common
        assert min(met, default=None) == min(common, default=None)
