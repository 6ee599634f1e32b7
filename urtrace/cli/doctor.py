"""The `doctor` command: says what urtrace has found on this machine, and what is missing."""

import platform
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import click

from urtrace.api.registry import INJECTED_APIS
from urtrace.api.support import RunTarget
from urtrace.check.symbols import find_symbolizer
from urtrace.cli import options
from urtrace.kernels.source.front_ends import find_front_ends
from urtrace.shim.cache import ensure_shim
from urtrace.shim.compiler import find_compiler
from urtrace.shim.sources import find_sources
from urtrace.terminal.errors import ExitStatus, InputError, complaint_of
from urtrace.terminal.screen import Terminal
from urtrace.terminal.text import printable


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
    examine("protection", _page_protection, "warning")
    examine("watchpoints", _watchpoints, "warning")
    target = RunTarget(words, runtime, headers)
    try:
        found = find_sources(target)
    except InputError:
        found = {}
    for api in INJECTED_APIS:
        for label, find in api.examine(target, found.get(api.name), find_compiler).items():
            examine(label, find, "warning" if found else "error")
    is_ready = found and can_build and examine("shim", lambda: ensure_shim(found))
    examine("source kernels", _source_tools, "warning")
    sys.exit(ExitStatus.PASSED if is_ready else ExitStatus.BAD_INPUT)


def _symbolizer() -> str:
    if tool := find_symbolizer():
        return tool
    raise InputError("findings will have no lines. Install llvm-symbolizer or addr2line.")


def _source_tools() -> str:
    if front_ends := find_front_ends(()):
        return str(front_ends[0])
    raise InputError(
        "OpenCL C is read only on Intel's CPU driver. "
        "Install intel-opencl-rt, or clang and llvm-spirv of one version."
    )


def _page_protection() -> str:
    if platform.machine() != "x86_64":
        raise InputError("The host's own accesses are seen only on x86-64.")
    return "covers the pages of USM, and the whole pages of plain memory"


def _watchpoints() -> str:
    _page_protection()
    command = [sys.executable, "-Pm", "urtrace.shim.watchpoints"]
    probe = subprocess.run(command, capture_output=True, text=True, check=False)
    if not probe.returncode:
        return "cover small variables, and partial pages of plain memory"
    raise InputError(
        f"perf_event_open is refused ({probe.stderr.strip() or 'it kills the process'}), so "
        "small variables are not watched. That needs Linux 5.19, kernel.perf_event_paranoid "
        "of 2 or less, and in a container CAP_PERFMON."
    )
