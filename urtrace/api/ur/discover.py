"""Discovery: finds the runtime that a command will use."""

import json
import os
import re
import shlex
import shutil
import site
import subprocess
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from urtrace.api.ur.runtime import Runtime, loader_under, runtime_of
from urtrace.files.paths import working_folder
from urtrace.terminal.errors import InputError

_PREFIX_VARIABLES = ("CMPLR_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "ONEAPI_ROOT")
_LINKED_RUNTIME = re.compile(r"^\s*lib(?:ur_loader|sycl[\w-]*)\.so\S* => (/.*) \(0x", re.M)
_PYTHON = re.compile(r"python[\d.]*")
_CTEST_FILE = "CTestTestfile.cmake"
_SCRIPT_BYTES = 1 << 16
_MAX_PROGRAMS = 64


def find_runtime(
    command: Sequence[str] = (), prefix: Path | None = None, headers: Path | None = None
) -> Runtime:
    if prefix:
        if loader := loader_under(prefix):
            return runtime_of(loader, headers)
        if os.path.isdir(prefix) and not os.access(prefix, os.X_OK):
            raise InputError(f"cannot look for a runtime in {prefix}: permission denied.")
        raise InputError(
            f"there is no runtime in {prefix}: it has no lib/libur_loader.so.0. "
            "Give --runtime the folder above the one that holds that file."
        )
    for candidate in _prefixes(command):
        if loader := loader_under(candidate):
            return runtime_of(loader, headers)
    raise InputError(
        "found no Unified Runtime (libur_loader.so.0) in the program's libraries, its Python "
        f"environment, LD_LIBRARY_PATH or {', '.join(_PREFIX_VARIABLES)}. Name its prefix with "
        "--runtime, or install one: pip install intel-sycl-rt intel-opencl-rt"
    )


def names_runtime(command: Sequence[str]) -> bool:
    """Whether a program in the command links to a runtime, or is a Python that has one."""
    return any(loader_under(prefix) for each in _programs(command) for prefix in _prefixes_of(each))


def _prefixes(command: Sequence[str]) -> Iterator[Path]:
    """The places to look, the best evidence first."""
    for program in _programs(command):
        yield from _prefixes_of(program)
    yield from (Path(path) for path in os.environ.get("LD_LIBRARY_PATH", "").split(":") if path)
    yield from (Path(os.environ[name]) for name in _PREFIX_VARIABLES if os.environ.get(name))
    yield Path(sys.prefix)
    for name in ("python3", "icpx", "sycl-ls"):
        if found := shutil.which(name):
            yield (working_folder() / found).parent.parent
    yield from map(Path, (site.getuserbase(), "/opt/intel/oneapi", "/usr/local", "/usr"))


def _prefixes_of(program: Path) -> Iterator[Path]:
    if _PYTHON.fullmatch(program.name):
        yield program.parent.parent  # unresolved: a virtual environment links to its base
    elif _start_of(program).startswith(b"\x7fELF"):
        for library in _LINKED_RUNTIME.findall(_output_of("ldd", str(program))):
            yield Path(library).resolve().parent


def _programs(command: Sequence[str]) -> Iterator[Path]:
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
            if (start := _start_of(program)).startswith(b"#!") or program.suffix == ".sh":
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


def _program_named(word: str, folders: list[Path]) -> Path | None:
    if found := shutil.which(word):
        return folders[0] / found
    if "/" not in word and not word.endswith(".sh"):
        return None
    relative = re.sub(r"^.*\$\{?\w+\}?/|^/(?=[^/]+$)", "", word)  # "$here/app", "$(...)/app"
    candidates = (folder / name for folder in folders for name in (word, relative))
    return next((path for path in candidates if os.path.isfile(path)), None)


def _words_in(text: str) -> Iterator[str]:
    for line in text.replace("\0", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            yield from (word.rpartition("=")[2] for word in lexer)
        except ValueError:  # a quote that the line does not close
            continue


def _ctest_words(ctest: Path, folders: list[Path], command: Sequence[str]) -> list[str]:
    """Ask for the tests of each folder in sight, or of the command's preset."""
    queries = [["--test-dir", str(f)] for f in folders if os.path.isfile(f / _CTEST_FILE)]
    queries += [["--preset", name] for name in re.findall(r"--preset[ =](\S+)", " ".join(command))]
    listings = (_output_of(str(ctest), "--show-only=json-v1", *query) for query in queries)
    return [
        word
        for listing in listings
        if listing.startswith("{")
        for test in json.loads(listing)["tests"]
        for word in test.get("command", ())
    ]


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_SCRIPT_BYTES)
    except OSError:
        return b""


def _output_of(*command: str) -> str:
    try:
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError:  # the tool is missing, and the other evidence decides
        return ""
    return os.fsdecode(run.stdout)
