"""Finding the runtime and its adapters."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from commands import compile_c, execute
from matrix import ci_takes
from runtimes import NEWEST, PROGRAMS, cpu_device, prefix_of, require

CORRECT = PROGRAMS / "ur" / "correct.c"
WITHOUT_A_RUNTIME = """
import unittest.mock, urtrace.cli
with unittest.mock.patch("urtrace.api.ur.discover._usual_prefixes", list):
    urtrace.cli.main()
"""


def test_behind_a_shell_and_a_script(urtrace, client, tmp_path):
    shutil.copy(client, tmp_path / "app")
    (tmp_path / "go.sh").write_text('#!/bin/sh\n"$(dirname "$0")/app" leak\n')
    assert urtrace("run", "--", "sh", "-c", "cd . && ./app leak").rules == ["usm-leak"]
    assert urtrace("run", "--", "sh", "go.sh").rules == ["usm-leak"]


def test_behind_ctest(urtrace, client, tmp_path):
    ctest = require(Path(shutil.which("ctest") or "/usr/bin/ctest"))
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "CTestTestfile.cmake").write_text(f'add_test(one "{client}" leak)')
    assert urtrace("run", "--", ctest, "--test-dir", "build").rules == ["usm-leak"]


@pytest.mark.parametrize("variable", ["CMPLR_ROOT", "CONDA_PREFIX", "VIRTUAL_ENV"])
def test_from_the_usual_variables(urtrace, old_runtime, variable):
    named = urtrace("shim", "--runtime", old_runtime).stdout
    assert urtrace("shim", **{variable: old_runtime}).stdout == named


def test_paths_with_spaces_and_colons(urtrace, client, tmp_path):
    cache = tmp_path / "a cache: here"
    assert urtrace("run", "--", client, "leak", URTRACE_CACHE=cache).rules == ["usm-leak"]


@pytest.mark.parametrize("how", ["flag", "force-load"])
def test_named_adapter(urtrace, client, tmp_path, how):
    sources, mine = PROGRAMS / "old_api", tmp_path / "mine.so"
    flags = ["-shared", "-fPIC", f"-I{sources}", '-DDEVICE_NAME="mine"']
    compile_c(*flags, sources / "adapter.c", "-o", mine)
    if how == "flag":
        outcome = urtrace("run", "--adapter", "mine.so", "--", client, "query")
    else:
        outcome = urtrace("run", "--", client, "query", UR_ADAPTERS_FORCE_LOAD=mine)
    assert (outcome.status, outcome.stdout) == (0, "mine\n")


@pytest.mark.parametrize("adapter", ["present.so", "absent.so"])
def test_only_a_run_needs_the_runtime_of_a_force_loaded_adapter(tmp_path, adapter):
    (tmp_path / "present.so").touch()

    def urtrace(*words):
        variables = {"UR_ADAPTERS_FORCE_LOAD": tmp_path / adapter}
        return execute(sys.executable, "-c", WITHOUT_A_RUNTIME, *words, **variables)

    shim, doctor, run = (
        urtrace("shim", "--api", "opencl"),
        urtrace("doctor"),
        urtrace("run", "true"),
    )
    assert (shim.returncode, doctor.returncode, run.returncode) == (0, 0, 2)
    assert "missing  runtime" in doctor.stdout
    assert f"found    shim            {shim.stdout}" in doctor.stdout
    complaint = "found no Unified Runtime" if adapter == "present.so" else "there is no adapter"
    assert run.stderr.startswith(f"urtrace: {complaint}")


@pytest.mark.parametrize("release", ci_takes(["2025.1.1", "2025.3.3", "2026.1.2"], "2026.1.2"))
def test_several_adapters_and_the_selector(urtrace, c_program, tmp_path, release):
    """A copy of the OpenCL adapter serves as a second backend."""
    prefix = prefix_of(release)
    shutil.copy(prefix / "lib/libur_adapter_opencl.so.0", tmp_path / "libur_adapter_hip.so.0")
    command = [c_program(CORRECT, release), "every_adapter", "ok"]
    counts = []
    for selector in ({}, {"ONEAPI_DEVICE_SELECTOR": "opencl:*"}):
        variables = cpu_device(prefix) | {"UR_ADAPTERS_SEARCH_PATH": tmp_path} | selector
        outcome = urtrace("run", "--", *command, **variables)
        assert (outcome.status, outcome.stdout) == (0, execute(*command, **variables).stdout)
        counts.append(int(outcome.stdout))
    assert counts[0] > counts[1] == 1


@pytest.mark.parametrize("selector", ["opencl:cpu", "level_zero:gpu"])
def test_selector_in_python(urtrace, selector):
    command = [sys.executable, "-c", "import dpctl; print(len(dpctl.get_devices()))"]
    variables = cpu_device(prefix_of(NEWEST)) | {"ONEAPI_DEVICE_SELECTOR": selector}
    outcome = urtrace("run", "--allow-empty", "--", *command, **variables)
    assert (outcome.status, outcome.stdout) == (0, execute(*command, **variables).stdout)


def test_a_build_prunes_the_shims_that_have_long_been_unused(urtrace, client, tmp_path):
    cache, long_ago = tmp_path / "cache", time.time() - 40 * 86_400
    names = {"unused": "0" * 16, "marked": "1" * 16, "loaded": "2" * 16, "no shim": "3" * 16}
    for kind, name in names.items():
        (folder := cache / name).mkdir(mode=0o700, parents=True)
        (folder / "liburtrace.so").touch()
        if kind != "no shim":
            folder.with_suffix(".lock").touch()
        if kind != "loaded":
            os.utime(folder / "liburtrace.so", (long_ago, long_ago))
        if kind != "marked":
            os.utime(folder, (long_ago, long_ago))
    shim = Path(urtrace("shim", "--", client, URTRACE_CACHE=cache).stdout.strip())
    assert [kind for kind, name in names.items() if not [*cache.glob(f"{name}*")]] == ["unused"]
    os.utime(shim.parent, (long_ago, long_ago))
    assert execute(client, UR_ADAPTERS_FORCE_LOAD=shim).returncode == 0
    assert shim.parent.stat().st_mtime > long_ago + 86_400
