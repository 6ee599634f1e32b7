"""Python's frames, in each CPython from 3.10 on."""

import pytest
from cases import line_of
from commands import compile_c, execute
from runtimes import NEWEST, PROGRAMS, PYTHONS, ROOT, prefix_of, require

HOST = PROGRAMS / "jobs" / "host.py"
FUNCTIONS = ["<module>", "größe", "生成", "coroutine", "__init__", "in_thread"]


@pytest.mark.parametrize("version", PYTHONS)
def test_finding_names_the_python_line(run, version):
    python = require(ROOT / "build" / "pythons" / version / "bin" / "python")
    prefix = prefix_of(NEWEST)
    outcome = run("--runtime", prefix, "--", python, HOST, prefix / "lib" / "libur_loader.so.0")
    assert (outcome.status, outcome.rules) == (23, ["usm-leak"] * len(FUNCTIONS))
    stacks = {finding["bytes"]: finding["stack"] for finding in outcome.report["findings"]}
    for size, function in enumerate(FUNCTIONS, 1):
        wanted = {"function": function, "file": str(HOST), "line": line_of(HOST, f"# {size}")}
        assert stacks[size][0] == wanted | {"library": None}
    assert [frame["function"] for frame in stacks[5]] == ["__init__", "<module>"]


def test_a_python_whose_frames_cannot_be_read_is_counted(run, app, tmp_path):
    (tmp_path / "next.c").write_text('const char *Py_GetVersion(void) { return "3.99.0"; }')
    compile_c("-shared", "-fPIC", tmp_path / "next.c", "-o", tmp_path / "next.so")
    outcome = run("--", "env", "LD_PRELOAD=./next.so", app)
    assert outcome.report["unchecked"] == {"processes_without_python_lines": 1}


def test_shim_needs_nothing_of_python(urtrace):
    shim = urtrace("shim", "--runtime", prefix_of(NEWEST)).stdout.strip()
    dynamic = execute("readelf", "--dynamic", "--dyn-syms", "--wide", shim).stdout
    assert "libc.so" in dynamic
    assert ("libpython" in dynamic, " Py" in dynamic, " _Py" in dynamic) == (False, False, False)
