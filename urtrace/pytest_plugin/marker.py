"""Markers: what those of a test, its class and its module ask of urtrace."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pytest

from urtrace.config.spelling import suggestion

_KEYS = ("expect", "ignore", "leaks")


@dataclass
class Wishes:
    expect: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    leaks: bool = False
    mistake: str | None = None


def wishes_of(item: pytest.Item, rules: Collection[str]) -> Wishes:
    """Rules add up, and the nearest marker decides about leaks."""
    wishes = Wishes()
    for marker in reversed(list(item.iter_markers("urtrace"))):
        if marker.args:
            return Wishes(mistake="it takes only keywords: expect=, ignore= and leaks=.")
        for key, value in marker.kwargs.items():
            if key not in _KEYS:
                return _misspelt("keyword", key, _KEYS)
            if key == "leaks":
                wishes.leaks = bool(value)
                continue
            for name in value if isinstance(value, list | tuple | set) else [value]:
                if rules and str(name) not in rules:
                    return _misspelt("rule or family", str(name), rules)
                (wishes.expect if key == "expect" else wishes.ignore).append(name)
    return wishes


def _misspelt(kind: str, name: str, valid: Collection[str]) -> Wishes:
    return Wishes(mistake=f"there is no {kind} {name}. {suggestion(name, valid)}")
