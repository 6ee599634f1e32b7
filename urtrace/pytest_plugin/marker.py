"""Markers: what those of a test, its class and its module ask of urtrace."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pytest

from urtrace.config.forced_failure import forced_failures
from urtrace.config.spelling import suggestion

_KEYS = ("expect", "ignore", "leaks", "fail")


@dataclass
class Wishes:
    expect: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    leaks: bool = False
    fail: list[str] = field(default_factory=list)
    mistake: str | None = None


def wishes_of(item: pytest.Item, rules: Collection[str], leaks: bool) -> Wishes:
    """Rules and failures add up, and the nearest marker decides about leaks."""
    wishes = Wishes(leaks=leaks)
    for marker in reversed(list(item.iter_markers("urtrace"))):
        if marker.args:
            return Wishes(mistake="it takes only keywords: expect=, ignore=, leaks= and fail=.")
        for key, value in marker.kwargs.items():
            if key not in _KEYS:
                return _misspelt("keyword", key, _KEYS)
            if key == "leaks":
                wishes.leaks = bool(value)
                continue
            for name in map(str, value if isinstance(value, list | tuple | set) else [value]):
                if key != "fail" and rules and name not in rules:
                    return _misspelt("rule or family", name, rules)
                getattr(wishes, key).append(name)
    try:
        forced_failures(wishes.fail)
    except ValueError as error:
        return Wishes(mistake=f"{error}.")
    return wishes


def _misspelt(kind: str, name: str, valid: Collection[str]) -> Wishes:
    return Wishes(mistake=f"there is no {kind} {name}. {suggestion(name, valid)}")
