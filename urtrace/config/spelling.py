"""Spelling: suggests the valid name for one that is mistyped."""

import difflib
from collections.abc import Collection

_LIKENESS = 0.8  # any lower, and `none` is like `note`
_SHORTEST_START, _LONGEST_NAME = 4, 100


def closest(name: str, valid: Collection[str]) -> str | None:
    """The valid name that was likely meant: a close match, an anagram, or a completion."""
    name, spelt = name[:_LONGEST_NAME].lower(), {each.lower(): each for each in valid}
    near = difflib.get_close_matches(name, spelt, n=1, cutoff=_LIKENESS)
    swapped = [each for each in spelt if sorted(each) == sorted(name)]
    longer = [each for each in spelt if len(name) >= _SHORTEST_START and each.startswith(name)]
    return next(map(spelt.get, near or swapped or longer * (len(longer) == 1)), None)


def suggestion(name: str, valid: Collection[str]) -> str:
    nearest = closest(name, valid)
    return f"Did you mean {nearest}?" if nearest else f"The choices are {', '.join(valid)}."


def unknown(kind: str, name: str, valid: Collection[str]) -> str:
    return f"there is no {kind} {name[:_LONGEST_NAME]}. {suggestion(name, valid)}"


def near_miss(name: str, valid: Collection[str]) -> str:
    """Like `suggestion`, for choices too many to list: empty if none is close."""
    return f" Did you mean {nearest}?" if (nearest := closest(name, valid)) else ""
