import os
import sys
from pathlib import Path

import click

from urtrace.cli import options
from urtrace.errors import ExitStatus, InputError
from urtrace.session.command import Command, find_program, hold_signals, original_environment
from urtrace.session.spool import new_spool
from urtrace.shim.cache import LIBRARY, ensure_shim, force_load_entry
from urtrace.shim.discover import find_runtime
from urtrace.trace.saved import trace_files

_FORCE_LOAD = "UR_ADAPTERS_FORCE_LOAD"


@click.command("run", context_settings={"allow_interspersed_args": False})
@options.log
@options.trace
@options.reports
@options.profile
@options.allow_empty
@options.runtime
@options.headers
@click.option(
    "--adapter",
    envvar="URTRACE_ADAPTER",
    show_envvar=True,
    metavar="FILE[,FILE]",
    help="Use only this adapter, and not those that the runtime would find.",
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    log: bool,
    trace: Path | None,
    reports: tuple[Path, ...],
    profile: str,
    allow_empty: bool,
    runtime: Path | None,
    headers: Path | None,
    adapter: str | None,
    words: tuple[str, ...],
) -> None:
    """Run a command, and check its calls."""
    find_program(words[0])
    session = options.start_session(log, reports, profile, allow_empty)
    adapters = _adapters(adapter)
    shim = ensure_shim(find_runtime(words, runtime, headers))
    if trace and trace_files(trace):
        raise InputError(f"{trace} already holds a trace. Remove it, or name another folder.")
    if trace:
        options.prepare_trace(trace)

    mask = hold_signals()
    with new_spool() as spool:
        environment = original_environment() | {
            _FORCE_LOAD: force_load_entry(shim),
            "URTRACE_SPOOL": str(spool.folder),
            "URTRACE_PROFILE": profile,
            **({"URTRACE_ADAPTER": adapters} if adapters else {}),
        }
        program = Command(words, environment, mask)
        spool.follow(session, trace, program)
        if spool.was_refused and not session.verdict.calls:
            sys.exit(ExitStatus.BAD_INPUT)
        if spool.was_refused:
            session.verdict.gaps.append("a process was refused, for the reason given above")
    session.verdict.program_status = program.status or 0
    sys.exit(options.conclude(session.verdict, reports))


def _adapters(named: str | None) -> str:
    """Adapters that the user force-loads already now go behind the shim."""
    entries = [
        entry.strip("'\"") for entry in (named or os.environ.get(_FORCE_LOAD, "")).split(",")
    ]
    files = [Path(entry).absolute() for entry in entries if entry and Path(entry).name != LIBRARY]
    for file in files:
        if not file.is_file():
            raise InputError(f"there is no adapter {file}. Name a libur_adapter_*.so file.")
    return ",".join(map(str, files)) if len(files) < 2 else ",".join(map(force_load_entry, files))
