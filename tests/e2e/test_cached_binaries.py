"""An OpenCL program that caches its kernels' binaries gets one verdict, cold or warm."""

import hashlib
import os
import zlib
from pathlib import Path

import pytest
from cases import assert_silent, line_in
from commands import execute
from matrix import ci_takes, ci_takes_one_each
from runtimes import PROGRAMS, RUNTIMES, opencl_driver, require

INTELS = ["intel", "intel 2025.3"]
DRIVERS = [*INTELS, "pocl"]
WAYS = ["plain", "reloaded", "object", "library", "per-device"]
UNREAD = {"kernels_without_spirv", "kernels_not_compiled", "launches_not_rewritten"}
# The overrun is a read, which leaves the program alive.
OVERRUN = """#include "step.h"
kernel void k(global int *a) {
  if (get_global_id(0) == 0)
    *a = a[LAST * STEP] * 0 + STEP + OWN; // the fault
}
"""
ARITHMETIC = """
kernel void k(global float *a) {
  global float *to = a + get_global_id(0) * 64;
  float x = to[9] + 1.1f + get_global_id(0) / 7.f, y = x / 3, z = to[10] - x * y;
  to[0] = x * y + z, to[1] = mad(x, y, z), to[2] = x * 1.1 + y, to[3] = OWN;
  to[4] = sqrt(x), to[5] = sin(x) * exp(y), to[6] = x * 1e-30f * (1e-10f + to[11]);
}
"""
# It reads the word whose index is the specialization constant 7, and writes `OWN` more than that.
WITH_A_CONSTANT = """
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
OpDecorate %index SpecId 7
%void = OpTypeVoid
%int = OpTypeInt 32 0
%pointer = OpTypePointer CrossWorkgroup %int
%signature = OpTypeFunction %void %pointer
%index = OpSpecConstant %int 1
%own = OpConstant %int OWN
%scope = OpConstant %int 1
%relaxed = OpConstant %int 0
%k = OpFunction %void None %signature
%a = OpFunctionParameter %pointer
%start = OpLabel
%at = OpPtrAccessChain %pointer %a %index
%read = OpLoad %int %at
%sum = OpIAdd %int %index %own
%old = OpAtomicExchange %int %a %scope %relaxed %sum
%used = OpAtomicAnd %int %a %scope %relaxed %read
OpReturn
OpFunctionEnd
"""


def variables_for(driver):
    """No clang and no llvm-spirv are on the path."""
    variables = opencl_driver(driver.partition(" ")[0]) | {"PATH": os.environ["PATH"]}
    if driver == "intel 2025.3":
        library = require(RUNTIMES / "dpcpp") / "lib/intel-ocl-cpu/libintelocl.so"
        variables |= dict.fromkeys(["OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"], library)
        variables["LD_LIBRARY_PATH"] = library.parents[1]
    return variables


@pytest.fixture
def own(tmp_path):
    """A number for the kernel, so that no other test has saved the same binary."""
    return str(zlib.crc32(bytes(tmp_path)) % 10**7)


@pytest.fixture
def command_for(opencl_program, tmp_path, own):
    def write(source, how="plain", options="-I . -DSTEP=66"):
        (tmp_path / "k.cl").write_text(source.replace("OWN", own))
        (tmp_path / "step.h").write_text("#define LAST 63\n")
        return [opencl_program(PROGRAMS / "opencl" / "jobs" / "cached.c"), how, "k.cl", options]

    return write


def verdict_of(outcome):
    assert UNREAD.isdisjoint(outcome.report["unchecked"])
    return [(each["rule"], each["fingerprint"], each["stack"]) for each in outcome.alarms]


def assert_overrun(outcome):
    (finding,) = outcome.alarms
    assert finding["rule"] == "kernel-out-of-bounds"
    assert finding["stack"][0]["line"] == line_in(OVERRUN, "the fault")


@pytest.mark.parametrize(
    ("how", "driver"), ci_takes_one_each(WAYS, DRIVERS, {"per-device": "intel"}), ids=str
)
def test_a_warm_run_has_the_findings_of_a_cold_one(urtrace, command_for, tmp_path, how, driver):
    if how == "per-device" and (driver == "pocl" or os.cpu_count() < 2):
        pytest.skip("there are no two devices with a build of their own")
    command = "run", "--profile", "deep", "--", *command_for(OVERRUN, how)
    cold = urtrace(*command, **variables_for(driver))
    (tmp_path / "step.h").unlink()
    warm = urtrace(*command, **variables_for(driver))
    assert "warm" in warm.stderr
    assert_overrun(warm)
    assert (verdict_of(warm), warm.stdout) == (verdict_of(cold), cold.stdout)


@pytest.mark.parametrize("driver", ci_takes(DRIVERS, "pocl"))
@pytest.mark.parametrize("first", ci_takes(["default", "trace"], "trace"))
@pytest.mark.parametrize("how", ci_takes(["plain", "library"], "library"))
def test_any_profile_serves_a_later_run_and_its_trace(
    urtrace, command_for, tmp_path, how, first, driver
):
    command, variables = command_for(OVERRUN, how), variables_for(driver)
    cold = urtrace("run", "--profile", first, "--trace", "cold", "--", *command, **variables)
    assert cold.report["complete"]
    warm = urtrace("run", "--profile", first, "--trace", "warm", "--", *command, **variables)
    assert "warm" in warm.stderr
    checked = urtrace("check", "warm", URTRACE_CACHE=tmp_path / "empty", PATH="")
    assert_overrun(checked)
    assert verdict_of(checked) == verdict_of(urtrace("check", "cold", PATH=""))
    assert_overrun(urtrace("run", "--profile", "deep", "--", *command, **variables))


@pytest.mark.parametrize("driver", ci_takes(DRIVERS, "pocl"))
@pytest.mark.parametrize(("index", "rules"), [(4095, []), (4096, ["kernel-out-of-bounds"])])
def test_a_constant_keeps_its_value(urtrace, command_for, tmp_path, driver, index, rules):
    program, *_ = command_for(WITH_A_CONSTANT)
    assembler = require(RUNTIMES / "spirv" / "bin" / "spirv-as"), "--target-env", "spv1.2"
    assert execute(*assembler, "k.cl", "-o", "k.spv", cwd=tmp_path).returncode == 0
    command = "run", "--profile", "deep", "--", program, "spirv", "k.spv", index
    cold, warm = (urtrace(*command, **variables_for(driver)) for _ in range(2))
    assert "warm" in warm.stderr
    assert [each["rule"] for each in warm.alarms] == rules
    assert verdict_of(warm) == verdict_of(cold)


OPTIONS = ["", "-cl-fast-relaxed-math", "-cl-denorms-are-zero", "-cl-std=CL3.0"]
VERSIONS = ["", "-cl-std=CL1.1", "-cl-std=CL2.0", "-cl-std=CL3.0 -g"]


@pytest.mark.parametrize("options", ci_takes(OPTIONS, "-cl-fast-relaxed-math"))
@pytest.mark.parametrize("driver", ci_takes(DRIVERS, "intel"))
def test_a_correct_program_gives_the_same_results(urtrace, command_for, tmp_path, options, driver):
    """It loads its binary with no options."""
    command, variables = command_for(ARITHMETIC, options=options), variables_for(driver)
    cold, warm = (urtrace("run", "--profile", "deep", "--", *command, **variables) for _ in "12")
    assert_silent(warm)
    assert ("warm" in warm.stderr, verdict_of(warm)) == (True, [])
    assert warm.stdout == cold.stdout != ""
    if "fast" not in options:  # which lets the driver order the math in any way
        (tmp_path / "0.bin").unlink()
        assert warm.stdout == execute(*command, cwd=tmp_path, **variables).stdout


@pytest.mark.parametrize("options", ci_takes(VERSIONS, "-cl-std=CL2.0"))
@pytest.mark.parametrize("driver", ci_takes(INTELS, "intel"))
def test_an_unknown_binary_gives_the_same_results(urtrace, command_for, tmp_path, options, driver):
    command, variables = command_for(ARITHMETIC, options=options), variables_for(driver)
    plain = execute(*command, cwd=tmp_path, **variables)
    warm = urtrace("run", "--profile", "deep", "--", *command, **variables)
    assert_silent(warm)
    assert ("warm" in warm.stderr, verdict_of(warm)) == (True, [])
    assert warm.stdout == plain.stdout != ""


@pytest.mark.parametrize("how", ci_takes(WAYS, "per-device"))
@pytest.mark.parametrize("driver", ci_takes(INTELS, "intel 2025.3"))
def test_intels_binary_is_read_if_it_was_saved_without_urtrace(
    urtrace, command_for, tmp_path, how, driver
):
    if how == "per-device" and os.cpu_count() < 2:
        pytest.skip("there are no two devices with a build of their own")
    command, variables = command_for(OVERRUN, how), variables_for(driver)
    assert execute(*command, cwd=tmp_path, **variables).returncode == 0
    for profile in ("default", "deep"):
        warm = urtrace("run", "--profile", profile, "--trace", profile, "--", *command, **variables)
        assert [each["rule"] for each in warm.alarms] == ["kernel-out-of-bounds"]
        assert verdict_of(urtrace("check", profile, PATH="")) == verdict_of(warm)
        assert "clear the cache of binaries once" in warm.stderr


def test_pocls_binary_is_not_checked_once_its_origin_is_damaged(urtrace, command_for, tmp_path):
    command, variables = command_for(OVERRUN), variables_for("pocl")
    assert_overrun(urtrace("run", "--", *command, **variables))
    name = hashlib.sha256((tmp_path / "0.bin").read_bytes()).hexdigest()
    origin = Path(os.environ["URTRACE_CACHE"], "origins", name)
    origin.write_bytes(origin.read_bytes().replace(b"-DSTEP=66", b"-DSTEP=67"))
    warm = urtrace("run", "--profile", "deep", "--", *command, **variables)
    assert (warm.alarms, warm.report["unchecked"]["launches_not_rewritten"]) == ([], 1)


def test_to_load_a_binary_is_not_to_build_it_again(urtrace, command_for):
    command = command_for(ARITHMETIC, "reloaded", "")
    outcome = urtrace("run", "--profile", "advice", "--", *command, **variables_for("intel"))
    assert (outcome.status, outcome.rules) == (0, ["missing-feature"])  # a note on its double
