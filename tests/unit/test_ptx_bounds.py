"""PTX with inline checks: what it reports and skips, that it assembles, and what is refused."""

import random
import re
import struct
import subprocess

import pytest
from matrix import param
from ptx_machine import SHARED_START, Machine
from runtimes import PROGRAMS, RUNTIMES, require

from urtrace.kernels import gpu_protocol as gpu
from urtrace.kernels.binaries.containers import contents_of
from urtrace.kernels.gpu_protocol import AddressRow, GpuFault, MailboxHead, size_of
from urtrace.kernels.ir import SOURCE_FILE, SourceLine
from urtrace.kernels.probes import (
    MAX_LINES,
    SPACE_IS_AT_START,
    SPACE_IS_CERTAIN,
    KernelTrait,
    SpaceKind,
)
from urtrace.kernels.ptx.module import PtxModule
from urtrace.kernels.ptx.rewrite import instrument
from urtrace.kernels.ptx.rewrite.instrument import instrument_ptx
from urtrace.kernels.reasons import Reason
from urtrace.kernels.rewrite.instrument import Instrumented
from urtrace.run.launched_ptx import LaunchedPtx
from urtrace.trace.protocol import Topic
from urtrace.trace.records import Request

FRAME = (PROGRAMS / "binaries" / "bounded.ptx").read_text()
# Three allocations that touch, and one that is freed. The last 16 bytes of IN are two pointers.
IN, NEXT, OUT, FREED, SIZE = 0x10_0000, 0x10_0040, 0x10_0080, 0x10_00C0, 64
MAILBOX, SERIAL, ITEMS, TILE = 0x20_0000, 5, 3, 8
FAULTS = MAILBOX + size_of(MailboxHead)
TABLE = FAULTS + gpu.GPU_FAULTS * size_of(GpuFault)
ROWS = [
    AddressRow(0, 1, 0, gpu.SPACE_IS_NEVER_VALID),
    AddressRow(4096, 1, 0, 0),
    *(AddressRow(each, each, SIZE, SpaceKind.USM) for each in (IN, NEXT, OUT)),
    AddressRow(FREED, FREED, 0, SpaceKind.FREED_USM),
    AddressRow(FREED + SIZE, 1, gpu.NO_LIMIT, 0),
]
CERTAIN = SpaceKind.USM | SPACE_IS_CERTAIN | SPACE_IS_AT_START

AT = "add.s64 %rd5, %rd1, %rd4;"
LOAD = f"{AT} ld.global.u32 %r9, [%rd5];"
CALL = """{ .param .b64 a; st.param.b64 [a], %rd1; .param .b64 b; st.param.b64 [b], %rd3;
.param .b32 r; call.uni (r), element, (a, b); ld.param.b32 %r9, [r]; }"""
LOOP = "mov.u32 %r2, 0; mov.u32 %r9, 0; AGAIN: {} add.s32 %r2, %r2, 1; "
LOOP += "setp.lt.u32 %p1, %r2, 2; @%p1 bra AGAIN;"
IN_TILE = """ld.param.s32 %rd6, [k_param_3]; mov.u64 %rd7, k_shared_mem; add.s64 %rd8, %rd7, %rd6;
add.s64 %rd5, %rd8, %rd4; st.shared.u32 [%rd5], 4; mov.u32 %r9, 0;"""
STORED = "ld.global.u64 %rd6, [%rd1+48]; add.s64 %rd5, %rd6, %rd4; ld.u32 %r9, [%rd5];"
# Each has the last index that is inside, and the address that the next one leads to.
BODIES = {
    "a load": (LOAD, 15, NEXT),
    "an atomic": (f"{AT} atom.global.max.u32 %r9, [%rd5], 1;", 15, NEXT),
    "a vector": (f"{AT} ld.global.v2.u32 {{%r9, %r3}}, [%rd5];", 14, NEXT - 4),
    "the second of a run": (f"{AT} ld.u32 %r3, [%rd5]; ld.u32 %r9, [%rd5+8];", 13, NEXT),
    "a late address": ("ld.u32 %r3, [%rd1]; " + LOAD, 15, NEXT),
    "a guarded load": (f"{AT} setp.ne.u64 %p1, %rd3, 0; @%p1 ld.u32 %r9, [%rd5];", 15, NEXT),
    "before a loop": (AT + LOOP.format("ld.u32 %r9, [%rd5];"), 15, NEXT),
    "a moving pointer": (AT + LOOP.format("ld.u32 %r9, [%rd5]; add.s64 %rd5, %rd5, 4;"), 14, NEXT),
    "one of two": (
        "setp.ne.u64 %p1, %rd3, 0; selp.b64 %rd6, %rd1, %rd2, %p1; add.s64 %rd5, %rd6, %rd4;"
        "ld.u32 %r9, [%rd5];",
        15,
        NEXT,
    ),
    "a stored pointer": (STORED, 15, FREED),
    "a local argument": (IN_TILE, 1, SHARED_START + 2 * TILE),
    "a local array": (
        "mov.u32 %r2, k_$_own; cvt.u32.u64 %r3, %rd4; add.s32 %r4, %r2, %r3;"
        "ld.shared.u32 %r9, [%r4];",
        3,
        SHARED_START + 16,
    ),
    "a constant array": (
        "mov.u64 %rd6, primes; add.s64 %rd5, %rd6, %rd4; ld.const.u32 %r9, [%rd5];",
        1,
        16,
    ),
}


def words(*values):
    return struct.pack(f"<{len(values)}Q", *(each % (1 << 64) for each in values))


def instrumented(body, group_size=ITEMS, has_device_globals=False):
    module = PtxModule(FRAME.replace("/* BODY */", body).encode())
    return instrument_ptx(module, b"k", group_size, has_device_globals)


def run(body, index, is_checked=True, space=CERTAIN, stored=OUT, out_of_date=0):
    made = instrumented(body)
    machine = Machine(made.code if is_checked else FRAME.replace("/* BODY */", body).encode(), 32)
    machine.write(IN, struct.pack("<64I", *range(100, 164)))
    machine.write(IN + 48, words(stored))
    machine.write(MAILBOX, words(0, 0, out_of_date).ljust(TABLE - MAILBOX, b"\0"))
    machine.write(TABLE, words(*(word for row in ROWS for word in row)))
    limits = [
        (IN, SIZE, space),
        (OUT, SIZE, CERTAIN),
        (1, 0, 0),
        (0, TILE, SpaceKind.LOCAL | SPACE_IS_CERTAIN),
    ]
    launch = words(MAILBOX, TABLE - MAILBOX | len(ROWS) << gpu.TABLE_ROWS_SHIFT, SERIAL)
    launch += b"".join(words(*limits[each.argument]) for each in made.slots)
    arguments = [words(IN), words(OUT), words(index), struct.pack("<I", TILE)]
    machine.launch("k", arguments + [launch] * is_checked, ITEMS)
    return machine


def faults_of(machine):
    every = struct.iter_unpack(f"<{len(GpuFault._fields)}Q", machine.read(FAULTS, TABLE - FAULTS))
    faults = [fault for fault in map(GpuFault._make, every) if fault.serial]
    assert any(machine.read(MAILBOX, 8)) == bool(faults)
    return faults


def memory_of(machine):
    return machine.read(IN, 4 * SIZE)


def assemble(made, folder):
    (folder / "k.ptx").write_bytes(made.code.rstrip(b"\0"))
    ptxas = require(RUNTIMES / "cuda" / "bin" / "ptxas")
    done = subprocess.run(
        [ptxas, "-v", "-arch=sm_90", "k.ptx"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return max(map(int, re.findall(r"Used (\d+) registers", done.stderr)))


@pytest.mark.parametrize("name", BODIES)
def test_the_last_element_may_be_used_and_the_next_may_not(name, tmp_path):
    body, last, address = BODIES[name]
    assemble(made := instrumented(body), tmp_path)
    inside = run(body, last)
    assert faults_of(inside) == []
    assert "urtrace_judge" not in inside.calls
    assert memory_of(inside) == memory_of(run(body, last, is_checked=False))
    outside = run(body, last + 1)
    (fault,) = faults_of(outside)
    assert (fault.address, fault.x, fault.serial) == (address, 0, SERIAL)
    assert made.lines[fault.site % MAX_LINES] == (SourceLine("", SOURCE_FILE, 7),)
    assert outside.read(OUT, 4 * ITEMS) == bytes(4 * ITEMS)  # what a skipped load gives


def test_a_wrong_store_is_skipped():
    machine = run(f"{AT} st.global.u32 [%rd5], 7;", 16)
    assert machine.read(NEXT, 4) == struct.pack("<I", 116)


def test_an_access_that_its_guard_leaves_out_is_not_wrong():
    assert faults_of(run(f"{AT} setp.eq.u64 %p1, %rd3, 0; @%p1 ld.u32 %r9, [%rd5];", 99)) == []


def test_a_function_finds_the_limits_of_the_pointer_that_it_is_passed(tmp_path):
    assemble(instrumented(CALL), tmp_path)
    assert faults_of(run(CALL, 15)) == []
    (fault,) = faults_of(run(CALL, -1))
    assert (fault.address, fault.start, fault.size) == (IN - 4, IN, SIZE)


@pytest.mark.parametrize(
    ("space", "index", "is_right"),
    [
        (SpaceKind.USM, 16, True),  # it may be meant for the next allocation
        (SpaceKind.USM | SPACE_IS_AT_START, 16, False),
        (SpaceKind.USM, 48, False),
        (SpaceKind.USM, 64, False),
    ],
)
def test_a_pointer_inside_an_allocation_may_be_meant_for_another(space, index, is_right):
    machine = run(LOAD, index, space=space)
    assert (not faults_of(machine)) == is_right
    assert any(machine.read(OUT, 4)) == is_right


def test_a_distance_in_bytes_may_lead_to_another_allocation():
    assert faults_of(run("add.s64 %rd5, %rd1, %rd3; ld.u32 %r9, [%rd5];", SIZE)) == []


@pytest.mark.parametrize(
    ("stored", "landed"),
    [(0, gpu.SPACE_IS_NEVER_VALID), (1 << 16, 0), (FREED, SpaceKind.FREED_USM)],
)
def test_a_stored_pointer_is_null_or_wild_or_freed(stored, landed):
    machine = run(STORED, 1, stored=stored)
    assert [(each.address, each.landed_space) for each in faults_of(machine)] == [
        (stored + 4, landed)
    ]
    assert not any(machine.read(OUT, 4))


def test_a_table_that_is_out_of_date_skips_only_what_no_allocation_can_hold():
    machine = run(STORED, 0, stored=FREED, out_of_date=SERIAL)
    assert [each.is_out_of_date for each in faults_of(machine)] == [1]
    assert any(machine.read(OUT, 4))
    assert not any(run(STORED, 0, stored=0, out_of_date=SERIAL).read(OUT, 4))


@pytest.mark.parametrize(
    "body",
    [
        f"{AT} and.b64 %rd6, %rd5, -4; ld.global.u32 %r9, [%rd6];",
        "ld.shared.u32 %r9, [%rd4];",
        f"{AT} cp.async.ca.shared.global [k_$_own], [%rd5], 4;",
    ],
    ids=["the word around a byte", "a local address from nowhere", "a copy"],
)
def test_an_access_with_no_check_is_counted(body):
    assert instrumented(body).traits & KernelTrait.PARTLY_BOUNDED
    assert not instrumented(LOAD).traits & KernelTrait.PARTLY_BOUNDED


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("ld.global.u32 %r9, [counter];", Reason.SHARED_VARIABLES),
        ("ld.global.u32 %r9, [seed];", Reason.SHARED_VARIABLES),
        ("call %rd3, (), prototype;", Reason.FUNCTION_POINTER),
        ("call nowhere;", Reason.UNSUPPORTED_CODE),
    ],
)
def test_what_is_refused(body, reason):
    assert instrumented(body) is reason


def test_a_device_global_cannot_be_told_from_a_constant():
    body = BODIES["a constant array"][0]
    assert instrumented(body, has_device_globals=True) is Reason.SHARED_VARIABLES
    assert isinstance(instrumented(LOAD, has_device_globals=True), Instrumented)


def test_a_kernel_past_the_limit_is_refused():
    assert isinstance(instrumented(" " * (instrument.MAX_CHARACTERS - 600)), Instrumented)
    assert instrumented(" " * (instrument.MAX_CHARACTERS - 600) + CALL) is Reason.TOO_LARGE
    assert instrumented(" " * instrument.MAX_CHARACTERS) is Reason.TOO_LARGE


def test_the_checks_leave_room_for_a_large_group(tmp_path):
    count = 90
    body = f".reg .b32 %v<{count}>;"
    body += "".join(f"ld.volatile.global.u32 %v{n}, [%rd1+{4 * n}];" for n in range(count))
    body += "".join(f"st.volatile.global.u32 [%rd2+{4 * n}], %v{n};" for n in range(count))
    assert assemble(instrumented(body, 128), tmp_path) > 64
    assert assemble(instrumented(body, 1024), tmp_path) <= 64


def test_damage_never_raises():
    chance, bodies = random.Random(32), [CALL, *(each[0] for each in BODIES.values())]
    outcomes = set()
    for _ in range(600):
        parts = re.findall(r"[\w%$]+|\s+|.", FRAME.replace("/* BODY */", chance.choice(bodies)))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(parts))
            parts[at : at + chance.randint(0, 3)] = chance.choices(parts, k=chance.randint(0, 2))
        made = instrument_ptx(PtxModule("".join(parts).encode()), b"k", 64, False)
        outcomes.add(made if isinstance(made, Reason) else Reason.NONE)
    assert {Reason.NONE, Reason.UNSUPPORTED_CODE} <= outcomes


@pytest.mark.parametrize(
    ("source", "level"),
    [
        param("binaries/for_cuda.cpp", "-O2", in_ci=True),
        *(param("gpu/deep.cpp", level, in_ci=False) for level in ("-O0", "-O2")),
    ],
)
def test_every_compiled_kernel_is_checked_and_assembles(sycl_program, source, level, tmp_path):
    program = sycl_program(PROGRAMS / source, level, target="cuda").read_bytes()
    module = PtxModule(contents_of(program[program.index(b"\x50\xed\x55\xba") :]).ptx)
    kernels = [name for name, each in module.text.functions.items() if each.is_entry]
    assert len(kernels) >= 10
    for name in (each for each in kernels if not re.search("Rounded|_with_offset", each)):
        made = instrument_ptx(module, name.encode(), 1024, False)
        assert level == "-O0" or not made.traits & KernelTrait.PARTLY_BOUNDED
        assemble(made, tmp_path)


def test_a_second_build_gives_its_lines_only_if_its_code_is_the_same(tmp_path):
    launched, own = LaunchedPtx(), re.sub(r"\.(loc|file) .*", "", FRAME)

    def reply(topic, text):
        (tmp_path / "ptx").write_text(text)
        return launched.reply(Request(1, 0, topic, bytes(tmp_path / "ptx")))

    assert reply(Topic.PTX, own)
    reply(Topic.PTX_WITH_LINES, FRAME.replace("%rd3, 2;", "%rd3, 3;"))
    assert not launched.take(1).text.files
    assert not reply(Topic.PTX, own)
    reply(Topic.PTX_WITH_LINES, FRAME + ".section .debug_str\n{\n.b8 1\n}\n\0")
    assert launched.take(1).text.files
    assert launched.take(1) is None


def test_a_kernel_of_nvidias_opencl_is_checked_and_assembles(tmp_path):
    """That driver writes a newer version than this ptxas takes, and needs none of it here."""
    ptx = (PROGRAMS / "binaries" / "of_opencl.ptx").read_bytes()
    made = instrument_ptx(PtxModule(ptx.replace(b".version 9.0", b".version 8.7")), b"k", 64, False)
    assert made.traits == KernelTrait.PTX | KernelTrait.LOOKS_UP
    assert made.are_global == bytes([1, 1, 0, 0])
    assert (SourceLine("", SOURCE_FILE, 2),) in made.lines
    assemble(made, tmp_path)


def test_an_access_in_a_header_of_sycl_has_the_line_of_its_address():
    body = f"{AT}\n.loc 2 600 1\nmov.u32 %r3, 1; atom.global.add.u32 %r9, [%rd5], %r3;"
    ptx = FRAME.replace("/* BODY */", body) + '.file 2 "/opt/include/sycl/atomic_ref.hpp"'
    made = instrument_ptx(PtxModule(ptx.encode()), b"k", 1, False)
    assert made.lines == [(), *((SourceLine("", SOURCE_FILE, line),) for line in (7, 9))]
