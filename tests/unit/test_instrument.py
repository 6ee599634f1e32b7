"""Instrumented kernels: that they are valid, which are refused, and that damage never raises."""

import random
import subprocess

import pytest
from assembler import damaged, runnable
from matrix import param
from runtimes import PROGRAMS, RUNTIMES, require

from urtrace.kernels.kernel import read_module
from urtrace.kernels.reasons import Reason
from urtrace.kernels.rewrite.instrument import Instrumented, instrument
from urtrace.kernels.spirv.binary import Binary, text_of
from urtrace.kernels.spirv.names import OPCODES

PROBES = 0x7000_0000_0000
BUILDS = [
    *((name, level) for name in ("addresses", "unwritten", "work_items") for level in "013"),
    *((name, "1") for name in ("kernels", "ordering", "ranges", "features", "correct", "edges")),
]
IN_CI = {("addresses", "0"), ("unwritten", "3"), ("work_items", "1")}


def instrumented(binary, name=b"k", *others):
    modules = {read_module(each): {} for each in (binary, *others)}
    return instrument(modules, name, PROBES, 8)


def kernels_of(binary):
    declared = Binary(binary).declarations()
    return [text_of(given[2:]) for opcode, given in declared if opcode == OPCODES["EntryPoint"]]


def assert_valid(made):
    validator = require(RUNTIMES / "spirv" / "bin" / "spirv-val")
    run = subprocess.run([validator, "-"], input=made.code, capture_output=True, check=False)
    assert run.returncode == 0, run.stderr.decode()


@pytest.fixture
def modules_of(sycl_program, tmp_path):
    def extract(name, level, debugging="-g"):
        (source,) = PROGRAMS.glob(f"*/{name}.cpp")
        tool = RUNTIMES / "dpcpp" / "bin" / "compiler" / "clang-offload-extract"
        program = sycl_program(source, f"-O{level}", debugging)
        subprocess.run([tool, "-q", f"--stem={tmp_path}/image", program], check=True)
        return [path.read_bytes() for path in sorted(tmp_path.glob("image*"))]

    return extract


@pytest.mark.parametrize(("name", "level"), [param(*each, in_ci=each in IN_CI) for each in BUILDS])
def test_every_compiled_kernel_is_valid_once_instrumented(modules_of, name, level):
    count = 0
    for binary in modules_of(name, level):
        modules = {read_module(binary): {}}
        for kernel in kernels_of(binary):
            made = instrument(modules, kernel, PROBES, 8)
            assert isinstance(made, Instrumented), kernel
            assert_valid(made)
            count += 1
    assert count > 1


def test_a_module_of_the_first_version_is_valid_once_instrumented():
    assert_valid(made := instrumented(runnable()))
    assert (made.parameters, made.lines) == (2, [()])


def test_a_kernel_that_calls_into_another_module_is_refused():
    exporter = runnable().replace(b"missing\0\1", b"missing\0\0")
    assert_valid(instrumented(runnable(is_resolved=False)))
    assert instrumented(runnable(is_resolved=False), b"k", exporter) is Reason.UNSUPPORTED_CODE


def test_damage_never_raises(modules_of):
    chance, rewritten = random.Random(1), 0
    samples = [(runnable(), b"k")] * 8
    for binary in modules_of("addresses", "1", "-g0"):
        samples += [(binary, name) for name in kernels_of(binary)]
    for _ in range(3000):
        binary, name = chance.choice(samples)
        if module := read_module(damaged(binary, chance)):
            rewritten += isinstance(instrument({module: {}}, name, PROBES, 8), Instrumented)
    assert 500 < rewritten < 3000
