"""The traced command line: which files it names, and whether it runs only some tests."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from urtrace.files.programs import shell_words

_OWN_FLAG = re.compile(r"--urtrace-(?:report|baseline|write-baseline)\b|\bURTRACE_\w+=")
_SELECTING = {
    "ctest": re.compile(
        r"-[RELI]|--(?:tests|exclude|label)-(?:regex|exclude|information|from-file)|--rerun-failed"
    ),
    "pytest": re.compile(r"-[km]|--(?:lf|last-failed|deselect|ignore)|[^-].*::"),
}


def files_named(command: Sequence[str]) -> Iterator[Path]:
    """The program, its standard input, and each file in its words or in a part of one."""
    names = {"/dev/stdin", *filter(None, map(shutil.which, command))}
    for words in (command, _inner_words(command)):
        for before, word in pairwise(["", *words]):
            # These name urtrace's own files, as the flags of `urtrace run` do.
            if not (_OWN_FLAG.search(word) or _OWN_FLAG.fullmatch(before)):
                names |= {word, word.partition("=")[2], *re.split("[=,:@]", word)}
                names |= {word[2:]} if word.startswith("-") else set()
    return map(Path, filter(os.path.isfile, names))


def selects_tests(command: Sequence[str]) -> bool:
    """Whether the command has CTest or pytest run only some tests, as far as its flags show."""
    words = _inner_words(command)
    return any(
        any(map(flags.match, words[at + 1 :]))
        for at, word in enumerate(words)
        if (flags := _SELECTING.get(os.path.basename(word)))
    )


def _inner_words(command: Sequence[str]) -> list[str]:
    """Splits each word as a shell would, since any may be the script of an `sh -c`."""
    words: list[str] = []
    for word in command:
        try:
            words += list(shell_words(word))
        except ValueError:  # a quote that is not closed
            words.append(word)
    return words
