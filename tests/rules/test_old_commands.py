"""Programs that leave more commands pending than the timeline has bits for."""

import random

import pytest
from assembler import kernel, loaded
from runtimes import NEWEST
from scenarios import lenient_rules

from urtrace.config.catalogue import ADVICE
from urtrace.state.facts import Race
from urtrace.state.order import summaries, timeline
from urtrace.testing import Scenario
from urtrace.trace import records

HOST, MANY = 0x7000_0000, 1500


@pytest.fixture
def s(api_of):
    return without_advice(api_of)


def without_advice(api_of):
    """Advice follows each command, so the timeline would keep those that are superseded."""
    return Scenario(
        *(each for each in lenient_rules() if each.family != ADVICE), api=api_of(NEWEST)
    )


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_PENDING", 300)
    monkeypatch.setattr(timeline, "MIN_PENDING", 128)


def fill(s, queue, pointer, after=None):
    given = {"hQueue": queue, "pMem": pointer, "phEventWaitList": after and [after]}
    return s.urEnqueueUSMFill(**given, size=1, patternSize=1, pPattern=b"x", phEvent=s.fresh())


def flood(s, queue, count=MANY, step=1, is_chained=False):
    memory, event = s.usm(count * step), None
    for number in range(count):
        event = fill(s, queue, memory + number * step, event if is_chained else None)
    return memory, event


def forgotten(s):
    return s.checker.state.unchecked["commands_forgotten"]


def test_a_race_is_found_after_20_000_more_commands(s, loose):
    fill(s, loose, memory := s.usm())
    flood(s, loose, 20_000)
    fill(s, loose, memory)
    assert (s.rules(), forgotten(s)) == (["data-race"], 0)


@pytest.mark.usefixtures("narrow")
@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("victim", [0, 700, MANY - 1])
def test_a_program_that_never_waits_keeps_a_bounded_window(s, loose, step, victim):
    memory, _ = flood(s, loose, step=step)
    fill(s, loose, memory + victim * step)
    assert s.checker.state.timeline.pending.bit_length() <= 460
    assert (s.rules(), forgotten(s)) == (["data-race"], 0)


@pytest.mark.usefixtures("narrow")
def test_a_chain_of_later_commands_does_not_order_an_old_one(s, loose):
    fill(s, loose, memory := s.usm())
    _, last = flood(s, loose, is_chained=True)
    fill(s, loose, memory, after=last)
    assert s.rules() == ["data-race"]


@pytest.mark.usefixtures("narrow")
@pytest.mark.parametrize("cure", ["dependency", "old marker", "wait", "barrier", "finish"])
def test_an_old_command_can_still_be_ordered(s, loose, cure):
    event = fill(s, loose, memory := s.usm())
    marker = s.urEnqueueEventsWait(hQueue=s.queue, phEventWaitList=[event], phEvent=s.fresh())
    flood(s, loose)
    if cure == "wait":
        s.urEventWait(phEventWaitList=[event])
    elif cure == "barrier":
        s.urEnqueueEventsWaitWithBarrier(hQueue=loose)
    elif cure == "finish":
        s.urQueueFinish(hQueue=loose)
    fill(s, loose, memory, after={"dependency": event, "old marker": marker}.get(cure))
    assert s.rules() == []


@pytest.mark.usefixtures("narrow")
def test_memory_goes_under_an_old_kernel_and_an_old_copy(s, loose):
    memory, made = s.usm(), loaded(s, kernel("Store a two", "global a"))
    pointer = [{"type": "POINTER", "value.pointer": memory}]
    s.urEnqueueKernelLaunchWithArgsExp(
        hQueue=loose, hKernel=made, pGlobalWorkSize=[1], pArgs=pointer
    )
    s.urEnqueueUSMMemcpy(hQueue=loose, pDst=s.usm(), pSrc=HOST, size=8, thread=2)
    flood(s, loose)
    s.free(memory, quarantined=False)
    s.checker.feed([records.Changed(2, 0, records.HostChange.REWRITTEN)])
    assert s.rules() == ["free-while-in-use", "host-memory-changed"]


@pytest.mark.usefixtures("narrow")
def test_the_busiest_memory_is_forgotten_and_counted(s, loose, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_USES", 600)
    memory = s.usm()
    s.urEnqueueUSMFill(hQueue=loose, pMem=memory, size=1, patternSize=1, pPattern=b"x")
    flood(s, loose, step=3)
    fill(s, loose, memory)
    assert s.rules() == ["data-race"]
    assert 0 < forgotten(s) < MANY - 600


def repeat(s, queue, pointer, count=MANY):
    """The same fill again and again, with no event."""
    for _ in range(count):
        s.urEnqueueUSMFill(hQueue=queue, pMem=pointer, size=1, patternSize=1, pPattern=b"x")


def test_a_loop_that_never_waits_keeps_few_commands_and_forgets_none(s, loose):
    fill(s, s.queue, first := s.usm())
    for _ in range(MANY):
        buffer = s.buffer()
        s.urEnqueueMemBufferFill(hQueue=s.queue, hBuffer=buffer, size=4, pPattern=b"x")
        s.urMemRelease(hMem=buffer)
    assert s.checker.state.timeline.pending.bit_count() <= 2 * timeline.MIN_PENDING + 1
    fill(s, loose, first)
    assert (s.rules(), forgotten(s)) == (["data-race"], 0)


def test_a_race_with_many_commands_names_the_latest(s, loose):
    repeat(s, s.queue, memory := s.usm(), 300)
    latest = s.checker.calls
    fill(s, loose, memory)
    (finding,) = s.findings()
    assert finding.related[0].call == latest


def test_a_wait_ends_its_commands_although_others_have_superseded_them(s, loose):
    fill(s, s.queue, first := s.usm())
    repeat(s, s.queue, memory := s.usm(), 1)
    leave = s.enter("urQueueFinish", hQueue=s.queue, thread=2)
    repeat(s, s.queue, memory)
    leave()
    fill(s, loose, first)
    assert s.rules() == []


def test_a_released_buffer_still_races_through_its_part(s, loose):
    parents = [s.buffer() for _ in range(600)]
    region = {"origin": 0, "size": 64}
    part = s.urMemBufferPartition(hBuffer=parents[0], pRegion=region)
    for buffer in parents:
        s.urEnqueueMemBufferFill(hQueue=s.queue, hBuffer=buffer, size=4, pPattern=b"x")
        s.urMemRelease(hMem=buffer)
    s.urEnqueueMemBufferFill(hQueue=loose, hBuffer=part, size=4, pPattern=b"x")
    assert s.rules() == ["data-race"]


def test_a_death_in_a_long_wait_gives_no_exact_count(s):
    repeat(s, s.queue, s.usm())
    s.enter("urQueueFinish", hQueue=s.queue)
    s.checker.end(exited=False)
    assert "waiting for at least " in s.messages()[0]


@pytest.mark.parametrize("seed", range(10))
def test_superseded_commands_hide_no_race_and_invent_none(api_of, seed, monkeypatch):
    def racing_calls(kept):
        monkeypatch.setattr(timeline, "MIN_PENDING", kept)
        s, chance = without_advice(api_of), random.Random(seed)
        queues, memory = [s.queue, s.new_queue(), s.new_queue(out_of_order=True)], s.usm()
        events, racing, most = [fill(s, s.queue, memory)], [], 0
        s.checker.watch(Race, lambda race, call: racing.append(call.number))
        for _ in range(300):
            queue, after = chance.choices(queues, [8, 1, 1])[0], chance.choice([*events, None])
            events.append(fill(s, queue, memory + chance.randrange(4), after))
            if chance.random() < 0.02:
                s.urEventWait(phEventWaitList=[chance.choice(events)])
            if len(events) > 5:
                s.urEventRelease(hEvent=events.pop(chance.randrange(5)))
            most = max(most, s.checker.state.timeline.pending.bit_count())
        return racing, most

    (found, most), (expected, more) = racing_calls(2), racing_calls(512)
    assert found == expected != []
    assert most < more
