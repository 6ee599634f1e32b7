"""Errors that are the user's to fix, and the exit statuses."""

from enum import IntEnum


class InputError(Exception):
    """Bad usage, configuration or input. The message names the cause and the cure."""


class ExitStatus(IntEnum):
    PASSED = 0
    BAD_INPUT = 2
    FINDINGS = 23
    INCOMPLETE = 24
