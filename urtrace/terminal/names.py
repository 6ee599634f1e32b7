"""C++ names: demangles them, and shortens them by their structure."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import pycxxfilt

from urtrace.terminal.text import printable

_NOISE = re.compile(
    r"\(anonymous namespace\)::|\b(?:_V1|__cxx11|__1)::|\[abi:\w+\]| \[clone .*\]$"
    r"|\([a-z ]+\)(?=-?\d)"  # the cast before a numeric template argument
)
_WRAPPER = re.compile(r"(?=[\w:]*(?:[wW]rapper|RoundedRangeKernel))[\w:]*<(.*)>")
_OPERATOR = r"\boperator(?:\(\)|\[\]|<=>|->\*?|<<=?|>>=?|[<>]=?|(?: \w+)+)"
_TOKEN = re.compile(rf"{_OPERATOR}|\w+|::|->|.", re.S)
_OPENERS = {">": "<", ")": "(", "}": "{", "]": "["}
_SCOPES = re.compile(r"(?<![\w:])(?:\w+::)+(?=\w)(?!operator\b)")
_FAR_SCOPES = re.compile(r"^(?:\w+::)+(?=\w+::\w)(?!\w+::operator\b)")
_LAMBDA = re.compile(r"[{']lambda.*")
_DEEPEST = 3  # what is nested in more brackets than this is the first to be cut


@lru_cache(maxsize=4096)
def demangled(name: bytes) -> str:
    text = printable(name)
    try:
        readable = pycxxfilt.demangle(text) if text.startswith("_Z") else None
    except ValueError:
        return text
    # SYCL names a kernel by the symbol of its type's name.
    return readable.removeprefix("typeinfo name for ") if readable else text


@lru_cache(maxsize=4096)
def short_name(name: str, room: int) -> str:
    """Shorten a name to `room` characters, dropping its least distinctive parts first."""
    steps: list[Callable[[str], str]] = [
        lambda name: _without_return_type(_NOISE.sub("", name)),
        _without_inner_scopes,
        unwrapped,
        partial(_emptied, "<(", _DEEPEST),
        partial(_FAR_SCOPES.sub, ""),
        partial(_emptied, "(", 0),
        partial(_LAMBDA.sub, "{lambda}"),
        partial(_emptied, "<", 2),
        partial(_SCOPES.sub, "", count=1),
        partial(_emptied, "<", 1),
        partial(_emptied, "<", 0),
        partial(_ends, room),
    ]
    for step in steps:
        if len(name) > room:
            name = step(name)
    return name


def _tokens(name: str) -> Iterator[tuple[str, int]]:
    """Each token with its bracket depth. Inside parentheses, `<` and `>` may be comparisons."""
    opened: list[str] = []
    for token in _TOKEN.findall(name):
        while token == ")" and opened[-1:] == ["<"]:
            opened.pop()
        if opened[-1:] == [_OPENERS.get(token)]:
            opened.pop()
        yield token, len(opened)
        opened += [token] * (token in _OPENERS.values())


def unwrapped(name: str) -> str:
    """A kernel's own name, which SYCL's wrappers have as their last template argument."""
    for _ in range(_DEEPEST):
        if wrapper := _WRAPPER.fullmatch(name):
            tokens = list(_tokens(wrapper[1]))
            start = max((at + 1 for at, each in enumerate(tokens) if each == (",", 0)), default=0)
            name = "".join(token for token, _ in tokens[start:]).strip()
    return name


def _without_return_type(name: str) -> str:
    tokens, start = list(_tokens(name)), 0
    for at, (token, depth) in enumerate(tokens):
        if (token, depth) == (" ", 0):
            start = at + 1
        elif (token, depth) == ("(", 0) and at > start and tokens[at - 1][0] != "decltype":
            return "".join(token for token, _ in tokens[start:])
    return name


def _without_inner_scopes(name: str) -> str:
    outer = re.match(r"[\w:]*", name)
    at = outer.end() if outer else 0
    return name[:at] + _SCOPES.sub("", name[at:])


def _emptied(brackets: str, depth: int, name: str) -> str:
    """The name, with `...` as the contents of these brackets, from this depth on."""
    kept, emptied_at = list[str](), None
    for token, around in _tokens(name):
        if emptied_at is None or around <= emptied_at:
            kept.append(token)
            emptied_at = around if token in brackets and around >= depth else None
        elif kept[-1] != "...":
            kept.append("...")
    return "".join(kept)


def _ends(room: int, name: str) -> str:
    """As many whole tokens as fit, from its start and from its end."""
    half = (room - 3) // 2
    start = re.sub(r"(?<=\W)\w+$", "", name[: half + 1])[:half]
    end = re.sub(r"^\w+(?=\W)", "", name[-half - 1 :])[-half:]
    return f"{start}...{end}"
