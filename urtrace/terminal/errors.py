"""Errors: those that are the user's to fix, and the exit statuses."""

from enum import IntEnum


class InputError(Exception):
    """Bad usage, configuration or input. The message names the cause and the cure."""


def complaint_of(error: InputError | OSError) -> str:
    """The message for an error that ends a command. Any use of a path may raise an OSError."""
    if isinstance(error, InputError):
        return str(error)
    subject = f"cannot use {error.filename}" if error.filename else "cannot go on"
    return f"{subject}: {error.strerror or error}."


class ExitStatus(IntEnum):
    PASSED = 0
    BAD_INPUT = 2
    FINDINGS = 23
    INCOMPLETE = 24
