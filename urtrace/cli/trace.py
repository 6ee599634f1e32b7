"""The `trace` command: prints a command's calls as UR's own tracer does."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from urtrace.api.support import RunTarget
from urtrace.api.ur.discover import find_runtime
from urtrace.check.verdict import Verdict
from urtrace.cli import COMMANDS, options
from urtrace.cli.command_line import files_named
from urtrace.config.profiles import load_profile
from urtrace.config.spelling import closest
from urtrace.files import outputs
from urtrace.run.command import find_program
from urtrace.run.launch import start_command
from urtrace.run.process import Session
from urtrace.run.supervisor import supervise
from urtrace.terminal.errors import InputError, complaint_of
from urtrace.terminal.text import say
from urtrace.terminal.units import UNITS
from urtrace.views.reader import conclude
from urtrace.views.ur_tracer import PlainStyle, PlainTracer

_MOCK = "libur_adapter_mock.so"
_USUAL_FOLDERS = (".", "../lib", "/lib", "/usr/local/lib", "/usr/lib")  # as in UR's tracer


@click.command("trace", context_settings={"allow_interspersed_args": False})
@click.option("--filter", metavar="REGEX", help="Only functions whose whole name matches.")
@click.option("--profiling", is_flag=True, help="Print how long each call took.")
@click.option(
    "--time-unit", type=click.Choice([*UNITS, "auto"]), default="auto", help="For --profiling."
)
@click.option("--json", is_flag=True, help="Write the Trace Event Format.")
@click.option("--file", type=options.PATH, metavar="FILE", help="Write here, not to stderr.")
@click.option("--stdout", is_flag=True, help="Write to stdout, not to stderr.")
@click.option("--no-args", is_flag=True, help="Leave out the arguments.")
@click.option("--print-begin", is_flag=True, help="Also print each call as it begins.")
@click.option("--adapter", "adapters", multiple=True, metavar="FILE", help="Use this adapter.")
@click.option("--mock", is_flag=True, help=f"Use {_MOCK}.")
@click.option("--libpath", multiple=True, type=options.PATH, help="Look for adapters here.")
@click.option("--recursive", is_flag=True, help="Look in the subfolders of --libpath too.")
@options.runtime
@options.headers
@click.argument("words", metavar="COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    filter: str | None,
    file: Path | None,
    stdout: bool,
    adapters: tuple[str, ...],
    mock: bool,
    libpath: tuple[Path, ...],
    recursive: bool,
    runtime: Path | None,
    headers: Path | None,
    words: tuple[str, ...],
    **styling: Any,
) -> None:
    """Print a command's calls and check nothing, as UR's own urtrace does."""
    _require_program(words[0])
    if file and stdout:
        raise InputError("--file and --stdout both say where to write. Give only one.")
    style = PlainStyle(_compiled(filter), **styling)
    names = [_MOCK] * mock + list(adapters)
    beside_loader = find_runtime(words, runtime, headers).loader.parent if names else Path()
    files = [_find_adapter(name, libpath, recursive, beside_loader) for name in names]
    verdict = Verdict(load_profile("trace"))
    target = RunTarget(words, runtime, headers, ",".join(map(str, files)) or None)
    if file:
        outputs.require_apart([file], files_named(words))
    destination = file or Path("/dev/stdout" if stdout else "/dev/stderr")
    _trace(target, style, destination, verdict)
    if not verdict.calls:
        say("the command never called Unified Runtime")
    status = conclude(verdict.gaps)
    if verdict.signal and verdict.failure:
        say(verdict.failure)
    sys.exit(verdict.program_status or status)


def _trace(target: RunTarget, style: PlainStyle, destination: Path, verdict: Verdict) -> None:
    """If a write fails once the command has run, the trace is incomplete. That is no bad input."""
    has_run = False
    try:
        with outputs.replacing(destination) as stream:
            tracer = PlainTracer(stream, style, is_shown=outputs.is_stream(destination))
            try:
                with start_command(target, verdict.config) as started:
                    supervise(started, Session(verdict, tracer))
            except OSError as error:  # `replacing` would blame the destination for it
                raise InputError(complaint_of(error)) from error
            has_run = True
            tracer.close()
    except InputError as error:
        if not has_run:
            raise
        if not isinstance(error.__cause__, BrokenPipeError):  # a reader such as `head` may quit
            verdict.gaps.append(str(error))


def _require_program(name: str) -> None:
    """A word that names no program may be a misspelt command of urtrace's."""
    if not (shutil.which(name) or os.path.exists(name)) and (nearest := closest(name, COMMANDS)):
        raise InputError(f"there is no command {name}. Did you mean `urtrace {nearest}`?")
    find_program(name)


def _compiled(pattern: str | None) -> re.Pattern[str]:
    try:
        return re.compile(pattern or ".*")
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"--filter {pattern} is no regular expression: {error}.") from error


def _find_adapter(name: str, libpath: Sequence[Path], recursive: bool, beside_loader: Path) -> Path:
    if "/" in name:
        return Path(name)
    given = (each for top in libpath for each in (sorted(top.glob("**/")) if recursive else [top]))
    for folder in (*given, *map(Path, _USUAL_FOLDERS), beside_loader):
        if os.path.isfile(folder / name):
            return folder / name
    raise InputError(f"cannot find the adapter {name}. Name its folder with --libpath.")
