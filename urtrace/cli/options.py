"""Options that several commands take. Each has a twin in the environment."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from urtrace.config import PROFILES, load_profile
from urtrace.errors import InputError
from urtrace.reports.call_log import LogViewer
from urtrace.reports.console import print_verdict
from urtrace.reports.files import prepare_reports, write_reports
from urtrace.reports.terminal import Terminal
from urtrace.session.process import Session
from urtrace.verdict import Verdict

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)


def _option(flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
    twin = f"URTRACE_{flag.removeprefix('--').replace('-', '_').upper()}"
    return click.option(flag, *names, envvar=twin, show_envvar=True, **settings)


log = _option("--log", is_flag=True, help="Print every call.")
trace = _option("--trace", type=PATH, metavar="DIR", help="Save a trace in this folder.")
reports = _option(
    "--report", "reports", type=PATH, multiple=True, metavar="FILE", help="Write a .json report."
)
profile = _option(
    "--profile", type=click.Choice(PROFILES), default="default", help="What runs and what fails."
)
allow_empty = _option("--allow-empty", is_flag=True, help="Pass even if nothing was traced.")
runtime = _option("--runtime", type=PATH, metavar="PREFIX", help="Where the runtime is installed.")
headers = _option("--headers", type=PATH, metavar="DIR", help="The folder of its ur_api.h.")


def start_session(log: bool, reports: Sequence[Path], profile: str, allow_empty: bool) -> Session:
    prepare_reports(reports)
    return Session(
        Verdict(load_profile(profile), allow_empty),
        LogViewer(Terminal(sys.stderr)) if log else None,
    )


def prepare_trace(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot save a trace in {folder}: {error.strerror}. Name another folder."
        ) from error
    if not os.access(folder, os.W_OK):
        raise InputError(
            f"cannot save a trace in {folder}: permission denied. Name another folder."
        )


def conclude(verdict: Verdict, reports: Sequence[Path]) -> int:
    print_verdict(verdict, Terminal(sys.stderr))
    write_reports(verdict, reports)
    return verdict.status
