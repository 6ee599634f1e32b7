"""The calls that SYCL makes on CUDA and Level Zero: programs from binaries, and pooled memory."""

import struct

import pytest
from assembler import elf_of, kernel, loaded, program_from_binary
from matrix import ci_takes
from runtimes import PROGRAMS
from scenarios import lenient_rules

from urtrace.kernels.binaries import elf
from urtrace.testing import Scenario

SOURCE = PROGRAMS / "binaries" / "for_cuda.cpp"
ROOM = 4096


@pytest.fixture
def s(api_of):
    """Of the release that was run on CUDA."""
    return Scenario(*lenient_rules(), api=api_of("2025.3.3"))


@pytest.fixture(params=ci_takes(["-O0", "-O2"], "-O2"))
def compiled(request, s, sycl_program):
    """Gives the handle of one of the source's kernels."""
    executable = sycl_program(SOURCE, request.param, target="cuda").read_bytes()
    (images,) = (at for name, at in elf.sections_of(executable).items() if b"nvptx64" in name)
    program = program_from_binary(s, executable[images])
    return lambda name: s.urKernelCreate(
        hProgram=program, pKernelName=b"_ZTSZ4mainE%d%s" % (len(name), name.encode())
    )


def launch(s, queue, made, items, *arguments, **given):
    for index, each in enumerate(arguments):
        if isinstance(each, bytes):
            s.urKernelSetArgValue(hKernel=made, argIndex=index, pArgValue=each)
        else:
            s.urKernelSetArgPointer(hKernel=made, argIndex=index, pArgValue=each)
    s.urEnqueueKernelLaunch(hQueue=queue, hKernel=made, workDim=1, pGlobalWorkSize=[items], **given)


def given(first, second=0, count=0, row=0):
    return struct.pack("<QQii80x", first, second, count, row)


def fill(s, queue, pointer, size):
    s.urEnqueueUSMFill(hQueue=queue, pMem=pointer, size=size, patternSize=1)


def findings(s):
    return [(each.rule, each.severity) for each in s.findings()]


@pytest.mark.parametrize(("items", "offset"), [(1024, 0), (1025, 0), (1024, 1)])
def test_a_range_whose_groups_the_adapter_picks(s, compiled, items, offset):
    launch(s, s.queue, compiled("Each"), items, given(s.usm(ROOM)), pGlobalWorkOffset=[offset])
    assert s.rules() == ["kernel-out-of-bounds"] * (items + offset > 1024)
    assert all(each.site.frames[0].file == str(SOURCE) for each in s.findings())


@pytest.mark.parametrize(
    ("row", "place", "races"), [(0, 999, 1), (0, 1000, 0), (1, 333, 1), (1, 334, 0)]
)
def test_a_loop_and_a_division(s, loose, compiled, row, place, races):
    rows = s.usm(ROOM), s.usm(ROOM)
    launch(s, loose, compiled("Strided"), 64, given(*rows, 1000), pLocalWorkSize=[32])
    fill(s, loose, rows[row] + 4 * place, 4)
    assert s.rules() == ["data-race"] * races


@pytest.mark.parametrize("row", [0, 1])
def test_a_pointer_that_an_index_picks(s, loose, compiled, row):
    rows = s.usm(ROOM), s.usm(ROOM)
    launch(s, loose, compiled("Chosen"), 64, given(*rows, row=row), pLocalWorkSize=[32])
    fill(s, loose, rows[1], ROOM)
    assert (s.rules(), s.checker.state.unchecked) == (["data-race"] * row, {})


def test_atomics_race_only_with_a_plain_access(s, loose, compiled):
    counter, made = s.usm(4), compiled("Counted")
    for _ in range(2):
        launch(s, loose, made, 64, given(counter), pLocalWorkSize=[32])
    assert s.rules() == []
    fill(s, loose, counter, 4)
    assert {*s.rules()} in ({"data-race"}, {"possible-race"})


# ---- With no code ----


def opaque(s, binary=b"machine code"):
    return s.urKernelCreate(hProgram=program_from_binary(s, binary), pKernelName=b"k")


def test_a_pointer_inside_a_value_is_found_at_a_lower_confidence(s, loose):
    live, freed = s.usm(ROOM), s.usm(ROOM)
    s.free(freed)
    launch(s, loose, opaque(s), 1, given(live + 8, freed))
    fill(s, loose, live, ROOM)
    assert sorted(findings(s)) == [("possible-race", "note"), ("usm-use-after-free", "warning")]
    assert s.checker.state.unchecked["kernels_without_spirv"] == 1


def test_its_free_is_a_note(s):
    memory = s.usm(ROOM)
    launch(s, s.queue, opaque(s), 1, given(memory))
    s.free(memory, quarantined=False)
    assert findings(s) == [("free-while-in-use", "note")]


ZE_INFO = b"""---
kernels:
  - name:            other
  - name:            k
    payload_arguments:
      - {arg_type: arg_bypointer, arg_index: 0, access_type: writeonly}
      - {arg_type: arg_bypointer, arg_index: 1, access_type: readwrite}
      - {arg_type: arg_byvalue, arg_index: 3, source_offset: 8, size: 8}
...
"""


@pytest.mark.parametrize("target", range(2))
def test_a_zebin_says_which_arguments_are_written(s, loose, target):
    memory = [s.usm(ROOM) for _ in range(2)]
    launch(s, loose, opaque(s, elf_of({".ze_info": ZE_INFO})), 1, *memory)
    s.urEnqueueUSMMemcpy(hQueue=loose, pDst=s.usm(ROOM), pSrc=memory[target], size=ROOM)
    assert s.rules() == ["possible-race"] * (target == 0)


@pytest.mark.parametrize(("freed", "is_used"), [(2, False), (3, False), (4, True)])
def test_a_zebin_says_which_arguments_are_used(s, freed, is_used):
    memory = [s.usm(ROOM) for _ in range(5)]
    s.free(memory[freed])
    made = opaque(s, elf_of({".ze_info": ZE_INFO}))
    launch(s, s.queue, made, 1, *memory[:3], given(*memory[3:]))
    assert s.rules() == ["usm-use-after-free"] * is_used


# ---- In a pool, where allocations touch ----

FORWARD = "PtrAccessChain global p a i; Store p n"
BACKWARD = "BitwiseXor long back i all_ones; PtrAccessChain global p a back; Store p n"
GATHER = "Load int x b; PtrAccessChain global p a x; Store p n"


@pytest.mark.parametrize(
    ("body", "offset", "is_first_freed", "expected"),
    [
        (FORWARD, 0, False, [("usm-use-after-free", "error")]),
        (GATHER, 0, False, [("usm-use-after-free", "warning")]),
        (BACKWARD, 0, False, []),  # it is given the end of the first
        (GATHER, -4, True, []),  # the second counts from one
    ],
)
def test_a_pointer_beside_a_freed_neighbour(s, body, offset, is_first_freed, expected):
    first = s.usm(ROOM)
    second, index = s.usm(ROOM, ppMem=first + ROOM), s.usm(ROOM)
    s.free(first if is_first_freed else second)
    made = loaded(s, kernel(body, declarations="Constant long all_ones 4294967295 4294967295"))
    launch(s, s.queue, made, 8, second + offset, index, bytes(4))
    assert findings(s) == expected
    assert s.checker.state.unchecked["freed_addresses_used"] == is_first_freed
