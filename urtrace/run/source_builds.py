"""Builds of OpenCL C: learns what a source means to the driver, while the build's call is open.

The checker replies to each of the shim's requests with a kernel that asks the driver about some
macros, until all that matter are known. Headers are read now too, since the program may change them
afterwards. The other side is the shim's source.c.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
import zstandard

from urtrace.kernels.source.build import Dialect, SourceBuild
from urtrace.kernels.source.compiler import compile_source
from urtrace.kernels.source.dialect import (
    MAX_NAMES,
    dialect_in,
    has_includes,
    names_that_matter,
    query_for,
)
from urtrace.kernels.source.front_ends import find_front_ends
from urtrace.kernels.source.options import parse_options
from urtrace.kernels.source.sub_groups import options_for_sub_groups
from urtrace.state.unchecked import Unchecked
from urtrace.trace.protocol import QueryKernel, SourceRequest, packed
from urtrace.trace.records import Compiling, Request, Skipped

_MAX_SPIRV = 4 << 20  # compressed, so that its record fits in a chunk of a trace


class SourceBuilds:
    def __init__(self, are_saved: bool) -> None:
        self._are_saved = are_saved
        self._dialects: dict[tuple[int, int, bytes], Dialect] = {}
        self._learnt: list[tuple[SourceRequest, bytes, SourceBuild]] = []
        self._skipped: list[Skipped] = []

    def reply(self, sent: Request) -> bytes:
        """The build options and the source of the next query kernel for the shim to run, if any."""
        request = msgspec.msgpack.decode(sent.data, type=SourceRequest)
        try:
            return self._next_query(request)
        except (OSError, ValueError):  # with no record, its kernels count as not read
            return b""

    def take_records(self) -> Iterator[Compiling | Skipped]:
        """A trace gets the SPIR-V, so that its check needs no compiler. The program no longer
        waits, so this compiles while the driver builds."""
        while self._skipped:
            yield self._skipped.pop()
        while self._learnt:
            request, text, build = self._learnt.pop(0)
            if self._are_saved and build.spirv is None:
                build, _ = _compiled(request, text, build, {})
            given = request.program, request.options, 0, request.folder, [request.target]
            yield Compiling(*given, request.device, build.dialect, build.spirv)

    def _next_query(self, request: SourceRequest) -> bytes:
        text, *rest = Path(os.fsdecode(request.file)).read_bytes().split(b"\0")[:-1]
        embedded = dict(reversed([*zip(rest[::2], rest[1::2], strict=True)]))  # the first counts
        options, place = parse_options(request.options), (request.device, request.environment)
        if request.asked_with is not None:
            key = *place, request.asked_with
            self._dialects[key] = dialect_in(request.answer, self._dialects.get(key))

        # Without the build's own definitions, the answers serve for other builds too.
        asked_with, known = options.others, self._dialects.get((*place, options.others))
        defined = (name for name, value in (known.macros if known else ()) if value is not None)
        if options.has_quotes or not options.definitions.keys().isdisjoint(defined):
            asked_with, known = request.options, self._dialects.get((*place, request.options))
        names, answered = names_that_matter([text], options), dict(known.macros if known else ())
        if known and names <= answered.keys():
            dialect = known._replace(saw_definitions=asked_with != options.others)
            build = SourceBuild(request.options, request.target, dialect)
            texts = [text]
            if has_includes(text):
                build, texts = _compiled(request, text, build, embedded)
                names = names_that_matter(texts, options)
            if names <= answered.keys():
                macros = tuple(each for each in known.macros if each[0] in names)
                self._learnt.append(
                    (request, text, build._replace(dialect=dialect._replace(macros=macros)))
                )
                is_whole = not has_includes(text) or bool(build.spirv)
                return self._sub_groups(request, texts, is_whole) if request.sub_group_size else b""
        unknown = sorted(names - answered.keys())
        return packed(QueryKernel(asked_with, query_for(unknown[:MAX_NAMES])))

    def _sub_groups(self, request: SourceRequest, texts: list[bytes], is_whole: bool) -> bytes:
        """The last reply of a build, with the options that give its kernels the played size."""
        given = [request.options, *texts]
        if (
            is_whole
            and (options := options_for_sub_groups(given, request.sub_group_size)) is not None
        ):
            return packed(QueryKernel(options, b""))
        self._skipped.append(Skipped(Unchecked.BUILDS_WITHOUT_SUB_GROUP_SIZE.encode()))
        return b""


def _compiled(
    request: SourceRequest, text: bytes, build: SourceBuild, embedded: dict[bytes, bytes]
) -> tuple[SourceBuild, list[bytes]]:
    """The build with its SPIR-V, if there is a compiler, and all the text that went into that."""
    if not (front_ends := find_front_ends((Path(os.fsdecode(request.driver)).resolve(),))):
        return build, [text]
    spirv, headers = compile_source(text, build, front_ends, request.folder, embedded)
    small = zstandard.compress(spirv, 1) if spirv else b""
    return build._replace(spirv=small if len(small) <= _MAX_SPIRV else b""), [text, *headers]
