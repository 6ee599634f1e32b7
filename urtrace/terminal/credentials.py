"""Credentials: keeps them out of a command line, since reports and traces get passed around.

A secret can look like anything. So only what is known to be harmless is shown.
"""

import os
import re
from collections.abc import Sequence
from itertools import pairwise

_STARS = b"***"
_MAX_LETTERS = 32  # of a name or a word. Random tokens are longer, or mix in digits and capitals.
_LONG_OPTION = re.compile(rb"--(?:[a-z]{1,16}\d{0,2}(?:(?:[-_.][a-z]|[A-Z])[a-z]{1,15}\d{0,2})*)?")
_VARIABLE = re.compile(rb"[A-Z_]+|[a-z_]+")
_PLAIN_WORD = re.compile(rb"[a-z]{1,12}(?:[-_][a-z]{1,12})*|\d{1,5}")
_PROGRAM = re.compile(rb"[\w./+-]+")


def redacted(words: Sequence[bytes], folder: bytes = b".") -> list[bytes]:
    """`folder` is the command's working folder, in which its words may name files."""

    def is_file(word: bytes) -> bool:
        return os.path.exists(os.path.join(folder, word))

    def shown(word: bytes, is_value: bool) -> bytes:
        name, _, value = word.partition(b"=")
        if not word or is_file(word) or _fits(_LONG_OPTION, word):
            return word
        if value.strip(b"=") and (_fits(_LONG_OPTION, name) or _fits(_VARIABLE, name)):
            return word if is_file(value) else name + b"=" + _STARS
        if re.match(rb"-[A-Za-z]", word):  # its value may follow at once, as in -psecret
            return word[:2] + _STARS * (len(word) > 2)
        return word if not is_value and _fits(_PLAIN_WORD, word) else _STARS

    program = [w if _PROGRAM.fullmatch(w) or is_file(w) else _STARS for w in words[:1]]
    return program + [shown(word, _takes_value(before)) for before, word in pairwise(words)]


def _fits(pattern: re.Pattern[bytes], word: bytes) -> bool:
    return len(word) <= _MAX_LETTERS and bool(pattern.fullmatch(word))


def _takes_value(word: bytes) -> bool:
    return word.startswith(b"-") and word != b"--" and b"=" not in word
