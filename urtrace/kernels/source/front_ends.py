"""Front ends: the compilers that can turn OpenCL C, or LLVM's bitcode, into SPIR-V."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from urtrace.kernels.source.typed_pointers import with_typed_pointers

Flags = Sequence[str]
_SECONDS = 60
_INTELS_LIBRARY = "libcommon_clang.so*"
_INTELS_PROGRAM = Path(__file__).with_name("opencl_clang.py")
_INTELS_FLAGS = "-triple spir64-unknown-unknown -debug-info-kind=line-tables-only -dwarf-version=4"
# Unless it sees this option, the library turns variables into values, and so hides many that are
# not set. As the value of another option, it does not also mark the code as unoptimised.
_INTELS_FLAGS += " -main-file-name -cl-opt-disable"
_CLANG = "-target spir64-unknown-unknown -x cl -c -emit-llvm -O1 -Xclang -disable-llvm-passes -o -"
_CLANG += " -fno-discard-value-names"
_VERSIONS = [f"-cl-std=CL{each}" for each in ("1.2", "3.0", "2.0", "1.1", "3.1")]
_EXTENSIONS = "--spirv-ext=-all,+SPV_INTEL_subgroups,+SPV_KHR_linkonce_odr"
# With all extensions, Intel's front end makes untyped pointers, and 2025.3 cannot be given fewer.
# It also turns -emit-spirv into a second action, which it then refuses unless that is the value of
# another option.
_OUTPUT, OLDER_OUTPUT = f"-emit-spirv {_EXTENSIONS}", "-main-file-name -emit-spirv -w"


class IntelFrontEnd(NamedTuple):
    """The front end that Intel's CPU runtime ships."""

    library: str
    output: str = _OUTPUT

    def __str__(self) -> str:
        return self.library

    def compile(self, file: Path, language: Flags, flags: Flags, folder: Path) -> bytes:
        """`language` holds OpenCL build options, and `flags` holds options for `clang -cc1`."""
        quoted = " ".join([_INTELS_FLAGS, self.output, *(f'"{each}"' for each in flags)])
        arguments = self.library, " ".join(language), quoted, str(file)
        command = [sys.executable, "-IS", str(_INTELS_PROGRAM), *arguments]
        return with_typed_pointers(_run(command, b"", folder))

    def translate(self, bitcode: bytes) -> bytes:
        """The library takes no bitcode as its input, but links some into an empty source. The two
        must be of one version of the language, which only an attempt shows."""
        with tempfile.TemporaryDirectory(prefix="urtrace-") as scratch:
            source, linked = Path(scratch, "empty.cl"), Path(scratch, "linked.bc")
            source.touch()
            linked.write_bytes(bitcode)
            flags = "-cl-ext=+all", "-mlink-bitcode-file", str(linked)
            attempts = (self.compile(source, [each], flags, source.parent) for each in _VERSIONS)
            return next(filter(None, attempts), b"")


class LlvmFrontEnd(NamedTuple):
    clang: str
    translator: str

    def __str__(self) -> str:
        return f"{self.clang} and {self.translator}"

    def compile(self, file: Path, language: Flags, flags: Flags, folder: Path) -> bytes:
        passed = (word for each in flags for word in ("-Xclang", each))
        command = [self.clang, *_CLANG.split(), "-gline-tables-only", *language, *passed, str(file)]
        return self.translate(_run(command, b"", folder))

    def translate(self, bitcode: bytes) -> bytes:
        return bitcode and _run([self.translator, _EXTENSIONS, "-o", "-", "-"], bitcode, Path("/"))


FrontEnd = IntelFrontEnd | LlvmFrontEnd


@cache
def find_front_ends(near: tuple[Path, ...]) -> tuple[FrontEnd, ...]:
    """The best comes first. `near` are libraries of a driver, whose runtime may have one."""
    folders = dict.fromkeys([*(each.parent for each in near), Path(sys.prefix, "lib")])
    paths = (path for folder in folders for path in sorted(folder.glob(_INTELS_LIBRARY))[:1])
    intels = [IntelFrontEnd(str(each)) for each in paths]
    older = [each._replace(output=OLDER_OUTPUT) for each in intels[:1]]
    return (*intels, *filter(None, [find_llvm(near)]), *older)


@cache
def find_llvm(near: tuple[Path, ...]) -> LlvmFrontEnd | None:
    """The two tools must be of one version, so a pair in one folder comes first."""
    prefixes = [*(prefix for each in near for prefix in each.parents[1:3]), Path(sys.prefix)]
    folders = [*map(Path, os.get_exec_path()), *(each / "bin/compiler" for each in prefixes)]
    translators = [path for folder in folders for path in _programs(folder, "llvm-spirv")]
    beside = ((t.with_name(t.name.replace("llvm-spirv", "clang")), t) for t in translators)
    apart = ((folder / "clang", each) for each in translators for folder in folders)
    pairs = (pair for pair in (*beside, *apart) if os.access(pair[0], os.X_OK))
    return next((LlvmFrontEnd(*map(str, pair)) for pair in pairs), None)


def _programs(folder: Path, name: str) -> Iterable[Path]:
    """The programs called NAME or NAME-VERSION: the plain one, and then the highest version."""
    paths = [folder / name, *sorted(folder.glob(f"{name}-[0-9]*"), reverse=True)]
    return [path for path in paths if os.access(path, os.X_OK)]


def _run(command: list[str], given: bytes, folder: Path) -> bytes:
    """The command's output, which is empty if it fails."""
    try:
        return subprocess.run(
            command, input=given, cwd=folder, capture_output=True, timeout=_SECONDS, check=True
        ).stdout
    except (OSError, ValueError, subprocess.SubprocessError):
        return b""
