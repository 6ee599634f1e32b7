"""Instrumented kernels: that they are valid, which are refused, and that damage never raises."""

import random
import struct
import subprocess

import pytest
from assembler import assemble, damaged, runnable
from matrix import ci_takes, param
from runtimes import PROGRAMS, RUNTIMES, compilers_for_gpus, require

from urtrace.kernels.kernel import read_module
from urtrace.kernels.probes import Purpose
from urtrace.kernels.reasons import Reason
from urtrace.kernels.rewrite.instrument import Instrumented, instrument
from urtrace.kernels.rewrite.link import Linker
from urtrace.kernels.rewrite.variables import kernels_with_variables
from urtrace.kernels.spirv.binary import Binary, text_of
from urtrace.kernels.spirv.names import OPCODES

PROBES, ADDRESSES = 0x7000_0000_0000, [0x1000, 0x2000, 0x3000]
BUILDS = [
    *((name, level) for name in ("addresses", "unwritten", "work_items") for level in "013"),
    *(
        (name, "1")
        for name in (
            "kernels",
            "ordering",
            "ranges",
            "features",
            "correct",
            "edges",
            "whole_programs",
            "undefined",
        )
    ),
]
IN_CI = {("addresses", "0"), ("unwritten", "3"), ("work_items", "1"), ("undefined", "1")}

# DPC++ declares this for a device_global, and the validator does not know it.
UNPUBLISHED_CAPABILITY = struct.pack("<2I", 2 << 16 | OPCODES["Capability"], 6146)

HEAD = "Capability 4; Capability 5; Capability 6; Capability 11; MemoryModel 2 2"
TYPES = "TypeVoid void; TypeInt int 32 0; TypeInt long 64 0"


def calling_store():
    return assemble(f"""
        {HEAD}; EntryPoint 6 k "k"; Decorate store 41 "store" 1
        {TYPES}; TypePointer global 5 int; TypeFunction signature void global
        Function void store 0 signature; FunctionParameter global to; FunctionEnd
        Function void k 0 signature; FunctionParameter global out
        Label entry; FunctionCall void nothing store out; Return; FunctionEnd
    """)


def with_store(pointee):
    """It stores its variable `total`, through a pointer to this type."""
    return assemble(f"""
        {HEAD}; Decorate store 41 "store" 0; Decorate total 41 "total" 0
        {TYPES}; TypePointer global 5 {pointee}; TypeFunction signature void global
        Constant {pointee} seven 7 {"0" * (pointee == "long")}; Variable global total 5 seven
        Function void store 0 signature; FunctionParameter global to
        Label entry; Load {pointee} value total; Store to value; Return; FunctionEnd
    """)


def instrumented(binary, name=b"k", *others):
    modules = {read_module(each): {} for each in (binary, *others)}
    return instrument(modules, name, PROBES, 8, ADDRESSES)


def kernels_of(binary):
    declared = Binary(binary).declarations()
    return [text_of(given[2:]) for opcode, given in declared if opcode == OPCODES["EntryPoint"]]


def assert_valid(made):
    validator = require(RUNTIMES / "spirv" / "bin" / "spirv-val")
    code = made.code.replace(UNPUBLISHED_CAPABILITY, b"", 1)
    run = subprocess.run([validator, "-"], input=code, capture_output=True, check=False)
    assert run.returncode == 0, run.stderr.decode()


@pytest.fixture
def modules_of(sycl_program, tmp_path):
    def extract(name, level, debugging="-g"):
        (source,) = (
            path for each in ("sycl", "deep", "gpu") for path in PROGRAMS.glob(f"{each}/{name}.cpp")
        )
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
            made = instrument(modules, kernel, PROBES, 8, ADDRESSES)
            assert isinstance(made, Instrumented), kernel
            if UNPUBLISHED_CAPABILITY not in binary:  # only linking drops its decorations
                assert_valid(made)
            linked = Linker(modules, ADDRESSES).linked(*modules, kernel)
            assert_valid(again := instrument({linked: {}}, kernel, PROBES, 8))
            assert again.lines == made.lines
            for purpose in (Purpose.SAMPLE, Purpose.BOUNDS, Purpose.GPU):
                variant = instrument({linked: {}}, kernel, PROBES, 8, purpose=purpose)
                if variant is not Reason.INEXACT:
                    assert_valid(variant)
            count += 1
    assert count > 1


@pytest.mark.parametrize("gpu", ci_takes(["dg2-g10", "pvc", "tgllp"], "dg2-g10"))
def test_kernels_for_a_gpu_call_no_probe_and_compile_for_it(modules_of, gpu, tmp_path):
    every = [(binary, name) for binary in modules_of("deep", "1") for name in kernels_of(binary)]
    assert len(every) > 20
    for binary, name in (each for each in every if b"Rounded" not in each[1]):
        made = instrument({read_module(binary): {}}, name, PROBES, 16, purpose=Purpose.GPU)
        assert b"function_pointers" not in made.code
        (tmp_path / "k.spv").write_bytes(made.code)
        command = ["ocloc", "compile", "-spirv_input", "-file", "k.spv", "-device", gpu]
        subprocess.run(command, env=compilers_for_gpus(), cwd=tmp_path, check=True)


def test_a_module_of_the_first_version_is_valid_once_instrumented():
    assert_valid(made := instrumented(runnable()))
    assert (made.parameters, made.lines) == (2, [()])


def test_a_function_that_no_module_defines_is_left_to_the_driver():
    assert_valid(made := instrumented(runnable(is_resolved=False)))
    assert b"missing" in made.code


@pytest.mark.parametrize("pointee", ["int", "long"])
def test_a_kernel_is_linked_with_a_function_of_another_module(pointee):
    assert_valid(made := instrumented(calling_store(), b"k", with_store(pointee)))
    assert b"store" not in made.code


def test_a_kernel_asks_for_its_variables_and_then_has_their_addresses():
    modules = {read_module(each): {} for each in (calling_store(), with_store("int"))}
    assert instrument(modules, b"k", PROBES, 8) == [(b"total", 4, True, True, b"\7")]
    assert list(kernels_with_variables(modules)) == [b"k"]
    made = instrument(modules, b"k", PROBES, 8, [0x1122_3344_5566])
    assert (0x1122_3344_5566).to_bytes(8, "little") in made.code


def test_damage_never_raises(modules_of):
    chance, rewritten = random.Random(1), 0
    samples = [(runnable(), b"k"), (calling_store(), b"k"), (with_store("long"), b"k")] * 4
    others = {read_module(each): {} for each in (calling_store(), with_store("int"))}
    for binary in modules_of("addresses", "1", "-g0"):
        samples += [(binary, name) for name in kernels_of(binary)]
    for _ in range(3000):
        binary, name = chance.choice(samples)
        if module := read_module(damaged(binary, chance)):
            purpose = chance.choice(list(Purpose))
            made = instrument({module: {}} | others, name, PROBES, 8, ADDRESSES, purpose=purpose)
            rewritten += isinstance(made, Instrumented)
    assert 500 < rewritten < 3000
