"""Source: turns OpenCL C into SPIR-V with clang and llvm-spirv, as the driver would read it."""

import os
import re
import shlex
import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from urtrace.kernels.ir import SOURCE_FILE

_SECONDS = 60
_IN_A_RUNTIME = "bin/compiler"
_CLANG = (
    "-target spir64-unknown-unknown -x cl -c -emit-llvm -o - -w -H -O1 -fno-vectorize "
    "-fno-slp-vectorize -fgnu89-inline -gline-tables-only "
    "-Wno-implicit-function-declaration -Wno-int-conversion -Wno-incompatible-pointer-types"
)
_TRANSLATOR = "--spirv-ext=+SPV_INTEL_subgroups,+SPV_KHR_linkonce_odr -o - -"
# No other option reaches the compiler, since a trace may come from anywhere.
_WITH_VALUE = ("-D", "-U", "-I")
_KNOWN_OPTION = re.compile(
    r"-[DUI].+|-cl-(std=(?i:CL(C\+\+)?)[\d.]*|single-precision-constant|fast-relaxed-math|mad-enable"
    r"|finite-math-only|unsafe-math-optimizations|no-signed-zeros)",
    re.S,
)
_CONDITION = re.compile(rb"^[ \t]*#[ \t]*(?:el)?if(?:.*\\\n)*.*", re.M)
# What only the driver's own compiler knows.
_VENDOR_MACRO = re.compile(
    rb"\b(?:__(?:NV|AMD|amd|gfx|GPU|CPU|x86|i386|aarch64|ARM|arm|SSE|AVX|INTEL|SPIR|clang|GNUC"
    rb"|Intel|has_)|POCL|FP_FAST_FMA|CL_DEVICE_)"
)
_LATER_LANGUAGE = re.compile(rb"__OPENCL_C_VERSION__.*(?:\b[23]00\b|CL_VERSION_[23])|__opencl_c_")
_DEVICE_MACRO = re.compile(rb"\bcl_|__opencl_c_|__OPENCL_VERSION__|__IMAGE_SUPPORT__")
_INCLUDED = re.compile(rb"^\.+ (.*)", re.M)


class TargetDevice(NamedTuple):
    """A device, by its answers to queries."""

    version: bytes
    extensions: bytes
    features: bytes  # each a version, and a name in 64 bytes
    has_images: bytes
    address_bits: bytes


class SourceBuild(NamedTuple):
    options: bytes
    time: int  # in nanoseconds since 1970
    folder: bytes
    targets: tuple[TargetDevice, ...]


class Tools(NamedTuple):
    clang: str
    translator: str


@cache
def find_tools(prefixes: tuple[Path, ...]) -> Tools | None:
    """They must be of one version, so a pair in one folder comes first."""
    own = (prefix / _IN_A_RUNTIME for prefix in (*prefixes, Path(sys.prefix)))
    folders = [*map(Path, os.get_exec_path()), *own]
    translators = [path for folder in folders for path in _programs(folder, "llvm-spirv")]
    beside = (
        (each.with_name(each.name.replace("llvm-spirv", "clang")), each) for each in translators
    )
    apart = ((folder / "clang", each) for each in translators for folder in folders)
    pairs = (pair for pair in (*beside, *apart) if os.access(pair[0], os.X_OK))
    return next((Tools(*map(str, pair)) for pair in pairs), None)


def compile_source(text: bytes, build: SourceBuild, tools: Tools) -> bytes | None:
    """None if it fails, or might not be the code that the driver has built."""
    try:
        options = list(_known(shlex.split(os.fsdecode(build.options))))
        if not _is_certain(text, options, build.targets):
            return None
        command = [tools.clang, *_CLANG.split(), *_macros(build.targets[0]), *options, "-"]
        folder = build.folder if os.path.isdir(build.folder) else b"/"
        compiled = _run(command, f'#line 1 "{SOURCE_FILE}"\n'.encode() + text.rstrip(b"\0"), folder)
        included = (os.path.join(folder, each) for each in _INCLUDED.findall(compiled.stderr))
        if any(os.stat(each).st_mtime_ns > build.time for each in included):
            return None
        return _translate(compiled.stdout, tools)
    except (OSError, ValueError, struct.error, subprocess.SubprocessError):
        return None


def translate_bitcode(bitcode: bytes, tools: Tools) -> bytes | None:
    try:
        return _translate(bitcode, tools)
    except (OSError, subprocess.SubprocessError):
        return None


def _translate(bitcode: bytes, tools: Tools) -> bytes:
    return _run([tools.translator, *_TRANSLATOR.split()], bitcode, b"/").stdout


def _programs(folder: Path, name: str) -> list[Path]:
    """With any version after the name, the highest first."""
    paths = [folder / name, *sorted(folder.glob(f"{name}-[0-9]*"), reverse=True)]
    return [path for path in paths if os.access(path, os.X_OK)]


def _known(words: Iterable[str]) -> Iterator[str]:
    words = iter(words)
    for word in words:
        option = word + next(words, "") if word in _WITH_VALUE else word
        if _KNOWN_OPTION.fullmatch(option):
            yield option


def _is_certain(text: bytes, options: list[str], targets: tuple[TargetDevice, ...]) -> bool:
    conditions = b"\n".join(_CONDITION.findall(text))
    has_language = any(each.startswith("-cl-std") for each in options)
    return (
        {int.from_bytes(each.address_bits, "little") for each in targets} == {64}
        and not _VENDOR_MACRO.search(conditions)
        and (has_language or not _LATER_LANGUAGE.search(conditions))
        and (len(set(targets)) == 1 or not _DEVICE_MACRO.search(conditions))
    )


def _macros(target: TargetDevice) -> list[str]:
    features = (name.partition(b"\0")[0] for _, name in struct.iter_unpack("I64s", target.features))
    names = re.findall(r"\w+", b" ".join([target.extensions, *features]).decode("ascii", "ignore"))
    major, minor, *_ = map(int, re.findall(rb"\d+", target.version))
    return [
        *("-Xclang", ",".join(["-cl-ext=-all", *(f"+{name}" for name in names)])),
        *(f"-D{name}=1" for name in names if name.startswith("cl_")),
        f"-D__OPENCL_VERSION__={major}{minor}0",
        f"-{'D' if any(target.has_images) else 'U'}__IMAGE_SUPPORT__",
    ]


def _run(command: list[str], given: bytes, folder: bytes) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        command, input=given, cwd=folder, capture_output=True, timeout=_SECONDS, check=True
    )
