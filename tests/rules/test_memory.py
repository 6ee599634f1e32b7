import pytest

from urtrace.trace import records

HOST = 0x7000_0000
NEGATIVE = (1 << 64) - 16


def copy(s, to, source=HOST, size=16, **given):
    given = {"hQueue": s.queue, "blocking": 1, "pDst": to, "pSrc": source, "size": size} | given
    s.urEnqueueUSMMemcpy(**given)


def launch(s, pointer):
    arguments = [{"type": "POINTER", "index": 3, "value.pointer": pointer}]
    s.urEnqueueKernelLaunchWithArgsExp(hQueue=s.queue, hKernel=s.urKernelCreate(), pArgs=arguments)


def severities(s):
    return [(finding.rule, finding.severity) for finding in s.findings()]


@pytest.mark.parametrize(
    ("function", "pointer"),
    [
        ("urEnqueueUSMMemcpy", "pDst"),
        ("urEnqueueUSMMemcpy", "pSrc"),
        ("urEnqueueUSMFill", "pMem"),
        ("urEnqueueUSMPrefetch", "pMem"),
        ("urEnqueueUSMAdvise", "pMem"),
        ("urUSMContextMemcpyExp", "pDst"),
        ("urEnqueueMemBufferRead", "pDst"),
        ("urEnqueueMemBufferWrite", "pSrc"),
        ("urCommandBufferAppendUSMMemcpyExp", "pSrc"),
        ("urCommandBufferAppendUSMFillExp", "pMemory"),
        ("urCommandBufferAppendUSMPrefetchExp", "pMemory"),
        ("urCommandBufferAppendUSMAdviseExp", "pMemory"),
    ],
)
@pytest.mark.parametrize(
    ("size", "fits"), [(0, True), (3968, True), (3969, False), (NEGATIVE, False)]
)
def test_usm_range_from_an_interior_pointer(s, function, pointer, size, fits):
    s.enter(function, **{pointer: s.usm() + 128, "size": size})()
    assert s.rules() == ([] if fits else ["usm-out-of-bounds"])


def test_out_of_bounds_message(s):
    copy(s, s.usm() + 128, size=4096)
    assert s.messages() == [
        "a write of 4,096 bytes at usm#1+128 (pDst) ends 128 bytes past "
        "its 4,096 bytes of device memory"
    ]


@pytest.mark.parametrize(("width", "fits"), [(16, True), (17, False)])
def test_last_row_of_a_2d_form_needs_no_padding(s, width, fits):
    s.urEnqueueUSMFill2D(pMem=s.usm(), pitch=272, width=width, height=16)
    assert s.rules() == ([] if fits else ["usm-out-of-bounds"])


def test_range_that_starts_outside_an_allocation(s):
    memory = s.usm()
    copy(s, memory - 4)
    copy(s, memory + 4096)
    copy(s, memory - 16)
    assert severities(s) == [("usm-out-of-bounds", "error"), ("usm-out-of-bounds", "warning")]


def test_host_memory_may_begin_where_an_allocation_ends(s):
    memory = s.usm()
    copy(s, memory, memory + 4096)
    assert s.rules() == []


def test_pitched_allocation_has_all_its_rows(s):
    memory, _ = s.urUSMPitchedAllocExp(
        hContext=s.context, widthInBytes=10, height=4, pResultPitch=64
    )
    copy(s, memory, size=256)
    copy(s, memory, size=257)
    assert [finding.count for finding in s.findings()] == [1]


def test_allocation_from_a_pool_inside_another(s):
    pool = s.usm()
    part = s.urEnqueueUSMDeviceAllocExp(hQueue=s.queue, size=64, ppMem=pool)
    copy(s, part, size=65)
    s.urEnqueueUSMFreeExp(hQueue=s.queue, pMem=part)
    copy(s, pool, size=4096)
    s.free(pool)
    assert [finding.rule for finding in s.exit()] == ["usm-out-of-bounds"]


def test_adjacent_virtual_ranges_may_be_spanned(s):
    first = s.urVirtualMemReserve(hContext=s.context, size=4096)
    s.urVirtualMemReserve(hContext=s.context, size=4096, ppStart=first + 4096)
    physical = s.urPhysicalMemCreate(hContext=s.context, size=8192)
    s.urVirtualMemMap(hContext=s.context, pStart=first, size=8192, hPhysicalMem=physical)
    assert s.rules() == []
    s.urVirtualMemMap(hContext=s.context, pStart=first, size=8193, hPhysicalMem=physical)
    assert s.rules() == ["usm-out-of-bounds", "buffer-out-of-bounds"]


@pytest.mark.parametrize(
    ("function", "buffer", "offset"),
    [
        ("urEnqueueMemBufferRead", "hBuffer", "offset"),
        ("urEnqueueMemBufferWrite", "hBuffer", "offset"),
        ("urEnqueueMemBufferFill", "hBuffer", "offset"),
        ("urEnqueueMemBufferMap", "hBuffer", "offset"),
        ("urEnqueueMemBufferCopy", "hBufferSrc", "srcOffset"),
        ("urEnqueueMemBufferCopy", "hBufferDst", "dstOffset"),
        ("urCommandBufferAppendMemBufferReadExp", "hBuffer", "offset"),
        ("urCommandBufferAppendMemBufferWriteExp", "hBuffer", "offset"),
        ("urCommandBufferAppendMemBufferFillExp", "hBuffer", "offset"),
        ("urCommandBufferAppendMemBufferCopyExp", "hDstMem", "dstOffset"),
    ],
)
@pytest.mark.parametrize(("at", "fits"), [(4032, True), (4033, False), (NEGATIVE, False)])
def test_buffer_range(s, function, buffer, offset, at, fits):
    s.enter(function, **{buffer: s.buffer(), offset: at, "size": 64})()
    assert s.rules() == ([] if fits else ["buffer-out-of-bounds"])


@pytest.mark.parametrize(
    ("function", "buffer", "origin", "pitch"),
    [
        ("urEnqueueMemBufferReadRect", "hBuffer", "bufferOrigin", "buffer"),
        ("urEnqueueMemBufferWriteRect", "hBuffer", "bufferOrigin", "buffer"),
        ("urEnqueueMemBufferCopyRect", "hBufferDst", "dstOrigin", "dst"),
        ("urCommandBufferAppendMemBufferReadRectExp", "hBuffer", "bufferOffset", "buffer"),
        ("urCommandBufferAppendMemBufferCopyRectExp", "hSrcMem", "srcOrigin", "src"),
    ],
)
@pytest.mark.parametrize(("x", "fits"), [(48, True), (49, False)])
def test_buffer_box(s, function, buffer, origin, pitch, x, fits):
    pitches = {f"{pitch}RowPitch": 64, f"{pitch}SlicePitch": 1024}
    s.enter(function, **{buffer: s.buffer(), origin: (x, 14, 2), "region": (16, 2, 2)}, **pitches)()
    assert s.rules() == ([] if fits else ["buffer-out-of-bounds"])


def test_sub_buffer_has_bounds_of_its_own(s):
    part = s.urMemBufferPartition(hBuffer=s.buffer(), pRegion={"origin": 128, "size": 64})
    s.urEnqueueMemBufferFill(hBuffer=part, offset=NEGATIVE, size=32)
    assert s.messages() == [
        "a write of 32 bytes at offset -16 starts before the 64 bytes of mem#2 (hBuffer)"
    ]


def new_image(s, **shape):
    pixels = {"channelOrder": "RGBA", "channelType": "HALF_FLOAT"}
    return s.urMemImageCreate(hContext=s.context, pImageFormat=pixels, pImageDesc=shape)


@pytest.mark.parametrize(
    ("shape", "origin", "fits"),
    [
        ({"type": "IMAGE2D", "width": 8, "height": 4}, (7, 3, 0), True),
        ({"type": "IMAGE2D", "width": 8, "height": 4}, (7, 4, 0), False),
        ({"type": "IMAGE2D", "width": 8, "height": 4}, (0, 0, 1), False),
        ({"type": "IMAGE2D", "width": 8, "height": 4, "numMipLevel": 3}, (0, 0, 2), True),
        ({"type": "IMAGE1D_ARRAY", "width": 8, "arraySize": 3}, (0, 2, 0), True),
        ({"type": "IMAGE2D_ARRAY", "width": 8, "height": 4, "arraySize": 3}, (0, 0, 3), False),
    ],
)
def test_image_region(s, shape, origin, fits):
    s.urEnqueueMemImageRead(hImage=new_image(s, **shape), origin=origin, region=(1, 1, 1))
    assert s.rules() == ([] if fits else ["image-out-of-bounds"])


@pytest.mark.parametrize(("size", "fits"), [(256, True), (255, False)])
def test_usm_on_the_host_side_of_an_image(s, size, fits):
    image = new_image(s, type="IMAGE2D", width=8, height=4)
    s.urEnqueueMemImageWrite(hImage=image, region=(8, 4, 1), pSrc=s.usm(size))
    assert s.rules() == ([] if fits else ["usm-out-of-bounds"])


def test_use_after_free_is_as_certain_as_its_evidence(s):
    memory = s.usm()
    s.free(memory)
    copy(s, memory + 8)
    s.checker.feed([records.Evicted(memory)])
    copy(s, memory + 8)  # malloc may have taken the address
    s.checker.feed([records.Unmapped(memory + 8)])
    copy(s, memory + 8)
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=memory, size=4, result="ERROR_INVALID_VALUE")
    assert [severity for _, severity in severities(s)] == ["error", "warning", "warning"]
    assert s.messages()[0] == "pDst is usm#1+8, which has been freed"


def test_new_allocation_takes_over_a_freed_address(s):
    memory = s.usm()
    s.free(memory, quarantined=False)
    s.usm(8192, ppMem=memory)
    copy(s, memory, size=8192)
    s.free(memory)
    assert s.exit() == []


def test_kernel_pointer_counts_as_a_use_unless_it_ends_a_live_allocation(s):
    first = s.usm()
    second = s.usm(ppMem=first + 4096)
    s.free(second)
    launch(s, second)
    assert s.rules() == []
    launch(s, second + 4)
    assert s.messages() == ["kernel argument 3 is usm#2+4, which has been freed"]


def test_argument_stays_on_the_kernel_until_it_is_replaced(older):
    kernel, memory = older.urKernelCreate(), older.usm()
    older.urKernelSetArgPointer(hKernel=kernel, pArgValue=memory)
    older.free(memory, quarantined=False)
    older.urEnqueueKernelLaunch(hQueue=older.queue, hKernel=kernel)
    older.urKernelSetArgPointer(hKernel=kernel, pArgValue=0)
    older.urEnqueueKernelLaunch(hQueue=older.queue, hKernel=kernel)
    assert severities(older) == [("usm-use-after-free", "error")]


def test_bad_frees(s):
    memory = s.usm()
    s.free(0)
    s.free(memory + 8, result="ERROR_INVALID_VALUE")
    s.free(HOST, result="ERROR_INVALID_VALUE")
    s.free(memory, hContext=s.new_context(), result="ERROR_INVALID_VALUE")
    s.free(memory)
    s.free(memory)
    assert s.rules() == [*["usm-invalid-free"] * 2, "usm-wrong-context", "usm-double-free"]


def test_native_memory_may_be_freed_once_the_context_is_shared(s):
    s.urContextGetNativeHandle(hContext=s.context, phNativeContext=5)
    s.free(HOST)
    assert s.rules() == []
    s.free(HOST, result="ERROR_INVALID_VALUE")
    assert s.rules() == ["usm-invalid-free"]


def test_only_device_memory_is_certain_to_fail_in_another_context(s):
    other = s.new_queue(s.new_context())
    copy(s, s.urUSMHostAlloc(hContext=s.context, size=64), hQueue=other)
    copy(s, s.usm(), hQueue=other)
    assert [(finding.severity, finding.message) for finding in s.findings()] == [
        ("warning", "usm#1 belongs to context#1 and is used in context#2"),
        ("error", "usm#2 belongs to context#1 and is used in context#2"),
    ]


def test_memory_that_outlives_its_context_shows_where_that_was_released(s):
    gone = s.new_context()
    memory = s.urUSMDeviceAlloc(hContext=gone, size=64)
    s.urContextRelease(hContext=gone)
    s.free(memory)
    (finding,) = [finding for finding in s.findings() if finding.rule == "usm-wrong-context"]
    assert finding.related[-1].label == "context#2 was released here"
    assert finding.help == "Free usm#1 before context#2 is released."


def test_each_map_allows_one_unmap(s):
    buffer = s.buffer()
    for _ in range(2):
        s.urEnqueueMemBufferMap(hQueue=s.queue, hBuffer=buffer, size=64, ppRetMap=HOST)
    s.urEnqueueMemUnmap(hMem=buffer, pMappedPtr=HOST, result="ERROR_OUT_OF_RESOURCES")
    for _ in range(3):
        s.urEnqueueMemUnmap(hMem=buffer, pMappedPtr=HOST)
    assert [(finding.rule, finding.count) for finding in s.findings()] == [("invalid-unmap", 1)]
