"""The `urtrace` marker: combines those of a test, its class and its module."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pytest

from urtrace.config.forced_failure import forced_failures
from urtrace.config.spelling import unknown
from urtrace.terminal.errors import InputError

_KEYS = ("expect", "ignore", "leaks", "fail")


@dataclass
class Marker:
    expect: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    leaks: bool = False
    fail: list[str] = field(default_factory=list)


def marker_of(item: pytest.Item, rules: Collection[str], leaks: bool) -> Marker:
    """Rules and failures add up, and the nearest marker decides about leaks."""
    marker = Marker(leaks=leaks)
    for mark in reversed(list(item.iter_markers("urtrace"))):
        if mark.args:
            raise InputError("it takes only keywords: expect=, ignore=, leaks= and fail=.")
        for key, value in mark.kwargs.items():
            if key not in _KEYS:
                raise InputError(unknown("keyword", key, _KEYS))
            if key == "leaks":
                marker.leaks = bool(value)
                continue
            for name in map(str, value if isinstance(value, list | tuple | set) else [value]):
                if key != "fail" and rules and name not in rules:
                    raise InputError(unknown("rule or family", name, rules))
                getattr(marker, key).append(name)
    forced_failures(marker.fail)
    return marker
