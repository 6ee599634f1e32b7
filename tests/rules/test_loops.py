"""Skipping the passes of a loop changes nothing that a report or a later call can see."""

import functools
import itertools
import random

import pytest
from loops import LOOPS, damaged, encoded, no_waits, records_of, time_steps
from runtimes import NEWEST
from scenarios import lenient_rules

from urtrace.check.checker import Checker
from urtrace.check.loops import learner, skipper
from urtrace.check.loops.history import periods
from urtrace.check.loops.skipper import Skipper
from urtrace.config.catalogue import ADVICE, Catalogue
from urtrace.rule import Rule
from urtrace.state import facts, state
from urtrace.state.kernel import bounded_launches
from urtrace.state.objects import handles, skipped
from urtrace.state.order import timeline
from urtrace.trace.batch import Batch
from urtrace.trace.environment import DeepCheck
from urtrace.trace.records import Process

LENGTH, SEEDS = 2400, 10  # records in a loop; damaged copies of it
RULES = [each for each in lenient_rules() if each.family != ADVICE]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """So that a short loop is skipped, and outgrows all that the state remembers."""
    monkeypatch.setattr(skipper, "FIRST_PAUSE", 64)
    monkeypatch.setattr(skipper, "_PAUSE_PER_OBJECT", 0)
    monkeypatch.setattr(learner, "SHORTEST_PASS", 8)
    monkeypatch.setattr(timeline, "MIN_PENDING", 4)
    monkeypatch.setattr(timeline, "MAX_PENDING", 24)
    for module in (state, bounded_launches):
        monkeypatch.setattr(module, "MAX_RECENT", 16)
    for module in (handles, skipped):
        monkeypatch.setattr(module, "MAX_DEAD", 16)


@pytest.fixture(scope="module")
def recorded(api_of):
    api = api_of(NEWEST) + api_of("opencl 2025.3.3")
    return functools.cache(lambda loop, is_sampled=False: records_of(loop, api, LENGTH, is_sampled))


def checked(api, tape, is_sampled=False, skips=True, rules=RULES, chance=None):
    """All that the checker knows at the end, and how many calls it has skipped."""
    process = Process(1, b"", b"", False, has_red_zones=True, is_sampled=is_sampled)
    process.deep_checks = (DeepCheck.IN_KERNELS | DeepCheck.HOST) * is_sampled
    checker = Checker(api, process, dict.fromkeys(rules))
    feeder, data, at = Skipper(checker), encoded(tape), 0
    while at < len(data):
        part = data[at : (at := at + (chance.randint(1, 60) if chance else 50))]
        (feeder.feed if skips else checker.feed_batch)(Batch(len(part), b"".join(part)))
        if chance and chance.random() < 0.01:
            feeder.catch_up()
    feeder.catch_up()
    known = checker.state
    pending = [(e.number, e.call.number, e.event) for e in known.timeline.members(-1)]
    ended = {kind: [*map(_life_of, each.values())] for kind, each in known.objects._dead.items()}
    checker.end(exited=not checker.open_calls())
    assert not checker.broken_rules
    counts = checker.calls, known.unchecked, known.tally.launches, known.samples
    findings = checker.problems.findings(lambda stack: ())
    return (findings, counts, pending, ended, known.launches.bounds.budget), feeder.skipped_calls


def _life_of(obj):
    history = [(e.first.number, e.times) for e in (obj.history or {}).values()]
    return obj.handle, obj.number, obj.created.number, obj.released.number, history


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize("loop", LOOPS)
def test_most_of_a_loop_is_skipped_and_nothing_changes(recorded, loop, is_sampled):
    known, skipped_calls = checked(*recorded(loop, is_sampled), is_sampled)
    assert known == checked(*recorded(loop, is_sampled), is_sampled, skips=False)[0]
    findings, (calls, *_), *_ = known
    assert findings
    assert skipped_calls > calls / 3


@pytest.mark.parametrize("loop", LOOPS)
def test_a_damaged_loop_gives_the_same_report_both_ways(recorded, loop):
    reports = []
    for seed in range(SEEDS):
        chance, is_sampled = random.Random(f"{loop.__name__} {seed}"), bool(seed % 2)
        api, tape = recorded(loop, is_sampled)
        tape = damaged(tape, chance)
        known, _ = checked(api, tape, is_sampled, chance=chance)
        assert known == checked(api, tape, is_sampled, skips=False)[0], f"seed {seed}"
        reports += [known[0]] * (known[0] not in reports)
    assert len(reports) > 2


def one_index_is_too_large(p):
    for step in itertools.count():
        index = 5000 if step == 400 else 8
        yield p.release(p.run(p.row, p.a, p.b, index.to_bytes(4, "little")))


def one_event_is_returned_twice(p):
    for step in itertools.count():
        first = p.run(p.add, p.a, p.b)
        p.spare = [first] * 20 if step == 200 else []
        yield p.release(first, p.run(p.add, p.a, p.b))


@pytest.mark.parametrize("loop", [one_index_is_too_large, one_event_is_returned_twice])
def test_a_late_pass_that_only_looks_alike_is_interpreted(recorded, loop):
    known, skipped_calls = checked(*recorded(loop))
    assert known == checked(*recorded(loop), skips=False)[0]
    assert skipped_calls


def test_a_rule_of_the_user_sees_each_call(recorded):
    rule, seen = Rule("counter", "note", "Counts calls.", family="custom"), []
    rule.on(facts.Called)(lambda *_: seen.append(1) or ())
    (_, (calls, *_), *_), skipped_calls = checked(*recorded(time_steps), rules=[rule])
    assert (len(seen), skipped_calls) == (calls, 0)


def test_advice_sees_each_call(recorded):
    assert checked(*recorded(time_steps), rules=Catalogue().values())[1] == 0


def leaks_a_reference(p):
    for _ in no_waits(p):
        yield p.urQueueRetain(hQueue=p.other)


def leaks_an_event(p):
    while True:
        yield p.run(p.add, p.a, p.b)


def leaks_a_mapping(p):
    while True:
        yield p.urEnqueueMemBufferMap(
            hQueue=p.queue, hBuffer=p.lasting, size=64, blockingMap=1, mapFlags=1, ppRetMap=1 << 40
        )


def runs_out_of_references(p):
    for _ in range(300):
        p.urQueueRetain(hQueue=p.other)
    while True:
        yield p.urQueueRelease(hQueue=p.other)


def runs_past_the_end(p):
    for index in range(0, 1 << 20, 2):
        yield p.release(p.run(p.row, p.a, p.b, index.to_bytes(4, "little")))


def races(p):
    while True:
        yield p.release(p.run(p.add, p.a, p.b, queue=p.loose))


def allocates(p):
    while True:
        yield p.free(p.usm())


def records_a_graph(p):
    graph = p.urCommandBufferCreateExp(hContext=p.context, hDevice=p.device)
    while True:
        yield p.urCommandBufferAppendUSMMemcpyExp(hCommandBuffer=graph, pDst=p.a, pSrc=p.b, size=4)


@pytest.mark.parametrize(
    "loop",
    [
        leaks_a_reference,
        leaks_an_event,
        leaks_a_mapping,
        runs_out_of_references,
        runs_past_the_end,
        races,
        allocates,
        records_a_graph,
    ],
)
def test_a_loop_whose_passes_are_not_alike_is_interpreted(recorded, loop):
    assert checked(*recorded(loop)) == (checked(*recorded(loop), skips=False)[0], 0)


@pytest.mark.parametrize(
    ("sequence", "found"),
    [("ab" * 9, [2]), ("baaaaaaaaa" * 4, [10, 1]), ("mlkjihgfedcbaaaa", [1]), ("abcdefgh", [])],
)
def test_an_outer_period_comes_before_an_inner_one(sequence, found):
    assert list(periods(sequence)) == found
