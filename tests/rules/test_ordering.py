"""What the CPU device cannot run, and what needs two threads in a fixed order."""

import pytest

from urtrace.trace import records

PATTERN = {"size": 64, "patternSize": 1, "pPattern": b"x"}


def after(*events):
    return {"numEventsInWaitList": len(events), "phEventWaitList": list(events) or None}


def fill(s, queue, pointer, *events):
    return s.urEnqueueUSMFill(
        hQueue=queue, pMem=pointer, phEvent=s.fresh(), **PATTERN, **after(*events)
    )


def record_fill(s, buffer, pointer, *points):
    return s.urCommandBufferAppendUSMFillExp(
        hCommandBuffer=buffer,
        pMemory=pointer,
        numSyncPointsInWaitList=len(points),
        pSyncPointWaitList=list(points) or None,
        pSyncPoint=s.fresh() >> 24,
        **PATTERN,
    )


def launch(s, queue, buffer):
    s.urEnqueueCommandBufferExp(hQueue=queue, hCommandBuffer=buffer)


def test_report_names_the_bytes_the_commands_and_the_event(s, loose):
    memory = s.usm()
    fill(s, loose, memory)
    s.urEnqueueUSMMemcpy(hQueue=loose, pDst=s.fresh(), pSrc=memory + 16, size=100)
    (race,) = s.findings()
    assert race.message == "a copy reads usm#1 while an unordered fill writes it (bytes 16..64)"
    assert race.help.startswith("queue#2 is out-of-order. Pass event#1 as a dependency")
    assert [site.function for site in race.related] == ["urEnqueueUSMFill", "urUSMDeviceAlloc"]


@pytest.mark.parametrize(("origin", "rules"), [(1024, ["data-race"]), (1088, [])])
def test_sub_buffers_alias_their_parent(s, loose, origin, rules):
    parent = s.buffer()
    part = s.urMemBufferPartition(hBuffer=parent, pRegion={"origin": origin, "size": 512})
    s.urEnqueueMemBufferFill(hQueue=loose, hBuffer=parent, offset=1024, **PATTERN)
    s.urEnqueueMemBufferFill(hQueue=loose, hBuffer=part, **PATTERN)
    assert s.rules() == rules


def test_two_downloads_into_one_host_array_race(s, loose):
    host = s.fresh()
    for _ in range(2):
        s.urEnqueueUSMMemcpy(hQueue=loose, pDst=host, pSrc=s.usm(), size=8)
    assert s.rules() == ["data-race"]


def test_a_finish_covers_only_what_came_before_it_began(s, loose):
    early, late = s.usm(), s.usm()
    fill(s, loose, early)
    leave = s.enter("urQueueFinish", thread=2, hQueue=loose)
    fill(s, loose, late)
    leave()
    fill(s, s.queue, early)
    assert s.rules() == []
    fill(s, s.queue, late)
    assert s.rules() == ["data-race"]


@pytest.mark.parametrize(("answer", "rules"), [(b"\1", []), (b"\0", ["free-while-in-use"])])
def test_an_empty_queue_has_finished(s, answer, rules):
    fill(s, s.queue, memory := s.usm())
    s.urQueueGetInfo(hQueue=s.queue, propName="EMPTY", pPropValue=answer)
    s.free(memory)
    assert s.rules() == rules


def test_a_failed_command_touches_nothing(s, loose):
    memory = s.usm()
    s.urEnqueueUSMFill(hQueue=loose, pMem=memory, result="ERROR_UNSUPPORTED_FEATURE", **PATTERN)
    fill(s, loose, memory)
    assert s.rules() == []


def test_a_callback_counts_when_it_runs_and_not_when_it_is_set(s):
    first, second = s.usm(), s.usm()
    fill(s, s.queue, first)
    event = fill(s, s.queue, second)
    s.urEventSetCallback(hEvent=event, execStatus="COMPLETE", pfnNotify=1)
    s.free(first)
    s.checker.feed([records.Notified(event)])
    s.free(second)
    assert s.messages() == ["usm#1 is freed while a fill that uses it may still be running"]


@pytest.mark.parametrize("shared", ["queue", "later event"])
def test_native_code_lowers_the_confidence(s, loose, shared):
    memory = s.usm()
    event = fill(s, loose, s.usm(), fill(s, loose, memory))
    if shared == "queue":
        s.urQueueGetNativeHandle(hQueue=loose, phNativeQueue=5)
    else:
        s.urEventGetNativeHandle(hEvent=event, phNativeEvent=5)
    fill(s, s.queue, memory)
    assert [(f.rule, f.severity) for f in s.findings()] == [("data-race", "note")]


@pytest.mark.parametrize(
    ("use_waits", "free_waits", "rules"),
    [(True, True, []), (False, True, ["data-race"]), (True, False, ["free-while-in-use"])],
)
def test_stream_ordered_memory(s, loose, use_waits, free_waits, rules):
    memory, made = s.urEnqueueUSMDeviceAllocExp(hQueue=loose, size=64, phEvent=s.fresh())
    used = fill(s, loose, memory, *[made] * use_waits)
    s.urEnqueueUSMFreeExp(hQueue=loose, pMem=memory, **after(made, *[used] * free_waits))
    assert s.rules() == rules


def test_stream_ordered_memory_may_return_at_the_same_address(s):
    memory = s.fresh()
    for _ in range(2):
        s.urEnqueueUSMDeviceAllocExp(hQueue=s.queue, size=64, ppMem=memory)
        fill(s, s.queue, memory)
        s.urEnqueueUSMFreeExp(hQueue=s.queue, pMem=memory)
    assert s.rules() == []


def test_pool_goes_under_a_command(s):
    pool = s.urUSMPoolCreate(hContext=s.context, pPoolDesc={})
    fill(s, s.queue, s.usm(pool=pool))
    s.urUSMPoolRelease(pPool=pool)
    assert s.rules() == ["free-while-in-use"]


@pytest.mark.parametrize(("offset", "rules"), [(0, ["free-while-in-use"]), (2048, [])])
def test_virtual_range_is_unmapped_under_a_command(s, offset, rules):
    start = s.urVirtualMemReserve(hContext=s.context, size=4096)
    s.urVirtualMemMap(hContext=s.context, pStart=start, size=4096, flags=2)
    fill(s, s.queue, start)
    s.urVirtualMemUnmap(hContext=s.context, pStart=start + offset, size=2048)
    assert s.rules() == rules


def test_buffer_is_unmapped_under_a_copy_of_its_mapping(s, loose):
    buffer = s.buffer()
    view = s.urEnqueueMemBufferMap(hQueue=loose, hBuffer=buffer, size=64, mapFlags=1, blockingMap=1)
    s.urEnqueueUSMMemcpy(hQueue=loose, pDst=s.usm(), pSrc=view, size=64)
    s.urEnqueueMemUnmap(hQueue=loose, hMem=buffer, pMappedPtr=view)
    assert s.rules() == ["free-while-in-use"]


@pytest.mark.parametrize("order", ["none", "sync point", "in order"])
def test_command_buffer_takes_effect_when_launched(s, loose, order):
    description = {"isInOrder": order == "in order"}
    buffer = s.urCommandBufferCreateExp(hContext=s.context, pCommandBufferDesc=description)
    point = record_fill(s, buffer, memory := s.usm())
    record_fill(s, buffer, memory, *[point] * (order == "sync point"))
    s.urCommandBufferFinalizeExp(hCommandBuffer=buffer)
    assert s.rules() == []
    launch(s, loose, buffer)
    launch(s, s.queue, buffer)  # launches of one buffer follow each other
    assert s.rules() == ["data-race"] * (order == "none")
    fill(s, loose, memory)
    assert [site.function for site in s.findings()[-1].related][:2] == [
        "urCommandBufferAppendUSMFillExp",
        "urEnqueueCommandBufferExp",
    ]


@pytest.mark.parametrize("joins", [True, False])
def test_captured_graph(s, joins):
    other, memory = s.new_queue(), s.usm()
    s.urQueueBeginGraphCaptureExp(hQueue=s.queue)
    forked = fill(s, other, memory, fill(s, s.queue, memory))
    fill(s, s.queue, memory, *[forked] * joins)
    graph = s.urQueueEndGraphCaptureExp(hQueue=s.queue)
    executable = s.urGraphInstantiateGraphExp(hGraph=graph)
    assert s.rules() == []
    s.urEnqueueGraphExp(hQueue=s.queue, hGraph=executable)
    assert s.rules() == ([] if joins else ["data-race"])
    s.urQueueFinish(hQueue=s.queue)
    s.free(memory)
    s.urEnqueueGraphExp(hQueue=s.queue, hGraph=executable)
    assert "replay-after-free" in s.rules()


def test_killed_while_waiting(s, loose):
    event = fill(s, loose, s.usm(), fill(s, loose, s.usm()))
    fill(s, loose, s.usm())
    s.enter("urEventWait", numEvents=1, phEventWaitList=[event])
    s.checker.end(exited=False)
    (finding,) = s.findings()
    assert finding.message.endswith("was in urEventWait, waiting for 2 commands")
    assert [site.label[-7:] for site in finding.related] == ["event#1", "event#2"]


def test_kernel_without_spirv_is_taken_to_read(s, loose):
    kernel, memory = s.urKernelCreate(pKernelName=b"k"), s.usm(64)
    arguments = [{"type": "POINTER", "value.pointer": memory}]
    for _ in range(2):
        s.urEnqueueKernelLaunchWithArgsExp(
            hQueue=loose, hKernel=kernel, workDim=1, pGlobalWorkSize=[8], pArgs=arguments
        )
    assert (s.rules(), s.checker.state.unchecked) == ([], {"kernels_without_spirv": 1})
    fill(s, loose, memory)
    assert [(f.rule, f.severity) for f in s.findings()] == [("possible-race", "warning")]


@pytest.mark.parametrize("has_kernel", [False, True])
def test_kernel_without_spirv_may_have_changed_a_copys_source(s, has_kernel):
    kernel, device, source = s.urKernelCreate(pKernelName=b"k"), s.usm(64), 0x7000_0000
    if has_kernel:
        arguments = [{"type": "POINTER", "value.pointer": source}]
        s.urEnqueueKernelLaunchWithArgsExp(
            hQueue=s.queue, hKernel=kernel, workDim=1, pGlobalWorkSize=[8], pArgs=arguments
        )
    s.urEnqueueUSMMemcpy(hQueue=s.queue, pDst=device, pSrc=source, size=64, thread=2)
    s.checker.feed([records.Changed(2, 0, records.HostChange.REWRITTEN)])
    alarms = [each.rule for each in s.findings() if each.severity != "note"]
    assert alarms == ([] if has_kernel else ["host-memory-changed"])


def captured_upload(s, device):
    s.urQueueBeginGraphCaptureExp(hQueue=s.queue)
    s.urEnqueueUSMMemcpy(hQueue=s.queue, pDst=device, pSrc=0x7000_0000, size=64)
    return s.urGraphInstantiateGraphExp(hGraph=s.urQueueEndGraphCaptureExp(hQueue=s.queue))


@pytest.mark.parametrize(("result", "rules"), [("SUCCESS", ["data-race"]), ("ERROR_UNKNOWN", [])])
def test_a_failed_graph_launch_touches_nothing(s, loose, result, rules):
    device = s.usm()
    s.urEnqueueGraphExp(hQueue=s.queue, hGraph=captured_upload(s, device), result=result)
    s.urEnqueueUSMMemcpy(hQueue=loose, pDst=0x7100_0000, pSrc=device, size=64)
    assert s.rules() == rules


def test_a_graphs_input_may_be_refilled_after_its_capture(s):
    graph = captured_upload(s, s.usm())
    s.urEnqueueGraphExp(hQueue=s.queue, hGraph=graph, thread=2)
    s.checker.feed([records.Changed(1, 0, records.HostChange.REWRITTEN)])
    assert s.rules() == []
    assert s.checker.state.unchecked["copies_not_watched"] == 1
