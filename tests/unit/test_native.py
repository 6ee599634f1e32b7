"""The shim's C: that it compiles cleanly, keeps to its layers, and asserts its locks' order."""

import platform
import re
import shutil
import signal
import subprocess
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from commands import execute
from matrix import ci_takes
from runtimes import NEWEST, PROGRAMS, RELEASES, prefix_of, require

from urtrace.api.opencl.binding import opencl_binding
from urtrace.api.opencl.discover import find_headers
from urtrace.api.ur.binding import binding_of
from urtrace.api.ur.discover import find_runtime
from urtrace.shim.build import COMPILE_FLAGS
from urtrace.shim.generate import NATIVE, generate
from urtrace.shim.protocol_header import protocol_header
from urtrace.testing import api_in

ARM = "aarch64-linux-gnu-gcc"
# A folder may use itself, and those on the lines above its own.
LAYERS = [["base"], ["record"], ["track"], ["host", "kernel", "leaks"], ["ur", "opencl"]]
LEVELS = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}


@pytest.fixture
def compile_shim(header_of, opencl_header_of, tmp_path):
    def compile_files(release, compiler, patterns, *flags):
        """Returns the folder that has the generated files, and any objects."""
        header = header_of(release)
        ur = binding_of(header, {"getter": {f.name: 0 for f in api_in(header).functions}})
        opencl = opencl_binding(opencl_header_of(release))
        files = generate(ur.api + opencl.api, [ur, opencl], {"api_version": header.version})
        for name, text in {**files, "protocol.h": protocol_header()}.items():
            (tmp_path / name).write_text(text)
        include = find_runtime(prefix=prefix_of(release))[1].parent
        usual = (
            *COMPILE_FLAGS,
            "-Werror",
            "-iquote.",
            f"-I{find_headers(include)}",
            f"-I{include}",
        )
        for path in (p for each in patterns for p in [*NATIVE.glob(each), *tmp_path.glob(each)]):
            target = f"{path.parent.name}.{path.stem}.o"
            run = execute(compiler, *usual, *flags, "-c", path, "-o", target, cwd=tmp_path)
            assert (run.returncode, run.stderr) == (0, "")
        return tmp_path

    return compile_files


def uses_among(objects):
    """For each file, as folder/name: the other files whose symbols it needs."""
    owners, needed = {}, {}
    for path in objects:
        name = path.stem.replace(".", "/")
        symbols = [line.split()[:2] for line in execute("nm", "-gP", path).stdout.splitlines()]
        owners |= {symbol: name for symbol, kind in symbols if kind not in "Uwv"}
        needed[name] = {symbol for symbol, kind in symbols if kind in "Uwv"}
    return {name: {owners[s] for s in symbols if s in owners} for name, symbols in needed.items()}


def breaches_in(uses):
    def may_use(user, used):
        return user == used or LEVELS[used] < LEVELS[user]

    pairs = [(user, used) for user, all_used in uses.items() for used in all_used]
    found = [pair for pair in pairs if not may_use(*(each.split("/")[0] for each in pair))]
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        found.append(tuple(error.args[1]))
    return found


def test_each_file_uses_only_the_layers_below_it_and_in_no_circle(compile_shim):
    uses = uses_among(compile_shim(NEWEST, "cc", ["*/*.c"], "-fPIC").glob("*.o"))
    assert len(uses) == len([*NATIVE.glob("*/*.c")])
    assert "record/log" in uses["track/quarantine"]
    for path in NATIVE.glob("*/*.[ch]"):
        included = re.findall(r'#include "(\w+/\w+\.h)"', path.read_text())
        uses[str(path.relative_to(NATIVE))] = set(included)
    assert breaches_in(uses) == []


@pytest.mark.parametrize(
    "uses",
    [
        {"record/log": {"host/pages"}},
        {"host/pages": {"kernel/shadow"}},
        {"record/log": {"record/stack"}, "record/stack": {"record/log"}},
    ],
    ids=["upwards", "sideways", "a circle"],
)
def test_a_breach_of_the_layers_is_found(uses):
    assert len(breaches_in(uses)) == 1


@pytest.mark.parametrize("level", ci_takes(["-O0", "-O2"], "-O0"))
def test_it_compiles_for_arm_without_a_warning(compile_shim, level):
    is_cross = platform.machine() != "aarch64"
    compiler = require(Path(shutil.which(ARM) or f"/usr/bin/{ARM}")) if is_cross else "cc"
    assert any(compile_shim(NEWEST, compiler, ["*/*.c"], "-fPIC", level).glob("*.o"))


@pytest.mark.parametrize("release", ci_takes(RELEASES, RELEASES[0], NEWEST))
def test_what_depends_on_the_headers_compiles_without_a_warning(compile_shim, release):
    folder = compile_shim(release, "cc", ["generated.c", "ur/*.c", "opencl/*.c"], "-fsyntax-only")
    wrappers = re.findall(
        r"^static \w+ wrap_.*?^}", (folder / "generated.c").read_text(), re.M | re.S
    )
    branches = {
        each for body in wrappers for each in re.findall(r"\b(?:if|while|for) \(!?[\w.]+", body)
    }
    # Whatever else is decided is decided by the hooks, in C.
    assert branches == {
        "if (!call_enter",
        "while (instrument_next_run",
        "while (call.is_due",
        "if (call_may_retry",
        "if (call.result",
    }


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ("FREEING_LOCK", "PAGES_LOCK", 0),
        ("PAGES_LOCK", "PAGES_LOCK", 0),
        ("PAGES_LOCK", "FREEING_LOCK", -signal.SIGABRT),
        ("STACKS_LOCK", "STACKS_LOCK", -signal.SIGABRT),
    ],
)
def test_locks_must_be_taken_in_the_order_of_their_ranks(tmp_path, first, second, status):
    source = f'#include "base/lock.c"\nint main() {{ LOCKED({first}); {{ LOCKED({second}); }} }}'
    command = ["cc", *COMPILE_FLAGS, "-DURTRACE_CHECK_LOCKS", "-xc", "-", "-o", tmp_path / "locks"]
    subprocess.run(command, input=source.encode(), check=True)
    run = execute(tmp_path / "locks")
    assert (run.returncode, "is taken while" in run.stderr) == (status, bool(status))


def test_a_command_stays_pending_when_new_events_take_the_addresses_of_its_handles(tmp_path):
    (tmp_path / "protocol.h").write_text(protocol_header())
    source, program = PROGRAMS / "reused_handle.c", tmp_path / "reused"
    subprocess.run(["cc", *COMPILE_FLAGS, f"-I{tmp_path}", source, "-o", program], check=True)
    assert execute(program).returncode == 0
