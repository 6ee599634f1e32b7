"""The CPU driver that pip has installed is offered only to a program that has no other."""

import sys
from pathlib import Path

import pytest
from commands import URTRACE, execute
from runtimes import PROGRAMS, opencl_driver

GIVEN = "the program was given the CPU driver"
PLATFORMS = "import pyopencl; print(*(each.name for each in pyopencl.get_platforms()), sep=';')"
WITHOUT_A_DRIVER = (
    "import sys; sys.prefix = sys.argv.pop(1); import urtrace.cli; urtrace.cli.main()"
)

pytestmark = pytest.mark.skipif(
    any(Path("/etc/OpenCL/vendors").glob("*.icd")), reason="this machine has a driver of its own"
)


def test_opencl_gets_it_once_with_no_variable(urtrace):
    outcome = urtrace("run", "--", sys.executable, "-c", PLATFORMS)
    assert (outcome.status, outcome.stdout) == (0, "Intel(R) OpenCL\n")
    assert GIVEN in outcome.stderr


def test_sycl_gets_it_and_its_libraries_with_no_variable(urtrace, newest_sycl_program):
    outcome = urtrace(
        "run", "--", newest_sycl_program(PROGRAMS / "jobs" / "findings.cpp"), "member"
    )
    assert outcome.rules == ["kernel-out-of-bounds"]
    assert GIVEN in outcome.stderr


def test_a_users_variable_and_a_users_list_win(urtrace, tmp_path):
    pocl = opencl_driver("pocl")["OCL_ICD_VENDORS"]
    named = urtrace("run", "--", sys.executable, "-c", PLATFORMS, OCL_ICD_VENDORS=pocl)
    assert (named.stdout, GIVEN in named.stderr) == ("Portable Computing Language\n", False)
    (vendors := tmp_path / "etc/OpenCL/vendors").mkdir(parents=True)
    (vendors / "gpu.icd").write_text("libnvidia-opencl.so.1\n")

    def is_offered(*flags):
        return "OCL_ICD" in urtrace("run", *flags, "--", "env", CONDA_PREFIX=tmp_path).stdout

    assert (is_offered(), is_offered("--gpu=h100")) == (False, True)


def test_with_no_driver_a_run_and_the_doctor_give_the_command_that_brings_one(
    opencl_program, tmp_path
):
    def without(*words, **variables):
        command = sys.executable, "-c", WITHOUT_A_DRIVER, tmp_path, *words
        return execute(*command, PATH="/usr/bin", **variables)

    program = opencl_program(PROGRAMS / "opencl" / "ordering.c")
    headers = {"CPATH": Path(sys.prefix, "include")}
    runs = (
        without("run", "--", program),
        without("run", "--", program, "marker_is_no_barrier", "ok", **headers),
        without("doctor", "--", program, **headers),
    )
    for run in runs:
        said = run.stdout + run.stderr
        assert run.returncode
        assert "-m pip install 'urtrace[cpu]'" in said
        assert "sycl" not in said.lower()
    assert "there is no device" in runs[-1].stdout


def test_the_doctor_tries_a_kernel(tmp_path):
    well = execute(URTRACE, "doctor")
    assert (well.returncode, well.stdout.endswith("and was checked inside\n")) == (0, True)
    # These pass for a compiler until they are run.
    for name in ("clang", "llvm-spirv"):
        (tmp_path / name).symlink_to("/bin/false")
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.prefix = '{tmp_path}'")
    variables = opencl_driver("pocl") | {"PATH": f"{tmp_path}:/usr/bin", "PYTHONPATH": tmp_path}
    ill = execute(URTRACE, "doctor", CPATH=Path(sys.prefix, "include"), **variables)
    assert "found    source kernels" in ill.stdout
    assert (ill.returncode, "but was not checked" in ill.stdout) == (2, True)
