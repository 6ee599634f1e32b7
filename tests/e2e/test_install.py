"""urtrace as a user installs it: in its own environment, far from the checkout and the program.

Nothing is on its PATH, so it has no compiler and no symbolizer but those that it brings.
"""

import shutil
import sys
from pathlib import Path

import pytest
from cases import assert_caught, assert_silent, cases_in
from commands import execute, outcome_of
from installing import install
from matrix import ci_takes
from runtimes import PROGRAMS, opencl_driver

OPENCL_CASE = "marker_is_no_barrier"


@pytest.mark.parametrize("source", ci_takes(["wheel", "git"], "wheel"))
def test_main_job_from_an_installed_copy(
    device, builds, c_program, opencl_program, tmp_path, source
):
    install(home := tmp_path / "a folder with spaces", source, "compiler")

    urtrace, program = home / "venv" / "bin" / "urtrace", [sys.executable, "my script.py"]
    shutil.copy(PROGRAMS / "jobs" / "dangling.py", home / "my script.py")
    report = home / "report.json"
    variables = {"URTRACE_CACHE": home / "cache", "URTRACE_REPORT": report, "URTRACE_LOG": 1}
    variables |= {"OCL_ICD_FILENAMES": device["OCL_ICD_FILENAMES"], "cwd": home}
    variables |= {"PATH": urtrace.parent, "CC": "", "ZIG_GLOBAL_CACHE_DIR": builds / "zig"}
    shim = execute(urtrace, "shim", "--runtime", sys.prefix, **variables).stdout.strip()
    for command, extra in (
        ([urtrace, "run", "--", *program], {}),
        (program, {"UR_ADAPTERS_FORCE_LOAD": shim}),
    ):
        outcome = outcome_of(execute(*command, **variables, **extra), report)
        report.unlink()
        assert outcome.status == 23, outcome.stderr
        assert "urEnqueueUSMMemcpy(" in outcome.stderr
        assert outcome.alarms[0]["stack"][0]["file"].endswith("my script.py")

    assert (home / "venv/share/cmake/urtrace/urtrace-config.cmake").is_file()

    # This shim is built by clang, where the other tests' are by gcc.
    for case in cases_in("ur/*.c"):
        if case.name in ("pool_kept_until_exit", "host_writes_a_read_mapping"):
            command = [urtrace, "run", "--runtime", sys.prefix, "--", c_program(case.source)]
            given = variables | device
            assert_caught(outcome_of(execute(*command, case.name, "bug", **given), report), case)
            assert_silent(outcome_of(execute(*command, case.name, "ok", **given), report))

    # This environment has no oneAPI runtime, and the only headers are the user's own.
    case, headers = (
        next(each for each in cases_in("opencl/ordering.c") if each.name == OPENCL_CASE),
        home / "headers",
    )
    if source == "wheel":
        shutil.copytree(Path(sys.prefix, "include", "CL"), headers / "CL")
        variables |= opencl_driver("pocl") | {"PATH": variables["PATH"], "CPATH": headers}
        command = [urtrace, "run", "--", opencl_program(case.source), case.name, "bug"]
        assert_caught(outcome_of(execute(*command, **variables), report), case)
        assert len(list(home.glob("cache/*/liburtrace.so"))) == 2
        assert len(list(home.glob("cache/*/libur_private_loader.so"))) == 1
