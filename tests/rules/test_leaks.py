import pytest


def test_leaks_are_grouped_by_creation_site_with_counts_and_bytes(s):
    for size in (10, 20, 30):
        s.usm(size)
    s.usm(5)
    assert [(f.rule, f.count, f.bytes) for f in s.exit()] == [
        ("usm-leak", 3, 60),
        ("usm-leak", 1, 5),
    ]


def test_history_shows_the_surplus_retain(s):
    for _ in range(4):
        buffer = s.buffer(100)
        s.urMemRetain(hMem=buffer)
        s.urMemRelease(hMem=buffer)
    (leak,) = s.exit()
    assert (leak.message, leak.count, leak.bytes) == ("mem#1 still has 1 reference at exit", 4, 400)
    assert [(site.label, site.times) for site in leak.related] == [
        ("retained here", 4),
        ("released here", 4),
    ]


@pytest.mark.parametrize("exited", [False, None])
def test_no_leak_without_a_normal_exit(s, exited):
    s.usm()
    s.checker.end(exited)
    assert s.rules() == []


def test_the_call_that_died_is_reported_with_its_findings(s):
    s.enter("urQueueFinish", hQueue=0x10)
    s.checker.end(exited=False)
    assert s.rules() == ["unknown-handle", "died-in-call"]


def test_usm_may_have_been_freed_natively(s):
    s.usm()
    s.urQueueGetNativeHandle(hQueue=s.queue, phNativeQueue=5)
    assert [(f.rule, f.severity) for f in s.exit()] == [("usm-leak", "warning")]


def test_what_is_left_of_a_virtual_mapping_leaks(s):
    start = s.urVirtualMemReserve(hContext=s.context, size=300)
    s.urVirtualMemMap(hContext=s.context, pStart=start, size=300)
    s.urVirtualMemUnmap(hContext=s.context, pStart=start + 100, size=150)
    assert (s.exit()[0].rule, s.findings()[0].count, s.findings()[0].bytes) == (
        "mapping-leak",
        2,
        150,
    )


def test_command_handles_go_with_their_command_buffer(s):
    commands = s.urCommandBufferCreateExp(hContext=s.context)
    s.urCommandBufferAppendKernelLaunchExp(hCommandBuffer=commands, phCommand=s.fresh())
    s.urCommandBufferReleaseExp(hCommandBuffer=commands)
    assert s.exit() == []
