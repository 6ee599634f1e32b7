"""OpenCL C: urtrace checks and runs the same code as the driver builds from the source."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from cases import assert_silent, line_in
from commands import execute
from matrix import ci_takes_one_each
from runtimes import PROGRAMS, RUNTIMES, opencl_driver, require

from urtrace.kernels.rewrite.instrument import instrument
from urtrace.kernels.source.front_ends import (
    OLDER_OUTPUT,
    IntelFrontEnd,
    find_front_ends,
    find_llvm,
)
from urtrace.kernels.spirv.binary import Binary
from urtrace.kernels.spirv.module import SpirvModule

INLINE = 1  # in SPIR-V's Function Control mask
DRIVERS = ["intel", "pocl"]
UNREAD = {"kernels_without_compiler", "kernels_not_compiled", "launches_not_rewritten"}
# A step above 65 overruns the buffer, and any other wrong one changes the result.
STEPS = "kernel void k(global int *a) {\n  a[get_global_id(0) * STEP] = STEP;\n}\n"
WITH_A_HEADER = f'#include "step.h"\n{STEPS}'
WRONG_STEP = "#define STEP 999\n"
BY_PROCESSOR = f"""#if defined(__x86_64__) || defined(__SPIR__)
#define STEP (1 + IS_NATIVE)
#else
{WRONG_STEP}#endif
#ifdef __x86_64__
#define IS_NATIVE 1
#else
#define IS_NATIVE 0
#endif
"""
ARITHMETIC = """
float square(float x) { return x * x; }
kernel void k(global float *a) {
  global float *to = a + get_global_id(0) * 64;
  float x = to[9] + 1.1f + get_global_id(0) / 7.f, y = x / 3, z = to[10] - x * y;
  to[0] = x * y + z, to[1] = mad(x, y, z), to[2] = fma(x, y, z), to[3] = x * 1.1 + y;
  to[4] = sqrt(x), to[5] = sin(x) * exp(y), to[6] = -z - x * y;
  vstore3(vload3(0, to) + (float3)(x, y, z), 4, to);
}
"""


FEATURE_TESTS = """#ifndef __has_builtin
#define __has_builtin(x) 0
#endif
#define HAS(name) __has_builtin(name)
#if HAS(__builtin_ia32_pause) && __is_target_arch(x86_64)
#define STEP 2
#elif __has_builtin(__builtin_clz) && __has_attribute(overloadable) && !__has_feature(no_such)
#define STEP 3
#else
#define STEP 4
#endif
"""
FILE_TESTS = """#if __has_include("step.h") && !__has_include(<absent.h>)
#include "step.h"
#else
#define STEP 999
#endif
#if __has_include(<stdio.h>)
#undef STEP
#define STEP 6
#endif
"""
HALVES = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global int *a) {
  half x = get_global_id(0);
  half4 v = x;
  a[get_global_id(0)] = (int)(x * x + x) + (int)(v * v + v).y + (int)mad(x, x, x);
}
"""
TEMPLATES = (
    "template <int n> struct Twice { enum { value = 2 * n }; };\n#define STEP Twice<3>::value\n"
)
# Each way in which an instruction depends on the type that a pointer points to.
POINTERS = """
typedef struct { int count; float4 lanes; global int *words; } Shared;
typedef struct { int at; float values[3]; } Small;
constant int table[4] = {1, 2, 3, 4};
float sum(float *first, Small small) { return *first + small.values[small.at++]; }
Small made(int at) { Small small = {at % 3, {1, 2, 3}}; return small; }
kernel void k(global int *a) {
  local int tile[64];
  local Shared shared;
  int i = get_local_id(0), own[5] = {0}, exponent;
  float whole;
  global float *x = (global float *)a + 64 * i + 8;
  tile[i] = table[i & 3] + *(table + 1) + ((constant char *)table)[8], own[i % 5] = 3;
  if (i == 0) shared.words = a, shared.lanes = 2;
  barrier(CLK_LOCAL_MEM_FENCE);
  prefetch(x, 4);
  x[13] = *(tile + 5) + ((local short *)tile)[6] + vload2(1, table).y + ((local float *)&shared)[5];
  atomic_add(shared.words, tile[63 - i]), atomic_xchg(x, 1.5f + i);
  vstore4(vload4(0, x) + frexp(x[0], &exponent) + fract(x[0], &whole) + shared.lanes, 1, x);
  vstore_half(vload_half(1, (global half *)x), 20, (global half *)x);
  Small small = made(i);
  x[12] = sum(&whole, small) + small.at + own[2] + exponent;
  for (global float *p = x + 16; p < x + 16 + i / 2; p++) *p = p[-4];
}
"""


class Build(NamedTuple):
    source: str
    options: str = ""
    how: str = "plain"
    files: tuple[tuple[str, str], ...] = ()
    variables: tuple[tuple[str, str], ...] = ()


BUILDS = {
    "a header tests a macro": Build(WITH_A_HEADER, "-I .", files=(("step.h", BY_PROCESSOR),)),
    "tests of the compiler": Build(FEATURE_TESTS + STEPS),
    "tests of files": Build(FILE_TESTS + STEPS, "-I .", files=(("step.h", "#define STEP 5\n"),)),
    "quotes in a definition": Build(STEPS, "-DSTEP='7'"),
    "options from the environment": Build(
        f"#ifndef STEP\n#define STEP 64\n#endif\n{STEPS}",
        variables=(("POCL_EXTRA_BUILD_FLAGS", "-DSTEP=2"),),
    ),
    "the default version": Build(f"#define STEP (__OPENCL_C_VERSION__ / 10)\n{STEPS}"),
    "pointers": Build(POINTERS),
    "fused products": Build(ARITHMETIC),
    "products of halves": Build(HALVES),
    "C++": Build(TEMPLATES + STEPS, "-cl-std=CLC++"),
    "version 1.1": Build(ARITHMETIC.replace("1.1 ", "1.1f "), "-cl-std=CL1.1"),
    "a prefetch": Build(STEPS.replace("{", "{ __builtin_prefetch(a, 1);"), "-DSTEP=2"),
    "an embedded header": Build(WITH_A_HEADER, how="embedded", files=(("step.h", WRONG_STEP),)),
    "a replaced header": Build(
        WITH_A_HEADER, "-I .", "replaced", (("step.h", "#define STEP 5\n"), ("later.h", WRONG_STEP))
    ),
    "a refused rebuild": Build(STEPS, "-DSTEP=4", "refused"),
    "a build for each device": Build(STEPS, "-DSTEP=9", "per-device"),
}
NEEDED_DRIVERS = {"options from the environment": "pocl", "a build for each device": "intel"}
NEEDED_DRIVERS |= dict.fromkeys(["products of halves", "C++"], "intel") | {"version 1.1": "pocl"}


@pytest.fixture
def command_for(opencl_program, tmp_path):
    def write(build):
        for name, text in (("k.cl", build.source), *build.files):
            (tmp_path / name).write_text(text)
        program = opencl_program(PROGRAMS / "opencl" / "jobs" / "source.c")
        return [program, build.how, "k.cl", build.options]

    return write


@pytest.fixture
def run_deep(urtrace, command_for):
    def run(source, *flags, driver="intel"):
        command = command_for(Build(source))
        return urtrace("run", "--profile", "deep", *flags, "--", *command, **opencl_driver(driver))

    return run


@pytest.mark.parametrize(
    ("name", "driver"), ci_takes_one_each(BUILDS, DRIVERS, NEEDED_DRIVERS, one_in=2), ids=str
)
def test_a_correct_program_gives_the_same_results(urtrace, command_for, tmp_path, name, driver):
    build = BUILDS[name]
    if build.how == "per-device" and (driver == "pocl" or os.cpu_count() < 2):
        pytest.skip("there are no two devices with a build of their own")
    if name in ("products of halves", "C++") and driver == "pocl":
        pytest.skip("PoCL does not build it")
    variables = opencl_driver(driver) | dict(build.variables)
    plain = execute(*command_for(build), cwd=tmp_path, **variables)
    assert (plain.returncode, bool(plain.stdout)) == (0, True), plain.stderr
    for profile in ("default", "deep"):
        outcome = urtrace("run", "--profile", profile, "--", *command_for(build), **variables)
        assert_silent(outcome)
        assert outcome.stdout == plain.stdout
        assert "warning generated" not in outcome.stderr
        assert UNREAD.isdisjoint(outcome.report["unchecked"])


@pytest.mark.parametrize("profile", ["default", "trace"])
def test_a_trace_needs_no_header_and_no_compiler(urtrace, command_for, tmp_path, profile):
    """The overrun is a read, which leaves the program alive."""
    source = WITH_A_HEADER.replace("a[get_global_id(0) * STEP] = STEP", "*a = a[STEP * 63]")
    build = Build(source, "-I .", files=(("step.h", "#define STEP 66\n"),))
    flags = "--profile", profile, "--trace", "trace"
    urtrace("run", *flags, "--", *command_for(build), **opencl_driver("pocl"))
    (tmp_path / "step.h").write_text("#define STEP 1\n")
    found = urtrace("check", "trace", PATH="").alarms
    overruns = [each for each in found if each["rule"] == "kernel-out-of-bounds"]
    assert lines_of(overruns) == [line_in(source, "STEP * 63")]


def test_the_front_end_of_2025_3_gives_code_that_can_be_instrumented(tmp_path, command_for):
    """Its untyped pointers get types, and the kernel means the same."""
    (library, *_) = require(RUNTIMES / "dpcpp").glob("lib/intel-ocl-cpu/libcommon_clang.so")
    program, *_ = command_for(Build(POINTERS))
    code = IntelFrontEnd(str(library), OLDER_OUTPUT).compile(
        tmp_path / "k.cl", [], ["-cl-ext=+all"], tmp_path
    )
    assert instrument({SpirvModule(Binary(code)): {}}, b"k", 1, 0).code
    (tmp_path / "k.spv").write_bytes(code)
    outputs = [
        execute(program, how, file, "", cwd=tmp_path, **opencl_driver("intel")).stdout
        for how, file in (("plain", "k.cl"), ("spirv", "k.spv"))
    ]
    assert outputs[0] == outputs[1] != ""


def test_each_front_end_gives_code_with_lines(tmp_path):
    (tmp_path / "k.cl").write_text(STEPS)
    drivers = (Path(opencl_driver("intel")["OCL_ICD_FILENAMES"]),)
    compilers = Path(opencl_driver("intel")["PATH"].rpartition(":")[2])
    for front_end in (*find_front_ends(drivers), find_llvm((compilers / "clang",))):
        assert b"DebugInfo" in front_end.compile(tmp_path / "k.cl", [], ["-DSTEP=1"], tmp_path)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_build_that_is_made_to_fail_calls_back(urtrace, command_for, driver):
    command = command_for(Build(STEPS, "-DSTEP=1", "callback"))
    outcome = urtrace("run", "--fail", "clBuildProgram", "--", *command, **opencl_driver(driver))
    assert outcome.stdout.startswith("status -")
    assert outcome.stdout.endswith(", 1 call\n")


def is_local(module, type):
    return type in module.types and module.types[type].storage == "local"


def kernel_with(*lines):
    body = "".join(f"  {line}\n" for line in lines)
    return f"kernel void k(global int *a) {{\n  local int t[64]; int i = get_local_id(0);\n{body}}}"


LOCAL_FENCE, GLOBAL_FENCE = "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE"
FAULTS = {
    "a fence in place of a barrier": (
        "work-item-race",
        ["t[i] = i;", f"mem_fence({LOCAL_FENCE});", "if (i >= 32) a[i] = t[i - 32]; // the fault"],
    ),
    "a barrier in each arm": (
        "divergent-barrier",
        [
            f"if (i < 8) {{ a[i] = i; barrier({GLOBAL_FENCE}); a[i] *= 3; }}",
            f"else {{ a[99 + i] = 2; barrier({LOCAL_FENCE}); a[199 + i] = a[99 + i] + 1; }}"
            " // the fault",
        ],
    ),
    "a vload of unwritten memory": (
        "unwritten-value",
        ["int4 v = vload4(i / 4, t); // the fault", "if (v.x > 0) a[i] = 1;"],
    ),
    "a vstore of an unwritten value": (
        "unwritten-value",
        ["vstore2(vload2(i / 2, t) + 1, i, a); // the fault"],
    ),
}
ORDERED = {
    "a fence for what the barrier leaves out": [
        f"a[i] = i; mem_fence({GLOBAL_FENCE}); barrier({LOCAL_FENCE});",
        "a[64 + i] = a[63 - i];",
    ],
    "a fence and a ticket": [
        f"a[i] = i; mem_fence({GLOBAL_FENCE});",
        "if (atomic_inc(a + 99) == 63) a[100] = a[0] + a[63];",
    ],
    "a vload of what a vstore wrote": [
        f"if (i < 16) vstore4((int4)i, i, t); barrier({LOCAL_FENCE});",
        "if (vload4(i / 4, t).y > 3) a[i] = 1;",
    ],
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_at_its_line(run_deep, name):
    rule, lines = FAULTS[name]
    (finding,) = run_deep(source := kernel_with(*lines)).alarms
    assert (finding["rule"], finding["stack"][0]["line"]) == (rule, line_in(source, "the fault"))


@pytest.mark.parametrize(("name", "driver"), ci_takes_one_each(ORDERED, DRIVERS), ids=str)
def test_a_correct_kernel_is_left_alone(run_deep, name, driver):
    outcome = run_deep(kernel_with(*ORDERED[name]), driver=driver)
    assert_silent(outcome)
    assert UNREAD.isdisjoint(outcome.report["unchecked"])


def test_pocl_runs_a_kernel_that_is_built_without_optimisation(run_deep):
    """It would leave get_global_id undefined in a function that it does not inline."""
    source = kernel_with(
        "int at = get_global_id(0) % 3 ? get_global_id(0) : 0;",
        "if (at == 0) return;",
        "for (int parent = a[at + 999]; parent != 0; parent = a[at + 999]) at = parent;",
        "a[get_global_id(0)] = at;",
        "a[200] = at; // the fault",
    ).replace("local int t[64]; ", "")
    assert lines_of(run_deep(source, driver="pocl").alarms) == [line_in(source, "the fault")]


def test_the_memory_of_a_released_buffer_may_be_reused(urtrace, opencl_program):
    program = opencl_program(PROGRAMS / "opencl" / "jobs" / "reused_view.c")
    command = program, "memory_of_a_mapping_is_reused", "ok"
    assert_silent(urtrace("run", "--profile", "deep", "--", *command, **opencl_driver("intel")))


def test_a_local_array_is_named_only_in_code_that_is_inlined(tmp_path):
    """PoCL's compiler would otherwise use freed memory, and sometimes crash."""
    (tmp_path / "k.cl").write_text(kernel_with("t[i] = i, a[i] = t[i];"))
    code = find_front_ends(())[0].compile(tmp_path / "k.cl", [], [], tmp_path)
    instrumented = Binary(instrument({SpirvModule(Binary(code)): {}}, b"k", 1, 0).code)
    module, controls = SpirvModule(instrumented), []
    (array,) = (id for id, (_, (type, *_)) in module.declared.items() if is_local(module, type))
    for id, (start, *body) in instrumented.functions.items():
        if id != module.entry_point(b"k").function and any(array in each[1] for each in body):
            controls.append(start[1][2])
    assert set(controls) == {INLINE}


def test_an_address_that_wraps_around_is_before_the_start(run_deep):
    (finding,) = run_deep(kernel_with("if (!i) a[a[0] - (1L << 50)] = 1;")).alarms
    assert finding["message"].endswith(f"which is {1 << 52:,} bytes before its start")


# ---- Baselines, suppressions and fingerprints ----

KNOWN, NEW = "if (a[99] == 0) a[99] = i + 1;", "a[100] += i + 1;"
BASELINE = "--baseline", "baseline.yaml"


def lines_of(findings):
    return [each["stack"][0]["line"] for each in findings]


@pytest.mark.parametrize("lines", [(KNOWN, NEW), (NEW, KNOWN)], ids=["after", "before"])
def test_a_baseline_hides_only_its_own_fault(run_deep, tmp_path, lines):
    run_deep(kernel_with(KNOWN), "--write-baseline", "baseline.yaml")
    (entry,) = yaml.safe_load((tmp_path / "baseline.yaml").read_text())["suppressions"]
    assert (entry["kernel"], entry["source"], entry["max_places"]) == ("k", KNOWN, 1)
    outcome = run_deep(source := kernel_with(*lines), *BASELINE)
    assert (outcome.status, lines_of(outcome.alarms)) == (23, [line_in(source, NEW)])


def test_a_known_line_does_not_hide_its_race_with_a_new_one(run_deep):
    known = "if (i < 2) a[99] = i + 1; if (!i) a[98] = 1;"
    run_deep(kernel_with(known), "--write-baseline", "baseline.yaml")
    assert run_deep(kernel_with("if (i == 9) a[7] = a[98];", known), *BASELINE).status == 23


def test_an_entry_for_a_launch_hides_its_first_faults(run_deep, tmp_path):
    entry = {"rule": "work-item-race", "call": "clEnqueueNDRangeKernel", "file": "source.c"}
    entry |= {"stack": ["run", "main"], "max_places": 1, "reason": "It is harmless."}
    (tmp_path / "baseline.yaml").write_text(yaml.safe_dump({"suppressions": [entry]}))
    # The second line's race happens first.
    source = kernel_with("for (int n = 0; n < 2; n++) { if (n) a[99] += i + 1;", f"else {NEW} }}")
    assert lines_of(run_deep(source, *BASELINE).alarms) == [line_in(source, NEW)]
    run_deep(source, "--write-baseline", "baseline.yaml")
    entries = yaml.safe_load((tmp_path / "baseline.yaml").read_text())["suppressions"]
    assert [(each["kernel"], each["reason"]) for each in entries] == [("k", entry["reason"])] * 2


@pytest.mark.parametrize(
    ("keys", "left"),
    [
        ({"kernel": "k"}, []),
        ({"kernel": "other*"}, [KNOWN, NEW]),
        ({"function": "k", "file": "<kernel source>"}, []),
        ({"source": KNOWN}, [NEW]),
    ],
)
def test_a_suppression_names_a_kernel_or_its_line(run_deep, tmp_path, keys, left):
    config = {"suppressions": [keys | {"reason": "It is meant."}]}
    (tmp_path / "urtrace.yaml").write_text(yaml.safe_dump(config))
    source = kernel_with(KNOWN, NEW)
    assert lines_of(run_deep(source).alarms) == [line_in(source, each) for each in left]


def test_a_fault_keeps_its_fingerprint_beside_a_new_one(run_deep):
    (alone,) = run_deep(kernel_with(KNOWN)).alarms
    new, known = run_deep(kernel_with(NEW, KNOWN)).alarms
    assert known["fingerprint"] == alone["fingerprint"] != new["fingerprint"]
