import pytest
from runtimes import NEWEST, RELEASES
from scenarios import lenient_rules

from urtrace.api.model import Shape
from urtrace.effects.handles import counted_parameter, type_of
from urtrace.testing import Scenario


def event(s, queue=None, **given):
    given = {"hQueue": queue or s.queue, "phEvent": s.fresh()} | given
    return s.urEnqueueEventsWait(**given)


def answer(handle):
    return handle.to_bytes(8, "little")


def creator_and_releaser(api):
    """For each type that has a release, a function that makes one and the release."""
    releasers = {
        param.type: (function.name, param.name)
        for function in api.functions
        for param in function.params
        if param is counted_parameter(api, function, "Release")
    }
    uncounted = ("NativeHandle", "MapExternal", "GetLevel", "DevicePool", "GetGraph", "DeviceGet")
    creators = {
        param.type: (function.name, param)
        for function in api.functions
        for param in function.outputs
        if param.type in releasers and not any(word in function.name for word in uncounted)
    }
    assert creators.keys() == releasers.keys()
    return [(type_of(api, creators[name][1]), creators[name], releasers[name]) for name in creators]


@pytest.mark.parametrize("release", RELEASES)
def test_every_handle_type_is_counted(api_of, release):
    types = creator_and_releaser(api_of(release))
    assert len(types) > 12
    for name, (create, output), (release_it, parameter) in types:
        for releases, expected in enumerate([["handle-leak"], [], ["double-release"]]):
            s = Scenario(*lenient_rules(), api=api_of(release))
            handle = s.fresh()
            s.enter(create, **{output.name: [handle] if output.shape is Shape.ARRAY else handle})()
            for _ in range(releases):
                s.enter(release_it, **{parameter: handle})()
            assert [finding.rule for finding in s.exit()] == expected, name


def test_use_after_release_shows_the_life_of_the_object(s):
    e = event(s)
    s.urEventRetain(hEvent=e)
    s.urEventRelease(hEvent=e)
    s.urEventRelease(hEvent=e)
    s.urEventWait(phEventWaitList=[event(s), e])
    (finding,) = s.findings()
    assert finding.message == "event#1 is used as phEventWaitList[1] after its last release"
    life = [site.function for site in finding.related]
    assert life == ["urEnqueueEventsWait", "urEventRetain", "urEventRelease", "urEventRelease"]
    calls = [site.call for site in (*finding.related, finding.site)]
    assert calls == sorted(set(calls))


def test_handle_inside_a_struct(s):
    buffer = s.buffer()
    s.urMemRelease(hMem=buffer)
    argument = {"type": "MEM_OBJ", "value.memObjTuple": {"hMem": buffer}}
    s.urEnqueueKernelLaunchWithArgsExp(hQueue=s.queue, pArgs=[{"type": "LOCAL"}, argument])
    assert s.messages() == [
        "mem#1 is used as pArgs[1].value.memObjTuple.hMem after its last release"
    ]


def test_buffer_released_between_set_argument_and_launch(older):
    kernel, buffer = older.urKernelCreate(), older.buffer()
    older.urKernelSetArgMemObj(hKernel=kernel, argIndex=2, hArgValue=buffer)
    older.urMemRelease(hMem=buffer)
    older.urEnqueueKernelLaunch(hQueue=older.queue, hKernel=kernel)
    assert older.messages() == ["mem#1 is used as argument 2 after its last release"]


def test_reused_address_is_a_new_object(s):
    e = event(s)
    s.urEventRelease(hEvent=e)
    event(s, phEvent=e)
    s.urEventRelease(hEvent=e)
    s.urEventRetain(hEvent=e)
    assert s.messages() == ["event#2 is retained after its last release"]


def test_live_event_handed_out_again_gains_a_reference(s):
    e = event(s)
    event(s, phEvent=e)
    s.urEventRelease(hEvent=e)
    s.urEventRelease(hEvent=e)
    assert s.exit() == []


def test_reusable_event_gains_no_reference_when_signalled(s):
    e = s.urEventCreateExp(hContext=s.context)
    s.urEnqueueEventsWaitWithBarrierExt(hQueue=s.queue, phEvent=e)
    s.urEventRelease(hEvent=e)
    assert s.exit() == []


def test_failed_release_and_retain_change_nothing(s):
    e = event(s)
    s.urEventRetain(hEvent=e, result="ERROR_OUT_OF_RESOURCES")
    s.urEventRelease(hEvent=e, result="ERROR_OUT_OF_RESOURCES")
    s.urAdapterRelease(hAdapter=s.adapter, result="ERROR_UNKNOWN")
    s.urEventRelease(hEvent=e)
    assert s.exit() == []


def test_release_on_one_thread_may_overlap_reuse_on_another(s):
    e = event(s)
    leave = s.enter("urEventRelease", hEvent=e)
    event(s, phEvent=e, thread=2)
    leave()
    s.urEventRelease(hEvent=e, thread=2)
    assert s.exit() == []


def test_borrowed_handle_lives_as_long_as_its_lender(s):
    context = s.new_context()
    queue = s.new_queue(context)
    s.urContextRelease(hContext=context)
    s.urQueueGetInfo(hQueue=queue, propName="CONTEXT", pPropValue=answer(context))
    s.urContextGetInfo(hContext=context)
    assert s.rules() == []
    s.urQueueRelease(hQueue=queue)
    s.urContextGetInfo(hContext=context)
    assert s.rules() == ["use-after-release"]


def test_query_may_reveal_an_object_that_was_never_created(s):
    e, hidden = event(s), s.fresh()
    s.urEventGetInfo(hEvent=e, propName="COMMAND_QUEUE", pPropValue=answer(hidden))
    s.urQueueFlush(hQueue=hidden)
    s.urEventRelease(hEvent=e)
    assert s.exit() == []


def test_callback_may_use_its_event_after_the_last_release(s):
    e = event(s)
    s.urEventSetCallback(hEvent=e)
    s.urEventRelease(hEvent=e)
    s.urEventGetInfo(hEvent=e, thread=2)
    assert s.exit() == []


def test_deleter_may_use_the_context_that_is_being_released(s):
    context = s.new_context()
    memory = s.usm(hContext=context)
    leave = s.enter("urContextRelease", hContext=context)
    s.free(memory, hContext=context)
    leave()
    assert s.exit() == []


@pytest.mark.parametrize("releases", [0, 1, 3])
def test_root_devices_are_not_counted(s, releases):
    for _ in range(releases):
        s.urDeviceRelease(hDevice=s.device)
    s.urDeviceGetInfo(hDevice=s.device)
    assert s.exit() == []


def test_leftovers_in_an_oversized_array_are_not_owned(s):
    s.urAdapterGet(pNumAdapters=1)
    s.urAdapterGet(NumEntries=3, phAdapters=[s.adapter, s.fresh(), 0])
    s.urAdapterRelease(hAdapter=s.adapter)
    assert s.exit() == []


def test_handle_that_is_its_native_object_shares_its_count(s):
    e = event(s)
    s.urEventGetNativeHandle(hEvent=e, phNativeEvent=e)
    s.urEventRelease(hEvent=e)
    s.urEventRelease(hEvent=e)
    assert s.exit() == []


def test_wrong_type_and_unknown(s):
    s.urQueueFlush(hQueue=s.buffer())
    s.urQueueFlush(hQueue=0x10)
    assert s.messages() == [
        "mem#1 is passed as hQueue, which takes queue handles",
        "hQueue is 0x10, which is no live queue of this runtime",
    ]


def test_forked_child_may_use_what_it_inherited(api_of):
    s = Scenario(*lenient_rules(), api=api_of(NEWEST), forked=True)
    s.urQueueFlush(hQueue=s.fresh())
    s.free(s.fresh())
    s.usm()
    assert s.exit() == []


def test_only_the_released_adapters_objects_are_gone(s):
    (other,) = s.urAdapterGet(NumEntries=1, phAdapters=[s.fresh()])
    (platform,) = s.urPlatformGet(hAdapter=other, phPlatforms=[s.fresh()])
    s.urAdapterRelease(hAdapter=other)
    s.urQueueFlush(hQueue=s.queue)
    s.urPlatformGetInfo(hPlatform=platform)
    assert s.messages() == ["platform#2 is passed as hPlatform after its adapter is gone"]


@pytest.mark.parametrize("leftover", [0, 0xDEAD])
def test_output_of_a_failed_call(s, leftover):
    s.urQueueCreate(hContext=s.context, phQueue=leftover, result="ERROR_INVALID_DEVICE")
    s.urQueueFinish(hQueue=leftover)
    assert s.messages() == [
        "hQueue comes from a call to urQueueCreate that failed with ERROR_INVALID_DEVICE"
    ]


def test_failed_allocation_that_is_retried_is_forgotten(s):
    s.usm(ppMem=0, result="ERROR_OUT_OF_RESOURCES")
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=0, size=4)
    s.usm()
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=0, size=4)
    assert s.rules() == ["failed-output-used"]


@pytest.mark.parametrize("is_released", [False, True])
def test_failed_link_may_return_a_program_for_its_log(s, is_released):
    program = s.urProgramLink(hContext=s.context, result="ERROR_PROGRAM_LINK_FAILURE")
    s.urProgramGetBuildInfo(hProgram=program, hDevice=s.device)
    if is_released:
        s.urProgramRelease(hProgram=program)
    assert s.exit() == []


def test_contexts_mix_only_in_a_host_wait(s):
    foreign = event(s, s.new_queue(s.new_context()))
    s.urEventWait(phEventWaitList=[event(s), foreign])
    assert s.rules() == []
    event(s, phEventWaitList=[foreign])
    assert s.messages() == [
        "event#1 (phEventWaitList[0]) belongs to context#2, but queue#1 to context#1"
    ]


def test_an_event_that_outlives_its_context_shows_where_that_was_released(s):
    gone = s.new_context()
    foreign = event(s, s.new_queue(gone))
    s.urContextRelease(hContext=gone)
    event(s, phEventWaitList=[foreign])
    (finding,) = s.findings()
    assert finding.related[-1].label == "context#2 was released here"


def test_imported_context_may_be_any_other(s):
    imported = s.urContextCreateWithNativeHandle(hNativeContext=7, hAdapter=s.adapter)
    event(s, phEventWaitList=[event(s, s.new_queue(imported))])
    assert s.rules() == []


def test_repeats_are_counted(s):
    for _ in range(1000):
        s.urQueueFlush(hQueue=0x10)
    assert [finding.count for finding in s.findings()] == [1000]


def test_many_events_do_not_crowd_out_a_released_queue(s):
    queue = s.new_queue()
    s.urQueueRelease(hQueue=queue)
    for _ in range(5000):
        s.urEventRelease(hEvent=s.urEnqueueEventsWait(hQueue=s.queue, phEvent=s.fresh()))
    s.urQueueFinish(hQueue=queue)
    assert s.rules() == ["use-after-release"]
