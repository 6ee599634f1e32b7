"""Report files, whose extension picks their format."""

import contextlib
import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from urtrace.config.settings import Config
from urtrace.files import outputs
from urtrace.files.paths import real_path
from urtrace.terminal.errors import InputError

if TYPE_CHECKING:  # it is slow to import, and reports are prepared before the program starts
    from urtrace.check.verdict import Verdict

_FORMATS = {".json": "json_report", ".sarif": "sarif", ".xml": "junit"}  # imported if asked for


def require_format(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(
            f"cannot tell the format of the report {path}. End its name in {' or '.join(_FORMATS)}."
        )


def write_report(path: Path, verdict: "Verdict") -> None:
    module = importlib.import_module(f"urtrace.reports.{_FORMATS[path.suffix.lower()]}")
    outputs.write(path, module.render(verdict))


def withdraw_report(path: Path, config: Config) -> None:
    """Replace an earlier report with an incomplete one, which CI finds if this run is killed."""
    if os.path.isfile(path) and not outputs.is_stream(path):
        from urtrace.check.verdict import Verdict

        try:
            write_report(path, Verdict(config, allow_empty=True, gaps=["the run did not finish"]))
        except InputError:
            with contextlib.suppress(OSError):
                os.truncate(real_path(path), 0)  # which needs no space
