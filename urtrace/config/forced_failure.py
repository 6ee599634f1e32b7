"""Forced failures: which calls `--fail` names, and with which error they are to fail."""

import re
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from urtrace.api.model import Api, Function
from urtrace.api.overlay import meaning_of
from urtrace.api.results import ResultCodes, bare_error
from urtrace.config.spelling import near_miss
from urtrace.terminal.errors import InputError

_MAX_LETTERS = 2000  # of all --fail values together, which the shim keeps in a fixed buffer
_FORM = re.compile(
    r"(?P<functions>[\w*?\[\]]+)"
    r"(?::(?P<first>\d{1,18})(?:(?P<on>\.\.)(?P<last>\d{1,18})?)?)?"
    r"(?:[:=](?P<error>[A-Za-z]\w*))?",
    re.ASCII,
)


class ForcedFailure(NamedTuple):
    text: str
    functions: str  # a glob pattern
    turns: range  # which of the matching calls fail, counted from 1
    error: str | None

    def error_for(self, api: Api, function: Function) -> int | None:
        """The error that this function is to fail with, or None if it does not match. A program
        cannot recover from a failed release or free, so a wildcard does not match those."""
        if not fnmatchcase(function.name, self.functions):
            return None
        if function.name != self.functions and meaning_of(function).part("Release", "Free"):
            return None
        results = ResultCodes(api, function)
        fitting = results.fitting_error()
        return results.errors.get(bare_error(self.error)) if fitting and self.error else fitting

    def mistake(self, api: Api) -> str | None:
        """Why this can match no call of the API, or None if it can match one."""
        if any(self.error_for(api, each) for each in api.functions):
            return None
        named = [each for each in api.functions if fnmatchcase(each.name, self.functions)]
        if not named:
            near = near_miss(self.functions, [each.name for each in api.functions])
            return f"there is no function {self.functions}.{near}"
        errors = ResultCodes(api, named[0]).errors
        if self.error and bare_error(self.error) not in errors:
            near = near_miss(bare_error(self.error), errors)
            return f"{named[0].name} has no error {self.error}.{near}"
        return f"{self.functions} names nothing that can be made to fail."


def forced_failures(texts: Sequence[str]) -> list[ForcedFailure]:
    """Parse the values of --fail. Raises InputError for a malformed one."""
    if sum(len(text) + 1 for text in texts) > _MAX_LETTERS:
        raise InputError(f"the calls to fail take over {_MAX_LETTERS:,} characters. Use wildcards.")
    return [_parsed(text) for text in dict.fromkeys(texts)]


def _parsed(text: str) -> ForcedFailure:
    if not (match := _FORM.fullmatch(text)):
        raise InputError(
            f"{text[:100]} names no calls to fail. Write FUNCTION[:N][:ERROR], as in "
            "*USM*Alloc:3 or *Finish:2..:DEVICE_LOST."
        )
    first = int(match["first"] or 1)
    is_endless = not match["first"] or (match["on"] and not match["last"])
    turns = range(first, sys.maxsize if is_endless else int(match["last"] or first) + 1)
    if not (first and turns):
        raise InputError(f"{text} names no calls to fail. They count from 1, and ranges ascend.")
    return ForcedFailure(text, match["functions"], turns, match["error"])
