"""Joint matrices, which no device without AMX runs: their probes are checked in the SPIR-V."""

import subprocess

import pytest
from matrix import ci_takes
from runtimes import PROGRAMS, RUNTIMES, require

from urtrace.kernels.kernel import read_module
from urtrace.kernels.probes import SITE_SIZE_SHIFT, Probe, SiteFlag
from urtrace.kernels.rewrite.instrument import instrument
from urtrace.kernels.spirv.binary import Binary, entry_point_names
from urtrace.kernels.spirv.names import name_of

TABLE = 0x7000_0000_0000
# Of each load and store: whether it writes, its rows in memory, and the bytes in each.
ACCESSES = {
    b"moves": [(False, 8, 64), (True, 8, 64)],
    b"multiplies": [(False, 32, 8), (False, 8, 64), (True, 8, 64)],
}


def calls_of(probe, code):
    """The arguments of each call. A number stands for its id, or for a choice between it and 0."""
    numbers, thunk, calls = dict(read_module(code).numbers), None, []
    for id, function in Binary(code).functions.items():
        for opcode, operands in function:
            name = name_of("Op", opcode)
            if name == "ConvertUToPtr":
                is_entry = numbers.get(operands[2]) == TABLE + 8 * list(Probe).index(probe)
                thunk = id if is_entry else thunk
            elif name in ("Select", "BitwiseOr") and operands[3] in numbers:
                numbers[operands[1]] = numbers[operands[3]]
            elif name == "FunctionCall" and operands[2] == thunk:
                calls.append(
                    dict(zip(probe.parameters, map(numbers.get, operands[3:]), strict=False))
                )
    return calls


@pytest.mark.parametrize("level", ci_takes(["-O0", "-O1"]))
def test_each_load_and_store_is_checked_by_its_rows(sycl_program, tmp_path, level):
    program = sycl_program(PROGRAMS / "matrices" / "kernels.cpp", level)
    tool = RUNTIMES / "dpcpp" / "bin" / "compiler" / "clang-offload-extract"
    subprocess.run([tool, "-q", f"--stem={tmp_path}/image", program], check=True)
    found = {}
    for binary in (path.read_bytes() for path in tmp_path.glob("image*")):
        (name,) = entry_point_names(binary)
        code = instrument({read_module(binary): {}}, name, TABLE, 16).code
        subprocess.run([require(RUNTIMES / "spirv/bin/spirv-val"), "-"], input=code, check=True)
        assert not calls_of(Probe.ESCAPE, code)
        found[next(each for each in ACCESSES if name.endswith(each))] = sorted(
            (bool(each["site"] & SiteFlag.WRITES), each["rows"], each["site"] >> SITE_SIZE_SHIFT)
            for each in calls_of(Probe.MATRIX, code)
        )
    assert found == {name: sorted(accesses) for name, accesses in ACCESSES.items()}
