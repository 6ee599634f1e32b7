"""Announcing an allocator's pieces, from Python and C. programs/sycl/pieces.cpp has more cases."""

import sys

import pytest
from cases import assert_caught, assert_silent, cases_in, file_and_line, line_of
from commands import execute
from runtimes import PROGRAMS, RUNTIMES, cpu_device

SCRIPT = PROGRAMS / "jobs" / "pieces.py"
USER = """
#include "urtrace.h"
int main(void) {
  char bytes[8];
  URTRACE_PIECE_ALLOC(bytes, sizeof bytes);
  URTRACE_PIECE_FREE(bytes);
  return 7;
}
"""


def test_python(run, device):
    assert execute(sys.executable, SCRIPT, **device).returncode == 0
    assert_silent(run("--", sys.executable, SCRIPT))
    (finding,) = run("--", sys.executable, SCRIPT, "bug").alarms
    assert "piece#1 (pDst) ends 1 byte past its 256 bytes" in finding["message"]
    assert file_and_line(finding) == (SCRIPT.name, line_of(SCRIPT, "the copy"))
    assert file_and_line(finding["related"][0]) == (SCRIPT.name, line_of(SCRIPT, "the first"))


@pytest.mark.parametrize("flags", ["-xc -std=c89", "-xc++ -std=c++11", "-xc -DURTRACE_DISABLE"])
def test_the_header_does_nothing_without_urtrace(tmp_path, flags):
    (tmp_path / "urtrace.h").write_text(execute(sys.executable, "-m", "urtrace.pieces").stdout)
    strict = "-Wall", "-Wextra", "-pedantic", "-Werror"
    built = execute("cc", *flags.split(), *strict, "-", "-ldl", cwd=tmp_path, stdin=USER)
    assert (built.stderr, execute(tmp_path / "a.out").returncode) == ("", 7)


def test_deep_sees_an_overrun_that_data_decides(urtrace, sycl_program):
    (case,) = (each for each in cases_in("sycl/pieces.cpp") if each.name == "gather_in_a_piece")
    command = "--", sycl_program(case.source), case.name, "bug"
    assert_silent(urtrace("run", *command, **cpu_device(RUNTIMES / "dpcpp")))
    outcome = urtrace("run", "--profile", "deep", *command, **cpu_device(RUNTIMES / "dpcpp"))
    line = line_of(case.source, "which only deep sees")
    assert_caught(outcome, type(case)(case.source, case.name, "kernel-out-of-bounds", line))
