"""The `doctor` command: says what urtrace has found on this machine, and what is missing."""

import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import click

from urtrace.api.opencl.discover import NO_HEADERS, find_headers
from urtrace.api.ur.discover import find_runtime
from urtrace.api.ur.header import Header
from urtrace.api.ur.runtime import Runtime
from urtrace.check.symbols import find_symbolizer
from urtrace.cli import options
from urtrace.kernels.source.front_ends import find_front_ends
from urtrace.run.untraced import why_opencl_is_unseen
from urtrace.shim.cache import ensure_shim
from urtrace.shim.compiler import find_compiler
from urtrace.shim.sources import Sources, find_sources
from urtrace.terminal.errors import ExitStatus, InputError, complaint_of
from urtrace.terminal.screen import Terminal
from urtrace.terminal.text import printable

_DEVICE_SECONDS = 60


@click.command("doctor")
@options.runtime
@options.headers
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def command(runtime: Path | None, headers: Path | None, words: tuple[str, ...]) -> None:
    """Say what was found, and what is missing."""
    terminal = Terminal(sys.stdout)

    def examine(name: str, find: Callable[[], object], if_missing: str = "error") -> bool:
        try:
            role, state, detail = "success", "found", find()
        except (InputError, OSError) as error:
            role, state, detail = if_missing, "missing", complaint_of(error)
        terminal.add(f"{terminal.paint(role, f'{state:7}')}  {name:14}  {printable(str(detail))}")
        terminal.flush()
        return state == "found"

    can_build = examine("C compiler", lambda: shlex.join(find_compiler()))
    examine("symbolizer", _symbolizer, "warning")
    examine("page traps", _page_traps, "warning")
    examine("watchpoints", _watchpoints, "warning")
    try:
        found = find_sources(words, runtime, headers)
    except InputError:
        found = Sources(None, None)
    lack = "warning" if any(found) else "error"
    examine(
        "runtime", lambda: (found.runtime or find_runtime(words, runtime, headers)).loader, lack
    )
    if ur := found.runtime:
        examine("header", lambda: ur.header)
    examine("OpenCL", lambda: _opencl(found.opencl_headers or find_headers(), words), lack)
    is_ready = any(found) and can_build and examine("shim", lambda: ensure_shim(found))
    examine("source kernels", _source_tools, "warning")
    if ur:
        examine("devices", lambda: _devices(ur), "warning")
    sys.exit(ExitStatus.PASSED if is_ready else ExitStatus.BAD_INPUT)


def _symbolizer() -> str:
    if tool := find_symbolizer():
        return tool
    raise InputError("findings will have no lines. Install llvm-symbolizer or addr2line.")


def _opencl(headers: Path | None, words: tuple[str, ...]) -> Path:
    if cause := why_opencl_is_unseen(words, has_layer=True) if headers else NO_HEADERS:
        raise InputError(cause)
    return Path(headers or "", "CL")


def _source_tools() -> str:
    if front_ends := find_front_ends(()):
        return str(front_ends[0])
    raise InputError(
        "OpenCL C is read only on Intel's CPU driver. "
        "Install intel-opencl-rt, or clang and llvm-spirv of one version."
    )


def _page_traps() -> str:
    if platform.machine() != "x86_64":
        raise InputError("--profile deep sees the host's own accesses only on x86-64.")
    return "--profile deep protects USM, and the inner pages of plain memory"


def _watchpoints() -> str:
    _page_traps()
    command = [sys.executable, "-Pm", "urtrace.shim.watchpoints"]
    probe = subprocess.run(command, capture_output=True, text=True, check=False)
    if not probe.returncode:
        return "--profile deep watches small variables, and the ends of plain memory"
    raise InputError(
        f"perf_event_open is refused ({probe.stderr.strip() or 'it kills its caller'}), so "
        "--profile deep misses small variables. It needs Linux 5.19, kernel.perf_event_paranoid "
        "of 2 or less, and in a container CAP_PERFMON."
    )


def _devices(runtime: Runtime) -> str:
    facts = Header(runtime.header, find_compiler()).listing_facts()
    try:
        listing = subprocess.run(
            [sys.executable, "-Pm", "urtrace.api.ur.devices", runtime.loader, *map(str, facts)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_DEVICE_SECONDS,
            check=False,
        ).stdout
    except subprocess.TimeoutExpired:
        listing = b""
    if listing.strip():
        return "; ".join(os.fsdecode(listing).splitlines())
    cpu = runtime.loader.with_name("libintelocl.so")
    cure = f"set OCL_ICD_FILENAMES={cpu}" if cpu.exists() else "pip install intel-opencl-rt"
    raise InputError(f"the runtime sees no device. For the CPU, {cure}")
