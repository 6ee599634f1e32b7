"""Programs: those that a command names, and the libraries that they link to."""

import contextlib
import json
import mmap
import os
import re
import shlex
import shutil
import subprocess
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from urtrace.files.paths import start_of, working_folder

_LINKED = re.compile(r"^\s*(\S+) => (/.*) \(0x", re.M)
_MISSING = re.compile(r"^\s*(\S+) => not found$", re.M)
CTEST_FILE = "CTestTestfile.cmake"
_SCRIPT_BYTES = 1 << 16
_MAX_PROGRAMS = 64


def libraries_of(program: Path, pattern: str) -> list[Path]:
    """The libraries that the program links to, and whose names match the pattern."""
    found = _LINKED.findall(_listing_of(program))
    return [Path(path).resolve() for name, path in found if re.match(pattern, name)]


def missing_libraries(program: Path) -> list[str]:
    """The names of those that it links to, and that the dynamic linker does not find."""
    return _MISSING.findall(_listing_of(program))


def _listing_of(program: Path) -> str:
    return _ldd(program, os.environ.get("LD_LIBRARY_PATH"))


@cache
def _ldd(program: Path, search_path: str | None) -> str:
    """Each API asks about the same programs. The answer changes only with the search path."""
    return output_of("ldd", str(program)) if start_of(program).startswith(b"\x7fELF") else ""


def file_holds(path: Path, text: bytes) -> bool:
    """Whether a program or a library has this text in it."""
    if not start_of(path).startswith(b"\x7fELF"):
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(text) >= 0


def programs_in(command: Sequence[str]) -> Iterator[Path]:
    """Every program that the command names: directly, in shell text, in scripts or to CTest."""
    words, folders = deque(command), [working_folder()]
    seen_words: set[str] = set()
    programs, ctest = 0, None
    while words and programs < _MAX_PROGRAMS:
        word = words.popleft()
        if word in seen_words:
            pass
        elif os.path.isdir(word):
            folders.append(folders[0] / word)
        elif program := _program_named(word, folders):
            programs += 1
            yield program
            start = start_of(program, _SCRIPT_BYTES)
            if start.startswith(b"#!") or program.suffix == ".sh":
                folders.append(program.parent)
                words += _words_in(os.fsdecode(start.removeprefix(b"#!")))
            elif program.name == "ctest":
                ctest = program
        else:
            words += _words_in(word)
        seen_words.add(word)
        if ctest and not words:  # last, when every folder is known
            words += _ctest_words(ctest, folders, command)
            ctest = None


def ctest_listing(ctest: Path, *options: str) -> list[tuple[str, list[str]]]:
    """Each test's name and command."""
    listing = output_of(str(ctest), "--show-only=json-v1", *options)
    tests = json.loads(listing, strict=False)["tests"] if listing.startswith("{") else ()
    return [(test["name"], test.get("command", [])) for test in tests]


def _program_named(word: str, folders: list[Path]) -> Path | None:
    if found := shutil.which(word):
        return folders[0] / found
    if "/" not in word and not word.endswith(".sh"):
        return None
    relative = re.sub(r"^.*\$\{?\w+\}?/|^/(?=[^/]+$)", "", word)  # "$here/app", "$(...)/app"
    candidates = (folder / name for folder in folders for name in (word, relative))
    return next((path for path in candidates if os.path.isfile(path)), None)


def shell_words(text: str) -> Iterator[str]:
    """Splits as a shell would. It raises ValueError on reaching a quote that is not closed."""
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return lexer


def _words_in(text: str) -> Iterator[str]:
    for line in text.replace("\0", " ").splitlines():
        with contextlib.suppress(ValueError):
            yield from (word.rpartition("=")[2] for word in shell_words(line))


def _ctest_words(ctest: Path, folders: list[Path], command: Sequence[str]) -> list[str]:
    """The words of the test commands that CTest lists for these folders, or for a preset."""
    queries = [["--test-dir", str(f)] for f in folders if os.path.isfile(f / CTEST_FILE)]
    queries += [["--preset", name] for name in re.findall(r"--preset[ =](\S+)", " ".join(command))]
    tests = (test for query in queries for test in ctest_listing(ctest, *query))
    return [word for _, command in tests for word in command]


def output_of(*command: str, timeout: float | None = None) -> str:
    """Empty if the program is missing, or takes too long."""
    try:
        run = subprocess.run(command, input=b"", capture_output=True, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(run.stdout)
