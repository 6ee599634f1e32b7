"""Origins: pairs each binary that a program saves with the code that it was built from.

When this run or a later one loads that binary, the checker reads the code in its place. So a
program gets one verdict, whether its own cache is cold or warm. The other side is the shim's
origins.c.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
import zstandard

from urtrace.kernels.binaries.containers import contents_of
from urtrace.kernels.given_code import GivenCode
from urtrace.kernels.source.bitcode import translate_bitcode
from urtrace.kernels.source.compiler import compile_later
from urtrace.kernels.source.front_ends import FrontEnd, find_front_ends
from urtrace.run.origin_cache import origin_cache
from urtrace.state.objects.programs import Programs
from urtrace.trace.protocol import BinaryRequest
from urtrace.trace.records import Origin, Process, Request

_MAX_BYTES = 5 << 20  # of a record, so that it fits in a chunk of a trace


class Origins:
    def __init__(self, process: Process, programs: Programs, are_saved: bool) -> None:
        self._cache = origin_cache(Path(os.fsdecode(process.model)).parents[1])
        self._programs, self._are_saved = programs, are_saved
        self._loaded: list[tuple[BinaryRequest, bytes]] = []

    def reply(self, sent: Request) -> bytes:
        """The shim needs no answer. It waits so that the origin is kept before the program can
        pass the binary on, and is in the log before the program can use it."""
        request = msgspec.msgpack.decode(sent.data, type=BinaryRequest)
        try:
            binary = Path(os.fsdecode(request.file)).read_bytes()
        except OSError:  # the shim has stopped waiting
            return b""
        if request.is_saved:
            self._save(request, binary)
        else:
            self._loaded.append((request, binary))
        return b""

    def take_records(self) -> Iterator[Origin]:
        """A trace gets the SPIR-V, so that its check needs no cache and no compiler."""
        while self._loaded:
            request, binary = self._loaded.pop(0)
            origin = self._cache.get(binary)
            if self._are_saved and request.driver:
                front_ends = find_front_ends((Path(os.fsdecode(request.driver)).resolve(),))
                whole = _compiled(origin, front_ends) if origin else _translated(binary, front_ends)
                origin = whole if whole and _fits(whole) else origin
            if not origin and not request.is_first:  # the log has only the first device's binary
                origin = _only(GivenCode(zstandard.compress(binary, 1), "binary"))
            origin = origin if origin and _fits(origin) else Origin(0, 0, [], None)
            yield msgspec.structs.replace(origin, program=request.program, device=request.device)

    def _save(self, request: BinaryRequest, binary: bytes) -> None:
        if not (program := self._programs.at(request.program)):
            return
        program = program.on(request.device)
        origin = Origin(0, 0, list(program.modules.items()), program.options)
        # A driver may hand back what it was given, which says nothing of where that came from.
        itself = zstandard.compress(binary, 1)
        if program.modules and all(e.data != itself for e in program.modules) and _fits(origin):
            self._cache.put(binary, origin)


def _fits(origin: Origin) -> bool:
    return len(msgspec.msgpack.encode(origin)) <= _MAX_BYTES


def _only(code: GivenCode) -> Origin:
    return Origin(0, 0, [(code, {})], None)


def _compiled(origin: Origin, front_ends: tuple[FrontEnd, ...]) -> Origin:
    def with_spirv(code: GivenCode) -> GivenCode:
        if not code.build or code.build.spirv is not None or not front_ends:
            return code
        spirv = compile_later(code.data, code.build, front_ends)
        return code._replace(
            build=code.build._replace(spirv=spirv and zstandard.compress(spirv, 1))
        )

    modules = [(with_spirv(code), constants) for code, constants in origin.modules]
    return msgspec.structs.replace(origin, modules=modules)


def _translated(binary: bytes, front_ends: tuple[FrontEnd, ...]) -> Origin | None:
    spirv = translate_bitcode(contents_of(binary).bitcode, front_ends)
    return _only(GivenCode(zstandard.compress(spirv, 1), "spirv")) if spirv else None
