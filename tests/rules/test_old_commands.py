"""Programs that leave more commands pending than the timeline has bits for."""

import pytest
from assembler import kernel, loaded

from urtrace.state.order import summaries, timeline
from urtrace.trace import records

HOST, MANY = 0x7000_0000, 1500


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_PENDING", 300)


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
