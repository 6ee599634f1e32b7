"""The log filter: which calls the log shows and how, live or from a trace."""

import re
import sys
from fnmatch import fnmatchcase

from msgspec import Struct, structs

from urtrace.terminal.errors import InputError

_RANGE = re.compile(r"(\d{1,18})|(\d{0,18})(?:\.\.|-|:)(\d{0,18})")
_OBJECT = re.compile(r"[a-z_]+#\d+")
MAX_CONTEXT = 10_000


class LogFilter(Struct, frozen=True, forbid_unknown_fields=True):
    """A call is shown if it passes every field, and it passes a list if any entry matches."""

    functions: tuple[str, ...] = ()  # glob patterns
    exclude: tuple[str, ...] = ()
    threads: tuple[int, ...] = ()
    processes: tuple[int, ...] = ()
    tests: tuple[str, ...] = ()  # glob patterns, or parts of a name
    calls: str | None = None
    objects: tuple[str, ...] = ()
    failures: bool = False
    hide_queries: bool = False
    around: tuple[str, ...] = ()  # glob patterns for rules
    context: int = 5
    stacks: bool = False
    json: bool = False

    def __post_init__(self) -> None:
        if not self.call_range():
            raise InputError(f"the range of calls {self.calls} is empty. Put the lower end first.")
        if wrong := [name for name in self.objects if not _OBJECT.fullmatch(name)]:
            raise InputError(
                f"{wrong[0]} is not an object's name. Write it as in the log: event#12."
            )
        if not 0 <= self.context <= MAX_CONTEXT:
            raise InputError(f"the context must be from 0 to {MAX_CONTEXT:,} calls.")

    def overridden_by(self, other: "LogFilter") -> "LogFilter":
        """This filter, with each field replaced that `other` sets, as flags override a file."""
        defaults = structs.asdict(LogFilter())
        given = structs.asdict(other).items()
        return structs.replace(self, **{key: new for key, new in given if new != defaults[key]})

    def call_range(self) -> range:
        match = _RANGE.fullmatch(self.calls or "..")
        if not match:
            raise InputError(f"{self.calls} is not a call range. Write 100..200, 100.. or ..200.")
        only, first, last = match.groups()
        return range(int(only or first or 0), int(only or last or sys.maxsize - 1) + 1)

    def wants_function(self, name: str) -> bool:
        is_named = not self.functions or _fits(name, self.functions)
        return is_named and not _fits(name, self.exclude)

    @property
    def looks_ahead(self) -> bool:
        """Whether the trace must be read twice, since leaks are known only at its end."""
        return bool(self.around or self.objects)

    @property
    def leaves_out(self) -> bool:
        return self != LogFilter(context=self.context, stacks=self.stacks, json=self.json)

    def wants_process(self, pid: int) -> bool:
        return not self.processes or pid in self.processes

    def wants_test(self, name: str | None) -> bool:
        # A test's name often holds brackets, which as a pattern would not match themselves.
        return not self.tests or bool(
            name and (_fits(name, self.tests) or any(part in name for part in self.tests))
        )

    def is_around(self, rule: str) -> bool:
        return _fits(rule, self.around)


def _fits(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
