"""Pieces that an allocator has announced."""

import pytest
from assembler import kernel, loaded

STORE = kernel("PtrAccessChain global p a i; Store p n", "global a; int n")


@pytest.fixture
def block(s):
    return s.usm(1024)


def cut(s, start, size):
    s.urtracePieceAlloc(start=start, size=size)
    return start


def fill(s, pointer, size, queue=None):
    s.urEnqueueUSMFill(hQueue=queue or s.queue, pMem=pointer, size=size, patternSize=1)


def test_a_freed_piece_is_dead_until_its_place_is_taken(s, block):
    piece = cut(s, block + 256, 256)
    s.urtracePieceFree(start=piece)
    fill(s, piece + 8, 8)
    assert s.messages() == ["pMem is piece#1+8, which has been freed"]
    cut(s, block, 512)
    fill(s, piece + 8, 8)
    assert len(s.messages()) == 1


def test_a_second_free(s, block):
    piece = cut(s, block, 64)
    for _ in range(2):
        s.urtracePieceFree(start=piece)
    assert s.messages() == ["piece#1 is freed a second time"]


def test_a_piece_may_be_freed_and_reused_in_order_while_it_is_in_use(s, block):
    for _ in range(2):
        fill(s, cut(s, block, 64), 64)
        s.urtracePieceFree(start=block)
    assert s.rules() == []


def test_early_reuse_names_both_lives(s, block):
    fill(s, cut(s, block, 64), 64)
    s.urtracePieceFree(start=block)
    fill(s, cut(s, block + 32, 64), 64, s.new_queue())
    (finding,) = s.findings()
    assert (
        finding.message == "a fill writes piece#2 while an unordered fill writes it (bytes 0..32)"
    )
    assert [each.label[:10] for each in finding.related[1:]] == [
        "piece#2, 6",
        "piece#1, 6",
        "freed here",
    ]


def test_pieces_go_with_their_block(s, block):
    cut(s, block, 64)
    s.free(block)
    fill(s, s.usm(1024, ppMem=block), 512)
    s.urQueueFinish(hQueue=s.queue)
    s.free(block)
    assert s.exit() == []


def test_a_piece_of_a_virtual_range_ends_where_it_says(s):
    start = s.urVirtualMemReserve(hContext=s.context, size=1 << 16)
    fill(s, cut(s, start, 64), 65)
    assert "usm-out-of-bounds" in s.rules()


@pytest.mark.parametrize("offset", [-4096, 1000])
def test_a_piece_outside_known_memory_is_counted(s, block, offset):
    cut(s, block + offset, 64)
    assert s.checker.state.unchecked == {"pieces_outside_memory": 1}


@pytest.mark.parametrize("items", [16, 17])
def test_a_kernel_must_keep_inside_its_piece(s, block, items):
    arguments = [
        {"type": "POINTER", "index": 0, "value.pointer": cut(s, block + 64, 64)},
        {"type": "VALUE", "index": 1, "size": 4, "value.value": bytes(4)},
    ]
    s.urEnqueueKernelLaunchWithArgsExp(
        hQueue=s.queue,
        hKernel=loaded(s, STORE),
        workDim=1,
        pGlobalWorkSize=[items],
        pArgs=arguments,
    )
    assert s.rules() == ["kernel-out-of-bounds"] * (items > 16)
