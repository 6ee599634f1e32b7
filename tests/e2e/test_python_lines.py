"""Python's frames, in each CPython that dpctl supports."""

import pytest
from world import NEWEST, PROGRAMS, ROOT, execute, line_of, prefix_of, require

HOST = PROGRAMS / "jobs" / "host.py"
FUNCTIONS = ["<module>", "größe", "生成", "coroutine", "__init__", "in_thread"]


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14"])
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


def test_shim_needs_nothing_of_python(urtrace):
    shim = urtrace("shim", "--runtime", prefix_of(NEWEST)).stdout.strip()
    dynamic = execute("readelf", "--dynamic", "--dyn-syms", "--wide", shim).stdout
    assert "libc.so" in dynamic
    assert ("libpython" in dynamic, " Py" in dynamic, " _Py" in dynamic) == (False, False, False)
