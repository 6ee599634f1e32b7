"""What the state passes over, and what it must not keep."""

import tracemalloc

from urtrace.trace import records

HOST = 0x7000_0000


def unchecked(s):
    return dict(+s.checker.state.unchecked)


def marker(s):
    return s.urEnqueueEventsWait(hQueue=s.queue, phEvent=s.fresh())


def test_a_free_counts_unless_it_is_quarantined(s):
    s.free(s.usm())
    s.free(s.usm(), result="ERROR_UNKNOWN")
    assert unchecked(s) == {}
    s.free(freed := s.usm(), quarantined=False)
    s.urEnqueueUSMMemcpy(hQueue=s.queue, blocking=True, pDst=HOST, pSrc=freed, size=8)
    assert (s.rules(), unchecked(s)) == ([], {"frees_not_put_off": 1, "freed_addresses_used": 1})


def test_host_memory_that_is_no_longer_watched_counts_while_its_copy_is_pending(s):
    s.urEnqueueUSMMemcpy(hQueue=s.queue, pDst=s.usm(), pSrc=HOST, size=8)
    s.checker.feed([records.Changed(1, 0, records.HostChange.UNWATCHED)])
    s.urQueueFinish(hQueue=s.queue)
    s.checker.feed([records.Changed(1, 0, records.HostChange.UNWATCHED)])
    assert (s.rules(), unchecked(s)) == ([], {"copies_not_watched": 1})


def test_work_that_is_not_modelled(s):
    s.urIPCCloseMemHandleExp(hContext=s.context, pMem=HOST)
    s.urIPCOpenMemHandleExp(hContext=s.context, hDevice=s.device)
    s.urEnqueueHostTaskExp(hQueue=s.queue)
    kinds = ("calls_not_modelled", "memory_of_unknown_size", "commands_not_followed")
    assert unchecked(s) == dict.fromkeys(kinds, 1)


def test_a_comparison_of_too_many_slices(s):
    buffer, loose = s.buffer(1 << 50), s.new_queue(out_of_order=True)
    for x, pitch in ((0, 1 << 22), (1, (1 << 22) + 1)):
        s.urEnqueueMemBufferWriteRect(
            **{"hQueue": loose, "hBuffer": buffer, "pSrc": HOST, "bufferOrigin": (x, 0, 0)},
            **{"region": (1, 1, 1 << 24), "bufferRowPitch": 2, "bufferSlicePitch": pitch},
        )
    assert (s.rules(), unchecked(s)) == ([], {"comparisons_given_up": 1})


def test_an_event_is_kept_until_its_callback_has_returned(s):
    event = marker(s)
    s.urEventSetCallback(hEvent=event, pfnNotify=1)
    s.urEventRelease(hEvent=event)
    s.checker.feed([records.Notified(event)])
    s.urEventWait(phEventWaitList=[event])
    assert s.rules() == []
    s.checker.feed([records.CalledBack(event)])
    s.urEventWait(phEventWaitList=[event])
    assert s.rules() == ["use-after-release"]


def test_stacks_take_bounded_memory_and_are_all_found(s):
    def add(numbers):
        for number in numbers:
            s.checker.feed([records.Stack(number, [1 << 40 | number] * 20, [])])
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    some, many = add(range(1, 8000)), add(range(8000, 40_000))
    tracemalloc.stop()
    assert many < 1.5 * some
    assert s.checker.state.stacks.find(7).addresses[0] == 1 << 40 | 7


def test_a_mapped_sub_buffers_handle_is_given_out_again(s):
    buffer, part = s.buffer(), s.fresh()
    s.urMemBufferPartition(hBuffer=buffer, pRegion={"origin": 0, "size": 64}, phMem=part)
    view = s.urEnqueueMemBufferMap(hQueue=s.queue, hBuffer=part, size=64, blockingMap=True)
    s.urMemBufferPartition(hBuffer=buffer, pRegion={"origin": 2048, "size": 64}, phMem=part)
    s.urEnqueueMemUnmap(hQueue=s.queue, hMem=part, pMappedPtr=view)
    assert list(s.checker.state.mappings.remaining()) == []
