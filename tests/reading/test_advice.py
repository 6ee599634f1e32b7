"""What advice counts and what it ignores, in traces whose times the tests choose."""

import json

import pytest
from recording import COMPLETE

from urtrace.trace import records

HOST, MILLISECOND = 0x7000_0000, 1_000_000


@pytest.fixture
def r(record):
    return record().taking(MILLISECOND // 10)


@pytest.fixture
def advice(read, tmp_path):
    def of(recording, *flags):
        run = read("stats", recording.save(tmp_path / "t"), "--json", *flags)
        assert run.returncode == 0, run.stderr
        found = json.loads(run.stdout)["advice"]
        return [
            (e["rule"], e["stack"][0]["line"], e["count"], e["time_ns"] / MILLISECOND)
            for e in found
        ]

    return of


def upload(r, to, digest=1, size=8192):
    given = {"hQueue": r.queue, "pDst": to, "pSrc": HOST, "size": size, "blocking": 1}
    leave = r.enter("urEnqueueUSMMemcpy", **given)
    r.tape.feed([records.Digested(1, digest)])
    leave()


def fill(r, pointer, queue=None):
    r.urEnqueueUSMFill(hQueue=queue or r.queue, pMem=pointer, size=8, patternSize=1, pPattern=b"0")


def test_advice_is_ranked_by_time_and_silent_below_a_millisecond(r, advice):
    for line, each in ((5, 0.01), (6, 0.1), (7, 0.2)):
        r.at("f", line).taking(int(each * MILLISECOND))
        for _ in range(21):
            r.free(r.usm())
    assert advice(r) == [("allocation-in-loop", 7, 20, 8), ("allocation-in-loop", 6, 20, 4)]


def test_one_interrupted_call_is_not_enough(r, advice):
    for step in range(21):
        memory = r.taking(1000 if step != 9 else 50 * MILLISECOND).usm()
        r.taking(1000).free(memory)
    assert advice(r) == []


def test_a_filter_leaves_calls_out(r, advice):
    for name, line in (("first", 5), ("second", 6)):
        r.at("f", line).begin_test(name)
        for _ in range(21):
            r.free(r.usm())
    assert advice(r, "--test", "second") == [("allocation-in-loop", 6, 20, 4)]


@pytest.mark.parametrize("each_has_its_own", ["context", "device", "code"])
def test_a_binary_is_built_again_only_for_the_same_device(r, advice, each_has_its_own):
    for step in range(4):
        device = r.new_device() if each_has_its_own == "device" else r.device
        context, program = r.urContextCreate(phDevices=[device]), r.fresh()
        leave = r.enter("urProgramCreateWithBinary", hContext=context, phProgram=program)
        r.tape.feed([records.Code(program, b"PTX %d" % (step * (each_has_its_own == "code")))])
        leave()
        r.taking(MILLISECOND).urProgramBuild(hContext=context, hProgram=program)
    assert advice(r) == [("repeated-build", 1, 3, 6)] * (each_has_its_own == "context")


def test_a_context_in_a_loop_is_reported(r, advice):
    for _ in range(21):
        r.urContextRelease(hContext=r.new_context())
    assert advice(r) == [("queue-in-loop", 1, 20, 4)]


def test_a_queue_for_each_device_is_no_loop(r, advice):
    for device in [r.new_device() for _ in range(20)]:
        r.urQueueRelease(hQueue=r.urQueueCreate(hContext=r.context, hDevice=device))
    assert advice(r) == []


@pytest.mark.parametrize("is_behind_a_kernel", [False, True])
def test_a_wait_counts_as_copy_time_only_if_nothing_else_is_pending(r, advice, is_behind_a_kernel):
    memory, kernel = r.usm(), r.kernel("k")
    for _ in range(20):
        if is_behind_a_kernel:
            r.taking(1000).launch(kernel, memory)
        event = r.at("f", 5).taking(75_000).copy(HOST, memory, size=4)
        r.taking(MILLISECOND).wait(event)
    assert advice(r) == [("tiny-copies", 5, 20, 1.5 if is_behind_a_kernel else 21.5)]


def test_a_kernel_that_another_thread_sees_end_is_not_copy_time(r, advice):
    memory, kernel = r.usm(), r.kernel("k")
    for _ in range(20):
        launched = r.taking(1000).launch(kernel, memory)
        leave = r.enter("urEventWait", phEventWaitList=[r.copy(HOST, memory, size=4)])
        r.taking(MILLISECOND).wait(launched, thread=2)
        leave()
    assert advice(r) == []


def test_the_devices_time_counts_where_it_is_longer(r, advice):
    memory = r.usm(1 << 20)
    for _ in range(5):
        r.copy(memory, HOST, size=1 << 20)
        r.ran_on_device(0, 2 * MILLISECOND)
    assert advice(r) == [("pageable-copy", 1, 4, 8)]


BETWEEN_UPLOADS = {
    "nothing": lambda r, to: None,
    "a download": lambda r, to: r.copy(HOST + 9000, to, size=8192, blocking=1),
    "a fill beside it": lambda r, to: fill(r, to + 8192),
    "a fill inside it": lambda r, to: fill(r, to + 8184),
    "a kernel that cannot be read": lambda r, to: r.launch(r.kernel("k"), r.usm()),
    "other bytes": lambda r, to: upload(r, to, digest=2),
    "a part of it": lambda r, to: upload(r, to, size=8000),
    "MPI": lambda r, to: r.tape.feed([records.Module(b"/lib/libmpi.so.12", 0, 8, 9, 0, 0)]),
    "native code": lambda r, to: r.urQueueGetNativeHandle(hQueue=r.queue, phNativeQueue=0x9000),
}


@pytest.mark.parametrize("between", BETWEEN_UPLOADS)
def test_an_upload_is_redundant_only_where_that_is_certain(r, advice, between):
    memory = r.usm(1 << 14)
    for _ in range(21):
        upload(r.at("f", 5), memory)
        BETWEEN_UPLOADS[between](r.at("f", 6), memory)
        r.urQueueFinish(hQueue=r.queue)
    is_redundant = between in ("nothing", "a download", "a fill beside it")
    found = [each for each in advice(r) if each[0] == "redundant-upload"]
    assert found == [("redundant-upload", 5, 20, 2)] * is_redundant


def test_the_host_may_write_shared_memory(r, advice):
    shared = r.urUSMSharedAlloc(hContext=r.context, size=8192)
    for _ in range(21):
        upload(r, shared)
    assert advice(r) == []


@pytest.mark.parametrize(
    ("case", "is_needless"),
    [
        ("in order", True),
        ("out of order and apart", True),
        ("out of order", False),
        ("two queues", False),
        ("a free follows", False),
        ("long commands", False),
        ("batches", False),
    ],
)
def test_a_wait_is_needless_only_if_a_later_one_would_do(r, advice, case, is_needless):
    queues = [r.new_queue(out_of_order=case.startswith("out"))]
    queues += [r.new_queue()] * (case == "two queues")
    blocks = [r.usm() for _ in range(21)]
    for step in range(21):
        queue = queues[step % len(queues)]
        memory = blocks[step if case in ("out of order and apart", "a free follows") else 0]
        for _ in range(5 if case == "batches" else 1):
            fill(r.at("f", 5).taking(MILLISECOND // 10), memory, queue)
        took = 5 * MILLISECOND if case == "long commands" else MILLISECOND // 10
        r.at("f", 6).taking(took).urQueueFinish(hQueue=queue)
        if case == "a free follows":
            r.free(memory)
    assert advice(r) == [("needless-wait", 6, 20, 2)] * is_needless


@pytest.mark.parametrize("seen_by", ["a wait", "a wait but once", "a poll", "another thread"])
def test_a_wait_is_empty_only_if_its_thread_has_always_waited_before(r, advice, seen_by):
    memory = r.usm(8192)
    for step in range(20):
        event = r.at("f", 4).copy(HOST, memory, size=8192)
        if seen_by == "a poll":
            r.poll(event, COMPLETE)
        elif seen_by != "a wait but once" or step < 19:
            r.wait(event, thread=1 + (seen_by == "another thread"))
        r.at("f", 5).urQueueFinish(hQueue=r.queue)
    assert advice(r) == [("empty-wait", 5, 20, 2)] * (seen_by == "a wait")


def test_no_other_profile_gives_advice_whatever_the_levels(r, read, tmp_path):
    for _ in range(21):
        r.free(r.usm())
    trace = r.save(tmp_path / "t")
    (tmp_path / "urtrace.yaml").write_text("rules: {performance: error}")
    assert read("check", trace).returncode == 0
    assert read("check", trace, "--profile", "advice").returncode == 23
