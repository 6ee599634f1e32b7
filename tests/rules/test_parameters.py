"""Each function here is run twice: with its bug, and without it."""

import struct

import pytest
from assembler import kernel, loaded
from runtimes import RELEASES

from urtrace.effects.conditions import checks_of
from urtrace.trace import records

CASES = []
READ_WRITE, READ_ONLY = 2, 4
FILL = {"patternSize": 1, "pPattern": b"x"}


def case(rule, words):
    return lambda program: CASES.append(pytest.param(program, rule, words, id=program.__name__))


def new_kernel(s, parameters="global a; int n"):
    return loaded(s, kernel("Store a n", parameters, "TypePointer local 4 int"))


def launch(s, kernel, pointer, *more, **given):
    arguments = [{"type": "POINTER", "value.pointer": pointer}]
    arguments += [{"type": "VALUE", "index": 1, "size": 4, "value.value": bytes(4)}, *more]
    given = {"hQueue": s.queue, "pGlobalWorkSize": [64], "pArgs": arguments} | given
    s.urEnqueueKernelLaunchWithArgsExp(hKernel=kernel, **given)


def tell(s, query, *numbers, size="Q"):
    answer = struct.pack(f"<{len(numbers)}{size}", *numbers)
    s.urDeviceGetInfo(hDevice=s.device, propName=query, pPropValue=answer)


def new_commands(s):
    return s.urCommandBufferCreateExp(hContext=s.context, hDevice=s.device, pCommandBufferDesc={})


def reserve(s, flags=READ_WRITE):
    start = s.urVirtualMemReserve(hContext=s.context, size=4096)
    physical = s.urPhysicalMemCreate(hContext=s.context, hDevice=s.device, size=4096)
    given = {"hContext": s.context, "hPhysicalMem": physical, "size": 2048, "flags": flags}
    s.urVirtualMemMap(pStart=start, **given)
    return start, given


def level_zero(s):
    backend = struct.pack("<I", 1)
    s.urPlatformGetInfo(hPlatform=s.platform, propName="BACKEND", pPropValue=backend)
    s.urQueueGetNativeHandle(hQueue=s.queue, phNativeQueue=5)


def wrap(s, is_owned):
    return s.urQueueCreateWithNativeHandle(
        hNativeQueue=5, hContext=s.context, pProperties={"isNativeHandleOwned": is_owned}
    )


@case("invalid-argument", "pUSMDesc->align is 48")
def member(s, bug):
    s.usm(pUSMDesc={"align": 48 if bug else 64})


@case("invalid-argument", "pArgs[2].type is 9")
def later_element(s, bug):
    launch(
        s,
        s.urKernelCreate(
            hProgram=s.urProgramCreateWithIL(hContext=s.context, pIL=1, length=1), pKernelName=b"k"
        ),
        0,
        {"type": 9 * bug},
    )


@case("invalid-argument", "phEventWaitList is not null and numEventsInWaitList is 0")
def after_many_good_calls(s, bug):
    for events in (None, None, [] if bug else None):
        s.urEnqueueEventsWait(hQueue=s.queue, phEventWaitList=events)


@case("overlapping-copy", "overlap, from byte 8 of mem#1")
def rectangles(s, bug):
    buffer, pitches = s.buffer(), {"srcRowPitch": 64, "dstRowPitch": 64}
    boxes = {"dstOrigin": (8, 0, 0), "region": (8 + bug, 4, 1), **pitches}
    s.urEnqueueMemBufferCopyRect(hQueue=s.queue, hBufferSrc=buffer, hBufferDst=buffer, **boxes)


@case("invalid-fill", "offset, 6, is not a multiple of its 4-byte pattern")
def recorded_fill(s, bug):
    s.urCommandBufferAppendMemBufferFillExp(
        hCommandBuffer=new_commands(s),
        hBuffer=s.buffer(),
        pPattern=b"four",
        offset=6 if bug else 8,
        size=8,
    )


@case("write-to-read-only", "a fill writes into a read-only mapping of mem#1")
def fill_of_a_mapping(s, bug):
    view = s.urEnqueueMemBufferMap(
        hQueue=s.queue, hBuffer=s.buffer(), size=64, mapFlags=1 if bug else 2
    )
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=view, size=8, **FILL)


@case("invalid-work-size", "8x8 is not the 8x4x1 that the kernel was compiled for")
def required_group(s, bug):
    made, answer = new_kernel(s), struct.pack("<3Q", 8, 4, 1)
    s.urKernelGetGroupInfo(
        hKernel=made, hDevice=s.device, propName="COMPILE_WORK_GROUP_SIZE", pPropValue=answer
    )
    launch(s, made, s.usm(), pGlobalWorkSize=[8, 8], pLocalWorkSize=[8, 8 if bug else 4])


@case("invalid-work-size", "limit of 4 in dimension 1")
def one_dimension(s, bug):
    tell(s, "MAX_WORK_ITEM_SIZES", 64, 4, 4)
    launch(s, new_kernel(s), s.usm(), pGlobalWorkSize=[8, 8], pLocalWorkSize=[8, 8 if bug else 4])


@case("virtual-memory-order", "usm#1+2048, which is not mapped")
def past_the_mapping(s, bug):
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=reserve(s)[0], size=2048 + bug, **FILL)


@case("virtual-memory-order", "usm#1+1024, which is read-only")
def protected(s, bug):
    start, _ = reserve(s)
    s.urVirtualMemSetAccess(hContext=s.context, pStart=start + 1024, size=512, flags=READ_ONLY)
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=start, size=1024 + bug, **FILL)


@case("virtual-memory-order", "usm#1+1024 is mapped already")
def mapped_twice(s, bug):
    start, given = reserve(s)
    s.urVirtualMemMap(pStart=start + (1024 if bug else 2048), **given)


@case("virtual-memory-order", "is freed while it is mapped")
def freed_while_mapped(s, bug):
    start, _ = reserve(s)
    s.urVirtualMemUnmap(hContext=s.context, pStart=start, size=1024 if bug else 2048)
    s.urVirtualMemFree(hContext=s.context, pStart=start, size=4096)


@case("command-buffer-order", "is appended to after it was finalized")
def late_append(s, bug):
    commands = new_commands(s)
    result = "SUCCESS" if bug else "ERROR_UNSUPPORTED_FEATURE"
    s.urCommandBufferFinalizeExp(hCommandBuffer=commands, result=result)
    s.urCommandBufferAppendUSMFillExp(hCommandBuffer=commands, pMemory=s.usm(), size=8, **FILL)


@case("command-buffer-order", "is launched before it is finalized")
def early_launch(s, bug):
    commands = new_commands(s)
    if not bug:
        s.urCommandBufferFinalizeExp(hCommandBuffer=commands)
    s.urEnqueueCommandBufferExp(hQueue=s.queue, hCommandBuffer=commands)


@case("kernel-argument-mismatch", "2 is a pointer, and the kernel takes local memory")
def storage_class(s, bug):
    third = {"type": "POINTER" if bug else "LOCAL", "index": 2, "size": 64}
    launch(s, new_kernel(s, "global a; int n; local tile"), s.usm(), third)


@case("kernel-argument-mismatch", "argument 2 is given to a kernel of 2 parameters")
def one_too_many(s, bug):
    launch(s, new_kernel(s), s.usm(), *[{"type": "LOCAL", "index": 2}] * bug)


@case("unreachable-memory", "points to plain host memory, and most GPUs cannot reach that")
def host_pointer(s, bug):
    tell(s, "USM_SYSTEM_SHARED_SUPPORT", not bug, size="I")
    launch(s, new_kernel(s), s.fresh())


@case("unreachable-memory", "usm#1, which is on device#2, and device#1 cannot reach that")
def memory_of_another_device(s, bug):
    pair = {"commandDevice": s.device, "peerDevice": s.new_device()}
    answer = struct.pack("<I", True)
    s.urUsmP2PPeerAccessGetInfoExp(**pair, propName="UR_PEER_ACCESS_SUPPORT", pPropValue=answer)
    if not bug:
        s.urUsmP2PEnablePeerAccessExp(**pair)
    launch(s, new_kernel(s), s.usm(hDevice=pair["peerDevice"]))


@case("unreachable-memory", "points to plain host memory, and most GPUs cannot reach that")
def registered_host_memory(s, bug):
    tell(s, "USM_SYSTEM_SHARED_SUPPORT", 0, size="I")
    host = s.fresh()
    s.urUSMHostAllocRegisterExp(hContext=s.context, pHostMem=host, size=4096)
    if bug:
        s.urUSMHostAllocUnregisterExp(hContext=s.context, pHostMem=host)
    launch(s, new_kernel(s), host + 64)


@case("invalid-sampler", "cubemapFilterMode is 7, which is not a mode")
def chained_mode(s, bug):
    cubemap = {"stype": "EXP_SAMPLER_CUBEMAP_PROPERTIES", "cubemapFilterMode": 7 if bug else 1}
    mip = {"stype": "EXP_SAMPLER_MIP_PROPERTIES", "mipFilterMode": "LINEAR", "pNext": cubemap}
    s.urSamplerCreate(hContext=s.context, pDesc={"pNext": mip})


@case("native-ownership", "queue#2 takes ownership of a native object that queue#1 owns")
def two_owners(s, bug):
    level_zero(s)
    wrap(s, is_owned=bug)


@case("native-ownership", "queue#2 wraps a native object that was destroyed with queue#1")
def wrapper_outlives_owner(s, bug):
    level_zero(s)
    wrapper = wrap(s, is_owned=False)
    if bug:
        s.urQueueRelease(hQueue=s.queue)
    s.urQueueFinish(hQueue=wrapper)


@case("failed-call", 'ADAPTER_SPECIFIC: CL_INVALID_PARTITION_COUNT_EXT (-1058), "no\\x1b"')
def adapters_own_words(s, bug):
    result = "ERROR_ADAPTER_SPECIFIC" if bug else "ERROR_UNSUPPORTED_FEATURE"
    leave = s.enter("urQueueFlush", hQueue=s.queue, result=result)
    stale = records.Explained(1, s.fresh(), -5, b"another adapter's")
    s.checker.feed([stale, records.Explained(1, s.adapter, -1058, b"no\x1b")])
    leave()


@pytest.mark.parametrize(("program", "rule", "words"), CASES)
def test_bug_is_named(whole, program, rule, words):
    program(whole, True)
    assert whole.rules() == [rule]
    assert words in whole.messages()[0]


@pytest.mark.parametrize(("program", "rule", "words"), CASES)
def test_correct_variant_is_silent(whole, program, rule, words):
    program(whole, False)
    assert whole.messages() == []


def test_opencl_counts_its_own_references(whole):
    backend = struct.pack("<I", 2)
    whole.urAdapterGetInfo(hAdapter=whole.adapter, propName="BACKEND", pPropValue=backend)
    whole.urQueueGetNativeHandle(hQueue=whole.queue, phNativeQueue=5)
    wrap(whole, is_owned=True)
    assert whole.messages() == []


def test_arguments_that_are_set_one_by_one(older):
    made = new_kernel(older)
    older.urKernelSetArgValue(hKernel=made, argIndex=1, pArgValue=bytes(8), result="ERROR_UNKNOWN")
    older.urKernelSetArgPointer(hKernel=made, pArgValue=older.usm())
    older.urEnqueueKernelLaunch(hQueue=older.queue, hKernel=made, pGlobalWorkSize=[4])
    assert older.messages() == [
        "argument 1 is a value of 8 bytes, and the kernel takes a value of 4 bytes",
        "argument 1 of the kernel's 2 was never set",
    ]


@pytest.mark.parametrize("release", RELEASES)
def test_every_expression_in_the_header_is_checked(api_of, header_of, release):
    for function in api_of(release).functions:
        listed = [text for _, text in header_of(release).conditions.listed(function.name)]
        expressions = [
            text for text in listed if text.count("`") == 2 and text[0] == text[-1] == "`"
        ]
        assert len(list(checks_of(api_of(release), function))) == len(expressions), function.name
