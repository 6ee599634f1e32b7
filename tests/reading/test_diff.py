import itertools
import random
import struct

import pytest
from recording import COMPLETE, RUNNING, pipeline

from urtrace.views.diff_alignment import equal_positions

HOST, OTHER_HOST = 0x7000_0000, 0x7100_0000


@pytest.fixture
def diff(read, record, tmp_path):
    """Diffs two runs of one program, whose second argument says which run it is."""

    def compare(program):
        for name in "ab":
            r = record(pid=ord(name))
            if name == "b":
                r.taking(777)._addresses = itertools.count(1 << 44, 1 << 25)
            program(r, name == "b")
            r.save(tmp_path / name)
        there, back = read("diff", "a", "b"), read("diff", "b", "a")
        assert (there.returncode, there.stderr) == (back.returncode, "")
        return there

    return compare


@pytest.mark.parametrize("columns", [80, 160])
def test_good_against_bad(read, snapshot, columns):
    run = read("diff", "good", "bad", COLUMNS=columns)
    assert (run.returncode, run.stdout) == (1, snapshot)
    assert max(map(len, run.stdout.splitlines())) <= columns


def addresses_and_timing(r, is_second):
    pipeline(r, device_times=is_second)


def polling(r, is_second):
    event = r.copy(r.usm(), HOST)
    for _ in range(7 * is_second):
        r.urQueueFlush(hQueue=r.queue)
        r.poll(event, RUNNING)
        r.urQueueGetInfo(hQueue=r.queue, propName="EMPTY", propSize=1, pPropValue=b"\0")
    r.poll(event, COMPLETE)


def dependency_that_a_poll_made_needless(r, is_second):
    queue, data = r.new_queue(out_of_order=True), r.usm()
    first = r.copy(data, HOST, queue=queue)
    r.poll(first, COMPLETE if is_second else RUNNING)
    r.wait(r.copy(OTHER_HOST, data, [] if is_second else [first], queue))


def wait_for_what_is_known_complete(r, is_second):
    first, second = r.copy(r.usm(), HOST), r.copy(r.usm(), HOST)
    r.wait(second, *[first] * is_second)
    r.usm()


def wait_after_a_lucky_poll(r, is_second):
    event = r.copy(r.usm(), HOST)
    r.poll(event, COMPLETE if is_second else RUNNING)
    for _ in range(is_second):
        r.wait(event)
    r.usm()


def interleaving(r, is_second):
    """Two threads do the same, each with its own queue, and swap their numbers too."""
    queues = [r.new_queue(), r.new_queue()]
    order = [1, 1, 0, 0] if is_second else [0, 1, 0, 1]
    for worker in order:
        thread = 2 + (worker ^ is_second)
        r.copy(r.usm(thread=thread), HOST, queue=queues[worker], thread=thread)
    for queue in queues:
        r.urQueueFinish(hQueue=queue)


def pool_of_threads(r, is_second):
    chance, blocks = random.Random(is_second), [r.usm() for _ in range(30)]
    for size, block in chance.sample(list(enumerate(blocks, 1)), len(blocks)):
        thread = chance.randrange(2, 6)
        r.wait(r.copy(block, HOST, size=size % 7 + 1, thread=thread), thread=thread)


def release_on_another_thread(r, is_second):
    event = r.copy(r.usm(), HOST)
    r.release(event, thread=1 + is_second)


def pointers_and_padding_in_arguments(r, is_second):
    kernel, data = r.kernel(b"k"), r.usm()
    r.launch(kernel, data, value=struct.pack("<Q", data))
    r.launch(kernel, data, value=struct.pack("<QII", data, 1, is_second))


def free_memory(r, is_second):
    answer = struct.pack("<Q", 1000 + is_second)
    r.urDeviceGetInfo(hDevice=r.device, propName="GLOBAL_MEM_FREE", pPropValue=answer)


@pytest.mark.parametrize(
    "program",
    [
        addresses_and_timing,
        polling,
        dependency_that_a_poll_made_needless,
        wait_for_what_is_known_complete,
        wait_after_a_lucky_poll,
        interleaving,
        pool_of_threads,
        release_on_another_thread,
        pointers_and_padding_in_arguments,
        free_memory,
    ],
)
def test_timing_and_addresses_are_no_difference(diff, program):
    run = diff(program)
    assert (run.stdout, run.returncode) == ("no differences\n", 0)


def size(r, is_second):
    for n in range(50):
        r.copy(r.usm(), HOST, size=8 if n == 30 and is_second else 4)


def extra_allocation(r, is_second):
    """Every later number is one higher."""
    if is_second:
        r.free(r.usm(size=1))
    for _ in range(50):
        r.copy(r.usm(), HOST)


def extra_step_in_a_loop(r, is_second):
    for n in range(60):
        for size in (1, 2, 3)[: 3 if is_second and n == 20 else 2]:
            r.copy(r.usm(), HOST, size=size)


def other_memory(r, is_second):
    blocks = r.usm(), r.usm()
    for n in (0, 1, is_second):
        r.copy(blocks[n], HOST)


def dependency(r, is_second):
    queue = r.new_queue(out_of_order=True)
    first = r.copy(r.usm(), HOST, queue=queue)
    r.copy(r.usm(), HOST, [first] * is_second, queue)
    r.wait(first)


def late_wait(r, is_second):
    event = r.copy(r.usm(), HOST)
    for step in (r.usm, lambda: r.wait(event))[:: 1 if is_second else -1]:
        step()


def order(r, is_second):
    for size in (1, 2)[:: -1 if is_second else 1]:
        r.usm(size=size)


def result(r, is_second):
    r.urQueueFinish(hQueue=r.queue, result="ERROR_DEVICE_LOST" if is_second else "SUCCESS")


def scalar(r, is_second):
    r.launch(r.kernel(b"k"), r.usm(), value=struct.pack("<q", 5 + is_second))


def device(r, is_second):
    name = b"GPU\0" if is_second else b"CPU\0"
    r.urDeviceGetInfo(hDevice=r.device, propName="NAME", pPropValue=name)


def retain(r, is_second):
    for _ in range(is_second):
        r.urDeviceRetain(hDevice=r.device)


def one_of_two_threads(r, is_second):
    for thread in (2, 3):
        r.copy(r.usm(thread=thread), HOST, size=1 + (is_second and thread == 3), thread=thread)


@pytest.mark.parametrize(
    ("program", "words", "count"),
    [
        (size, "size=8", "1 difference"),
        (extra_allocation, "size=1)", "2 differences"),
        (extra_step_in_a_loop, "size=3", "2 differences"),
        (other_memory, "it names usm#2, which is not usm#1 of A", "1 difference"),
        (dependency, "only B waits for event#1", "1 difference"),
        (late_wait, "t1 urEventWait", "1 difference"),
        (order, "urUSMDeviceAlloc", "2 differences"),
        (result, "ERROR_DEVICE_LOST", "1 difference"),
        (scalar, "<06000000 00000000>", "1 difference"),
        (device, '"GPU"', "1 difference"),
        (retain, "urDeviceRetain(device): 0 in A, 1 in B", "1 difference"),
        (one_of_two_threads, "size=2", "1 difference"),
    ],
)
def test_a_real_change_is_a_difference(diff, program, words, count):
    run = diff(program)
    assert (run.returncode, run.stdout.splitlines()[-1]) == (1, count)
    assert words in run.stdout


def test_processes_are_paired_by_rank(read, record, tmp_path):
    for name, ranks in (("a", (0, 1)), ("b", (1, 0)), ("c", (0, 1, 2))):
        for pid, rank in enumerate(ranks, 1):
            pipeline(record(pid=pid, rank=rank), forgets=rank == 1).save(tmp_path / name)
    assert read("diff", "a", "b").stdout == "no differences\n"
    assert "only B has process 3 (app, rank 2)\n\n1 difference" in read("diff", "a", "c").stdout


@pytest.mark.parametrize("seed", range(20))
def test_alignment_loses_little_more_than_was_edited(seed):
    chance = random.Random(seed)
    a = [chance.randrange(40) for _ in range(3000)]
    b, removed = list(a), 0
    for _ in range(5):
        at, length = chance.randrange(len(b)), chance.choice([0, 1, 3, 400])
        removed += length
        b[at : at + length] = [-1] * chance.choice([0, 1, 400])
    pairs = list(equal_positions(a, b))
    assert all(a[i] == b[j] for i, j in pairs)
    assert all(i < x and j < y for (i, j), (x, y) in itertools.pairwise(pairs))
    assert len(pairs) >= len(a) - removed - 16
