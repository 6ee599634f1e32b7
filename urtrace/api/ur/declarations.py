"""Header declarations: reads the names and `[...]` annotations that only the text holds."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FUNCTION = re.compile(r"\bUR_APICALL\s+(ur\w+)\(((?:///.*\n|[^/;])*)\);")
_AGGREGATE = re.compile(r"^typedef (?:struct|union|enum)\s+(\w+) \{(.*?)^\}", re.S | re.M)
_DECLARATOR = re.compile(r"(?P<type>\w+)[\s*]+(?P<name>\w+)(?:\[(?P<count>\d+)\])?")
_TAG = re.compile(r"\s*\[((?:[^\[\]]|\[\d*\])*)\]")


class Member(NamedTuple):
    """A parameter or struct member, as written."""

    name: str
    type: str
    stars: int
    length: int  # of an array
    tags: tuple[str, ...]
    code: str

    def arguments_of(self, tag: str) -> list[str]:
        """`arguments_of("range")` of `[range(0, n)]` is `["0", "n"]`."""
        for written in self.tags:
            if written.startswith(f"{tag}("):
                return written[len(tag) + 1 : -1].replace(" ", "").split(",")
        return []


class Declarations:
    def __init__(self, text: str) -> None:
        self._bodies: dict[str, str] = dict(_AGGREGATE.findall(text))
        self.functions: dict[str, list[Member]] = {
            name: _members(body, ",") for name, body in _FUNCTION.findall(text)
        }

    def members(self, struct: str) -> list[Member]:
        return _members(self._bodies[struct], ";")

    def parameter_structs(self) -> list[str]:
        """One for each function, in the header's order."""
        return [name for name in self._bodies if name.endswith("_params_t")]

    def enumerator_tags(self, enum: str) -> dict[str, str]:
        """The leading tag of each enumerator that has one: the type of a query's answer."""
        return {
            name[0]: tags[0]
            for code, comment in _commented(self._bodies[enum], ",")
            if (tags := _tags(comment)) and (name := re.search(r"\bUR_\w+", code))
        }


def _members(body: str, separator: str) -> list[Member]:
    members = []
    for code, comment in _commented(body, separator):
        if match := _DECLARATOR.fullmatch(re.sub(r"\bconst\b", "", code).strip()):
            stars, count = code.count("*"), int(match["count"] or 0)
            members.append(Member(match["name"], match["type"], stars, count, _tags(comment), code))
    return members


def _commented(body: str, separator: str) -> Iterator[tuple[str, str]]:
    """Pair each item with its comment, which trails it (`///<`) or precedes it (`///`)."""
    items, comments = [""], [""]
    for line in body.splitlines():
        code, _, comment = line.partition("///")
        first, *rest = code.split(separator)
        items[-1] += f" {first}"
        items += rest
        comments += [""] * len(rest)
        trails_closed_item = comment.startswith("<") and not items[-1].strip() and len(items) > 1
        comments[-2 if trails_closed_item else -1] += comment.removeprefix("<")
    for item, comment in zip(items, comments, strict=True):
        yield " ".join(item.split()), comment


def _tags(comment: str) -> tuple[str, ...]:
    tags, position = [], 0
    while match := _TAG.match(comment, position):
        tags.append(match[1])
        position = match.end()
    return tuple(tags)
