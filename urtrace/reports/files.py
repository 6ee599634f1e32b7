"""Report files, whose extension picks their format."""

import importlib
import os
from collections.abc import Iterable
from pathlib import Path

from urtrace.errors import InputError
from urtrace.verdict import Verdict

_FORMATS = {".json": "json_report", ".sarif": "sarif", ".xml": "junit"}  # imported if asked for


def prepare_reports(paths: Iterable[Path]) -> None:
    """Refuse before the run what could not be written after it."""
    for path in paths:
        if path.suffix.lower() not in _FORMATS:
            raise InputError(
                f"cannot tell the format of the report {path}. "
                f"End its name in {' or '.join(_FORMATS)}."
            )
        prepare_file(path)


def prepare_file(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(path, error.strerror) from error
    if path.is_dir():
        raise _unwritable(path, "it is a folder")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise _unwritable(path, "permission denied")


def write_reports(verdict: Verdict, paths: Iterable[Path]) -> None:
    for path in paths:
        module = importlib.import_module(f"urtrace.reports.{_FORMATS[path.suffix.lower()]}")
        write_file(path, module.render(verdict))


def write_file(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise _unwritable(path, error.strerror) from error


def _unwritable(path: Path, cause: str | None) -> InputError:
    return InputError(f"cannot write {path}: {cause}. Name another file.")
