"""The PTX reader, on instructions that are written by hand."""

import random
import re
import struct

import pytest
from runtimes import PROGRAMS

from urtrace.kernels.bytes.boxes import LaunchInputs
from urtrace.kernels.bytes.search import footprints_of
from urtrace.kernels.ir import SourceLine
from urtrace.kernels.kernel import read_kernel
from urtrace.kernels.ptx.module import PtxModule

FRAME = (PROGRAMS / "binaries" / "kernel.ptx").read_text()
VALUES = (1, struct.pack("<q", 100)), (2, struct.pack("<iiq", 5, -3, 0))
LAUNCH = LaunchInputs(VALUES, (4,), (4,), (), 32)
AT = "cvt.s64.s32 %rd9, %r9; add.s64 %rd10, %rd4, %rd9; st.global.u8 [%rd10], %rs1;"
CALL = """{ .param .b64 a; st.param.b64 [a], %rd2; .param .b64 r;
call.uni (r), twice, (a); ld.param.b32 %r9, [r]; }"""
LOOP = """mov.u32 %r9, 0; AGAIN: cvt.s64.s32 %rd9, %r9; add.s64 %rd10, %rd4, %rd9;
st.global.u8 [%rd10], %rs1; add.s32 %r9, %r9, 1; setp.lt.s32 %p1, %r9, %r1; @%p1 bra AGAIN;"""
TABLE = """T: .branchtargets A, B; and.b32 %r4, %r1, 1; brx.idx %r4, T;
A: mov.u32 %r9, 10; bra.uni END; B: mov.u32 %r9, 20; END:"""
# Each sets %r9 from a count of 5 in %r1, and a step of -3 in %r2.
NUMBERS = {
    "mad.lo.s32 %r9, %r1, %r2, 1;": -14,
    "div.s32 %r9, %r1, %r2;": -1,
    "div.u32 %r9, %r1, %r2;": 0,
    "rem.s32 %r9, %r1, %r2;": 2,
    "min.u32 %r9, %r1, %r2;": 5,
    "min.relu.s32 %r9, %r1, %r2;": 0,
    "min.s32.relu %r9, %r1, 9;": 5,
    "max.relu.s32 %r9, %r2, -7;": 0,
    "add.cc.s32 %r9, %r1, %r2;": 2,
    "abs.s32 %r9, %r2;": 3,
    "shr.s32 %r9, %r2, 1;": -2,
    "shr.u32 %r9, %r2, 28;": 15,
    "bfe.u32 %r9, %r2, 1, 3;": 6,
    "bfe.s32 %r9, %r2, 1, 3;": -2,
    "mul.hi.u32 %r9, %r1, 0x80000000U;": 2,
    "mul.hi.s32 %r9, %r2, 0x40000000;": -1,
    "mul.hi.u64 %rd5, %rd2, 0xAAAAAAAAAAAAAAAB; cvt.u32.u64 %r9, %rd5;": 66,
    "mul.wide.u32 %rd5, %r2, 2; mov.b64 {%r4, %r9}, %rd5;": 1,
    "mov.b64 %rd5, {%r2, %r1}; shr.u64 %rd6, %rd5, 32; cvt.u32.u64 %r9, %rd6;": 5,
    "ld.param.u8 %r9, [k_param_2+4];": 253,
    "ld.param.s8 %r9, [k_param_2+4];": -3,
    "cvt.u32.u16 %r9, %r2;": 65533,
    "setp.lo.u32 %p1, %r1, %r2; selp.b32 %r9, 1, 2, %p1;": 1,
    "setp.gt.s32 %p1|%p2, %r1, %r2; setp.ne.and.s32 %p3, %r1, 0, %p2; selp.b32 %r9, 1, 2, %p3;": 2,
    "setp.eq.s32 %p1, %r1, 5; mov.u32 %r9, 1; @!%p1 mov.u32 %r9, 2;": 1,
    "shfl.sync.idx.b32 %r9, %r1, 0, 31, -1;": 5,
    CALL: 200,
    TABLE: 20,
}


def read(body):
    return read_kernel({PtxModule(FRAME.replace("/* BODY */", body).encode()): {}}, b"k")


def touched(kernel, slot=(0, 0)):
    found = footprints_of(LAUNCH, kernel.accesses[slot])
    return [(each.region.start, each.region.row_size) for each in found if each.is_certain]


@pytest.mark.parametrize("body", NUMBERS)
def test_numbers(body):
    assert touched(read(body + AT)) == [(NUMBERS[body], 1)]


@pytest.mark.parametrize(
    "body",
    [
        "add.sat.s32 %r9, %r1, %r2;",
        "min.novel.s32 %r9, %r1, %r2;",
        "mov.novel.u32 %r9, %r1;",
        "cvt.novel.u32.u16 %r9, %r1;",
        "setp.lt.novel.s32 %p1, %r1, %r2; selp.b32 %r9, 1, 2, %p1;",
        "ld.param.novel.u32 %r9, [k_param_2];",
    ],
)
def test_a_number_with_an_unknown_modifier_is_not_followed(body):
    assert touched(read(body + AT)) == []


def test_an_access_with_an_unknown_modifier_leaves_the_kernel_partly_read():
    kernel = read("st.global.novel.u32 [%rd4], %r1;")
    assert kernel.is_partly_read
    assert touched(kernel) == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (LOOP, [(0, 5)]),
        ("mov.u32 %r9, %r3;" + AT, [(0, 4)]),
        ("ld.global.nc.v4.f32 {%r4, _, %r5, %r6}, [%rd4+-16];", [(-16, 16)]),
        ("red.release.sys.add.u64 [%rd4+8], 1;", [(8, 8)]),
        ("cp.async.ca.shared.global [%r4], [%rd4], 16;", [(0, 16)]),
        ("add.s64 %rd5, %rd2, %rd1; st.u8 [%rd5], 0;", [(100, 1)]),
        ("trap; st.u8 [%rd4], 0; NEVER: st.u8 [%rd4+1], 0;", None),
    ],
)
def test_accesses(body, expected):
    kernel = read(body)
    assert (touched(kernel) if kernel.accesses else None) == expected


def test_only_what_becomes_an_address_is_a_pointer():
    kernel = read("shl.b64 %rd5, %rd2, 2; add.s64 %rd6, %rd5, %rd3; st.u32 [%rd6], 0;")
    assert [each.pointers for each in kernel.parameters] == [(0,), (), (8,)]
    assert touched(kernel, (2, 8)) == [(400, 4)]


@pytest.mark.parametrize("base", ["mov.b64 %rd5, %rd3;", "ld.global.u64 %rd5, [%rd4];"])
def test_an_offset_is_not_taken_for_the_pointer(base):
    kernel = read(f"{base} add.s64 %rd6, %rd5, %rd2; st.u8 [%rd6], 0;")
    assert kernel.has_stray_pointers
    assert kernel.parameters[1].pointers == ()


def test_two_arguments_side_by_side_are_not_one():
    spill = ".local .b8 stack[8]; st.local.u32 [stack], %r2; st.local.u32 [stack+4], %r1;"
    upper = "ld.local.u64 %rd5, [stack]; mov.b64 {%r4, %r9}, %rd5;"
    assert touched(read(spill + upper + AT)) == [(5, 1)]


@pytest.mark.parametrize(
    "body",
    ["{ .param .b64 a; st.param.b64 [a], %rd3; call unread, (a); }", "multimem.st.u32 [%rd4], 0;"],
)
def test_what_is_not_read_may_write_anything(body):
    assert read(body).is_partly_read


def test_lines_and_where_they_were_inlined():
    kernel = read(".loc 1 7 3, function_name $L, inlined_at 1 20 5\nst.u8 [%rd4], 0;")
    (access,) = kernel.accesses[0, 0]
    assert access.lines == (SourceLine("", "/src/k.cu", 7), SourceLine("", "/src/k.cu", 20))


@pytest.mark.parametrize(
    "body", ["mov.b32 %r9, %envreg3;" + AT, "A: A:", "bra NOWHERE;", "{", " " * (8 << 20)], ids=len
)
def test_code_that_cannot_be_trusted_is_not_read(body):
    assert read(body) is None


@pytest.mark.parametrize("seed", range(4))
def test_damaged_text_never_raises(seed):
    chance = random.Random(seed)
    words = re.findall(r"\w+|\W", FRAME.replace("/* BODY */", " ".join([*NUMBERS, LOOP])))
    read_at_all = 0
    for _ in range(100):
        damaged = list(words)
        for _ in range(chance.randint(1, 4)):
            damaged[chance.randrange(len(words))] = chance.choice(
                [chance.choice(words), "", "9" * 30]
            )
        kernel = read_kernel({PtxModule("".join(damaged).encode()): {}}, b"k")
        for accesses in ((kernel and kernel.accesses) or {}).values():
            read_at_all += bool(footprints_of(LAUNCH, accesses))
    assert read_at_all > 20
