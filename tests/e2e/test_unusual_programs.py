"""Programs with their own signal handlers, allocators, stacks or sanitizers.

urtrace must neither disturb such a program, nor be misled by it.
"""

import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from cases import assert_silent, cases_in
from commands import compile_c, execute
from runtimes import (
    NEWEST,
    PROGRAMS,
    PYTHONS,
    ROOT,
    RUNTIMES,
    cpu_device,
    opencl_driver,
    prefix_of,
    require,
)

HOSTS = PROGRAMS / "hosts"
AWKWARD, OWNERS, ENDINGS = (HOSTS / f"{name}.c" for name in ("awkward", "owners", "endings"))
OWN_MALLOC = HOSTS / "own_malloc.c"
UNDECIDED = ("behind_many_kinds_of_block", "in_a_pool_of_its_own", "with_no_address_space_left")
PROFILES = ["default", "deep"]


@pytest.fixture
def run_host(urtrace, opencl_program):
    """Runs a case on 2025.3's driver. Later drivers leak, and take over the program's SIGSEGV."""

    def run(source, case, variant="ok", *flags, build=(), wrapper=(), **variables):
        command = [*wrapper, opencl_program(source, *build), case, variant]
        return urtrace(
            "run", *flags, "--", *command, **cpu_device(require(RUNTIMES / "dpcpp")) | variables
        )

    return run


def leaks_in(outcome):
    return sorted((each["bytes"], each["severity"]) for each in outcome.report["findings"])


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("case", list(cases_in("hosts/awkward.c")), ids=str)
def test_a_program_runs_as_without_urtrace(run_host, case, profile):
    assert_silent(run_host(AWKWARD, case.name, "ok", "--profile", profile))


def test_a_programs_own_malloc_is_not_taken_for_glibcs(run_host):
    flags = "--profile", "deep"
    assert_silent(run_host(AWKWARD, "allocates_beside_copies", "ok", *flags, build=[OWN_MALLOC]))


@pytest.mark.parametrize("profile", PROFILES)
def test_leak_sanitizer_finds_nothing_of_the_shims(run_host, profile):
    flags, build = ["--profile", profile], ["-fsanitize=address"]
    assert_silent(run_host(AWKWARD, "allocates_beside_copies", "ok", *flags, build=build))


@pytest.mark.parametrize("profile", PROFILES)
def test_valgrind_finds_nothing_of_the_shims(urtrace, client, profile):
    valgrind = require(Path(shutil.which("valgrind") or "/usr/bin/valgrind"))
    command = [valgrind, "-q", "--leak-check=full", client, "kernel", "k", "query", "freed-pointer"]
    outcome = urtrace("run", "--profile", profile, "--", *command)
    assert "usm-use-after-free" in outcome.rules
    # The dynamic loader draws an error of its own for each $ORIGIN.
    complaints = re.split(
        r"(?m)^==\d+== \n", "".join(re.findall(r"(?m)^(?:==|--)\d+.*\n", outcome.stderr))
    )
    assert [each for each in complaints if each and "is_dst" not in each] == []


def test_the_shim_takes_little_of_the_room_for_thread_local_variables(urtrace):
    shim = urtrace("shim", "--runtime", prefix_of(NEWEST)).stdout.strip()
    listing = execute("readelf", "--segments", "--dyn-syms", "--wide", shim).stdout
    assert "__tls_get_addr" not in listing  # which may call malloc
    assert int(re.search(r"\n +TLS +(\w+ +){5}", listing)[1], 16) <= 256


# ---- Crashes, and libraries that are unloaded ----


def test_a_crash_inside_malloc_is_no_hang(run_host):
    outcome = run_host(ENDINGS, "aborts_inside_malloc_on_a_new_thread")
    assert (outcome.status, outcome.rules) == (128 + signal.SIGABRT, ["crash"])


def test_a_handler_runs_although_the_crash_cannot_be_logged(run_host):
    assert run_host(ENDINGS, "handles_a_crash_while_the_loader_is_locked").status == 7


def test_a_finding_names_the_library_that_was_loaded_then(run_host, tmp_path):
    for name in ("one", "two"):
        (source := tmp_path / f"{name}.c").write_text(
            "void *clSVMAlloc(void *, long, long, int);\n"
            "void leak(void *context) { clSVMAlloc(context, 1, 8, 0); }\n"
        )
        compile_c("-shared", "-fPIC", source, "-o", source.with_suffix(".so"))
    findings = run_host(ENDINGS, "loads_two_plugins_in_turn").alarms
    assert sorted(Path(each["stack"][0]["file"]).name for each in findings) == ["one.c", "two.c"]


# ---- Memory that the program still points to at its exit ----


@pytest.mark.parametrize("case", list(cases_in("hosts/owners.c")), ids=str)
def test_what_a_program_keeps_is_not_called_lost(run_host, case):
    outcome = run_host(OWNERS, case.name, "bug")
    kept = "warning" if case.name in UNDECIDED else "note"
    lost = "warning" if case.name == "with_no_address_space_left" else "error"
    assert leaks_in(outcome) == [(100, kept), (200, lost)]
    assert outcome.report["unchecked"].get("leaks_undecided", 0) == [kept, lost].count("warning")


def test_a_stub_for_malloc_is_not_taken_for_another_allocator(run_host):
    outcome = run_host(OWNERS, "from_a_pointer_to_malloc", "bug", build=["-no-pie", "-fno-pic"])
    assert leaks_in(outcome) == [(100, "note"), (200, "error")]


def test_jemallocs_blocks_are_followed(run_host):
    jemalloc = require(Path("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2"))
    outcome = run_host(OWNERS, "down_a_long_list", "bug", wrapper=["env", f"LD_PRELOAD={jemalloc}"])
    assert leaks_in(outcome) == [(100, "note"), (200, "error")]


def test_a_sanitizers_blocks_are_followed(run_host):
    build, options = ["-fsanitize=address"], {"ASAN_OPTIONS": "detect_leaks=0"}
    outcome = run_host(OWNERS, "in_a_large_block", "bug", build=build, **options)
    assert leaks_in(outcome) == [(100, "note"), (200, "error")]


def test_blocks_of_no_known_size_leave_a_leak_undecided(run_host):
    outcome = run_host(OWNERS, "in_a_large_block", build=[OWN_MALLOC])
    assert (outcome.status, leaks_in(outcome)) == (0, [(100, "warning")])
    assert "the search for its owner gave up" in outcome.stderr


@pytest.mark.parametrize("version", PYTHONS)
def test_pythons_objects_are_followed(urtrace, version):
    python = require(ROOT / "build" / "pythons" / version / "bin" / "python")
    outcome = urtrace("run", "--", python, HOSTS / "owners.py", "bug", **opencl_driver("intel"))
    kept = [(size, "note") for size in (0, 1, 2)]
    assert leaks_in(outcome) == [*kept, (100, "error"), (200, "error")]


def test_pythons_objects_are_followed_when_it_calls_cs_exit(urtrace):
    script = f"exec(open({str(HOSTS / 'owners.py')!r}).read()); ctypes.PyDLL(None).exit(0)"
    outcome = urtrace("run", "--", sys.executable, "-c", script, **opencl_driver("intel"))
    assert_silent(outcome)
