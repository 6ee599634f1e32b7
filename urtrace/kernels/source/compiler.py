"""The compiler: turns a program's source into SPIR-V, with the driver's macros and arithmetic."""

import os
import re
import struct
import tempfile
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import zstandard

from urtrace.kernels.ir import SOURCE_FILE
from urtrace.kernels.source.build import Dialect, SourceBuild
from urtrace.kernels.source.dialect import (
    FAST_MATH_MACRO,
    VERSION_MACRO,
    has_includes,
    prelude_for,
    sought_files,
)
from urtrace.kernels.source.front_ends import FrontEnd
from urtrace.kernels.source.options import BuildOptions, parse_options
from urtrace.kernels.source.scopes import GROUP_SCOPE, WIDENING, with_explicit_scopes
from urtrace.kernels.spirv.binary import Binary, Instruction, encoded, text_of
from urtrace.kernels.spirv.names import OPCODES, OPENCL

_LENIENT = (
    "-w -Wno-implicit-function-declaration -Wno-int-conversion -Wno-incompatible-pointer-types"
)
_SAME_FILES = b"#if __has_include(<%b>) != %d\n#error\n#endif\n"
FAILURES = OSError, ValueError, LookupError, struct.error
_FMA, _MAD = OPENCL["fma"], OPENCL["mad"]


class Compiled(NamedTuple):
    spirv: bytes  # empty if the compiler has failed
    headers: list[bytes]  # the text of each included file, even after a failure


def compile_source(
    text: bytes,
    build: SourceBuild,
    front_ends: Sequence[FrontEnd],
    folder: bytes = b"/",
    embedded: Mapping[bytes, bytes] = {},
) -> Compiled:
    """Headers are looked for in `embedded`, from the working `folder`, and by the options."""
    with suppress(*FAILURES), tempfile.TemporaryDirectory(prefix="urtrace-") as scratch:
        if int.from_bytes(build.target.address_bits, "little") == 64:
            _write_sources(Path(scratch, "own"), {**embedded, SOURCE_FILE.encode(): text})
            run = partial(_compile, build, front_ends, Path(os.fsdecode(folder)), Path(scratch))
            spirv, headers = run(b"")
            texts = text, build.options, *embedded.values(), *headers
            if spirv and any(GROUP_SCOPE in each for each in texts):
                widened = run(WIDENING).spirv
                spirv = with_explicit_scopes(spirv, widened) if widened else spirv
            return Compiled(spirv, headers)
    return Compiled(b"", [])


@lru_cache(maxsize=64)
def compile_later(source: bytes, build: SourceBuild, front_ends: tuple[FrontEnd, ...]) -> bytes:
    """For a compressed source, after its build. One with includes is compiled only during its
    build, as its headers may have changed since."""
    text = zstandard.decompress(source)
    return b"" if has_includes(text) else compile_source(text, build, front_ends).spirv


def _write_sources(own: Path, sources: Mapping[bytes, bytes]) -> None:
    for name, text in sources.items():
        if not (path := Path(os.path.normpath(own / os.fsdecode(name)))).is_relative_to(own):
            raise ValueError("a header's name leads out of its folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b'#line 1 "%b"\n' % name + text.removeprefix(BOM_UTF8).rstrip(b"\0"))


def _compile(
    build: SourceBuild, front_ends: Sequence[FrontEnd], folder: Path, scratch: Path, more: bytes
) -> Compiled:
    """`more` goes ahead of the source."""
    options, own = parse_options(build.options), scratch / "own"
    main, listing = scratch / "main.cl", scratch / "included"
    inclusion = b'#include "%b"\n' % bytes(own / SOURCE_FILE)
    searched = str(own), ".", *map(os.fsdecode, options.folders)
    sought = {
        file: is_drivers or any((folder / each / os.fsdecode(file)).exists() for each in searched)
        for file, is_drivers in sought_files(build.dialect).items()
    }
    checks = b"".join(_SAME_FILES % each for each in sought.items())
    main.write_bytes(checks + prelude_for(build.dialect, options) + more + inclusion)
    listing.touch()

    flags = [*_LENIENT.split(), *_extensions(build), "-header-include-file", str(listing)]
    flags += (f"-I{each}" for each in searched)
    if build.dialect.fuses_mad and not build.dialect.fuses_expressions:
        flags.append("-ffp-contract=off")
    language = _language(build.dialect, options)
    flags += ["-fgnu89-inline"] * ("++" not in "".join(language))
    # A driver may not search the system's folders, as these compilers do.
    ways = (
        [flags] if all(sought.values()) else [flags, [*flags, "-nostdsysteminc", "-nobuiltininc"]]
    )
    attempts = (each.compile(main, language, way, folder) for each in front_ends for way in ways)
    spirv = next(filter(None, attempts), b"")
    included = {folder / os.fsdecode(each) for each in listing.read_bytes().splitlines()}
    files = (each for each in sorted(included) if each.is_file())
    headers = [each.read_bytes() for each in files if not each.name.startswith("opencl-c")]
    # A driver that fuses in source need not do so for a `mad` in SPIR-V.
    fuses = build.dialect.fuses_expressions or build.dialect.fuses_mad
    return Compiled(fused(spirv, build.dialect.fuses_halves) if spirv and fuses else spirv, headers)


def _language(dialect: Dialect, options: BuildOptions) -> list[str]:
    macros, given = dict(dialect.macros), [each.decode() for each in options.language]
    if (version := macros.get(VERSION_MACRO) or b"").isdigit() and "++" not in "".join(given):
        given = [each for each in given if not each.startswith("-cl-std")]
        given.append(f"-cl-std=CL{int(version) // 100}.{int(version) % 100 // 10}")
    given += ["-cl-fast-relaxed-math"] * bool(macros.get(FAST_MATH_MACRO))
    return given + ["-cl-single-precision-constant"] * (not dialect.has_double_constants)


def _extensions(build: SourceBuild) -> list[str]:
    """The flags that declare the functions of the device's extensions. The prelude has macros."""
    target = build.target
    features = (name.partition(b"\0")[0] for _, name in struct.iter_unpack("I64s", target.features))
    names = re.findall(r"\w+", b" ".join([target.extensions, *features]).decode("ascii", "ignore"))
    if build.dialect.fuses_only_expressions:  # the prelude then has a `mad` for each type
        names += "cl_khr_fp16", "cl_khr_fp64", "__opencl_c_fp64"
    return [
        ",".join(["-cl-ext=-all", *(f"+{name}" for name in names)]),
        *(f"-D{name}=1" for name in dict.fromkeys(names) if name.startswith("cl_")),
        *["-D__IMAGE_SUPPORT__=1"] * any(target.has_images),
    ]


def fused(spirv: bytes, with_halves: bool) -> bytes:
    """The same module, with `fma` for each `mad`."""
    binary, sets, unfused = Binary(spirv), set(), set()
    instructions = list(chain(binary.declarations(), *binary.functions.values()))
    for at, (opcode, operands) in enumerate(instructions):
        if opcode == OPCODES["ExtInstImport"] and text_of(operands[1:]) == b"OpenCL.std":
            sets.add(operands[0])
        elif opcode == OPCODES["TypeFloat"]:
            unfused |= {operands[0]} if operands[1] == 16 and not with_halves else set()
        elif opcode == OPCODES["TypeVector"] and operands[1] in unfused:
            unfused.add(operands[0])
        elif opcode == OPCODES["ExtInst"] and operands[2] in sets and operands[3] == _MAD:
            which = _MAD if operands[0] in unfused else _FMA
            instructions[at] = Instruction(opcode, [*operands[:3], which, *operands[4:]])
    return encoded(binary.version, binary.bound, instructions)
