"""The `doctor` command: says what urtrace has found on this machine, and what is missing."""

import json
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from urtrace.api.registry import INJECTED_APIS
from urtrace.api.support import RunTarget
from urtrace.check.symbols import find_symbolizer
from urtrace.cli import options
from urtrace.kernels.reasons import Reason
from urtrace.kernels.source.front_ends import find_front_ends
from urtrace.shim.cache import ensure_shim
from urtrace.shim.compiler import find_compiler
from urtrace.shim.sources import find_sources, runtime_folders
from urtrace.terminal.errors import ExitStatus, InputError, complaint_of
from urtrace.terminal.installing import install_command
from urtrace.terminal.screen import Terminal
from urtrace.terminal.text import printable

_CACHE = "URTRACE_CACHE"


@click.command("doctor")
@options.runtime
@options.headers
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def command(runtime: Path | None, headers: Path | None, words: tuple[str, ...]) -> None:
    """Say what was found and what is missing, and try a kernel."""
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
        os.environ.update(api.offer(target, runtime_folders(found), must_be_cpu=False).variables)
    used, has_device = [api for api in INJECTED_APIS if api.is_linked(words)], False
    is_ready = bool(found) and can_build
    for api in (each for each in INJECTED_APIS if each.name in found or each in used or not used):
        is_needed = api in used or not found
        for label, find in api.examine(target, found.get(api.name), find_compiler).items():
            is_found = examine(label, find, "error" if is_needed else "warning")
            is_ready &= is_found or not is_needed
            has_device |= is_found and label == "devices"
    is_ready = is_ready and examine("shim", lambda: ensure_shim(found))
    examine("source kernels", _source_tools, "warning")
    # A device that only Level Zero or CUDA has cannot run the trial, and is usable all the same.
    trial = next(filter(None, (api.trial() for api in INJECTED_APIS if is_ready)), None)
    if is_ready and (trial or not has_device):
        flags = [f"--runtime={each}" for each in runtime_folders(found)]
        flags += [f"--headers={headers}"] * bool(headers)
        is_ready = examine("kernel", lambda: _try_kernel(trial, flags))
    sys.exit(ExitStatus.PASSED if is_ready else ExitStatus.BAD_INPUT)


def _symbolizer() -> str:
    if tool := find_symbolizer():
        return shlex.join(tool)
    raise InputError(f"findings will have no lines in C or C++. {_run_to_install('compiler')}")


def _source_tools() -> str:
    if front_ends := find_front_ends(()):
        return str(front_ends[0])
    raise InputError(f"OpenCL C is read only on Intel's CPU driver. {_run_to_install('cpu')}")


def _run_to_install(extra: str) -> str:
    return f"Run `{install_command(extra)}`."


def _try_kernel(trial: list[str] | None, flags: list[str]) -> str:
    """Run a real kernel under urtrace, with none of the project's settings."""
    if not trial:
        raise InputError(f"there is no device to run one on. {_run_to_install('cpu')}")
    own = "URTRACE_", *(api.variable for api in INJECTED_APIS)
    kept = {n: v for n, v in os.environ.items() if not n.startswith(own) or n == _CACHE}
    with tempfile.TemporaryDirectory(prefix="urtrace-") as folder:
        config, report = Path(folder, "urtrace.yaml"), Path(folder, "report.json")
        config.touch()
        flags = [*flags, f"--config={config}", f"--report={report}"]
        command = [sys.executable, "-Pm", "urtrace", "run", *flags, "--", *trial]
        run = subprocess.run(command, env=kept, capture_output=True, errors="replace", check=False)
        if run.returncode:
            raise InputError(f"a small kernel has failed. {' '.join(run.stderr.splitlines()[-2:])}")
        result = json.loads(report.read_text())
    device, why = run.stdout.strip(), result["kernels"][0]["reason"]
    if not why:
        return f"it ran on {device}, and was checked inside"
    if why == Reason.NOT_CPU.words:
        return f"it ran on {device}. By default only a CPU device has its kernels checked inside"
    raise InputError(f"it ran on {device}, but was not checked: {why}. {_run_to_install('cpu')}")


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
