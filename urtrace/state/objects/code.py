"""Code: finds what there is to read of a program, in whichever form it was given."""

import os
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from pathlib import Path

import zstandard

from urtrace.kernels.analysis.walk import Modules
from urtrace.kernels.binaries.containers import Contents, contents_of
from urtrace.kernels.binaries.sycl_images import SyclImages
from urtrace.kernels.binaries.ze_info import KernelMetadata, metadata_of
from urtrace.kernels.given_code import GivenCode
from urtrace.kernels.ir import IrModule
from urtrace.kernels.kernel import read_module
from urtrace.kernels.ptx.module import PtxModule
from urtrace.kernels.source.bitcode import translate_bitcode
from urtrace.kernels.source.compiler import compile_later
from urtrace.kernels.source.front_ends import FrontEnd, find_front_ends
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.symbols import KernelSymbols
from urtrace.state.libraries import Library, library_of, name_of
from urtrace.state.objects.binary_caches import switches_in
from urtrace.state.program import Program
from urtrace.state.stacks import Stacks
from urtrace.state.unchecked import Unchecked

_NEAR_COMPILERS = (Library.LOADER, Library.CPU_DRIVER)
_MAX_KEPT = 4  # in each cache of large unpacked modules


class CodeFinder:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._images = cache(SyclImages)
        self._spirv = lru_cache(_MAX_KEPT)(read_module)
        self._ptx = lru_cache(_MAX_KEPT)(PtxModule)
        self._unpacked = lru_cache(_MAX_KEPT)(zstandard.decompress)
        self._contents = lru_cache(_MAX_KEPT)(contents_of)

    def modules_of(self, program: Program, kernel: bytes) -> Modules:
        modules: dict[IrModule, dict[int, bytes]] = {}
        for code, constants in program.modules.items():
            if code.form != "binary":
                if module := self._readable(code):
                    modules[module] = constants
                continue
            found = (each for each in self._behind(code, kernel) if each)
            if behind := next((each for each in found if each.entry_point(kernel)), None):
                # The binary was specialized when it was built, with values that are not known.
                ids = behind.spec_ids.values() if isinstance(behind, SpirvModule) else ()
                modules[behind] = dict.fromkeys(ids, b"")
        return modules

    def symbols_of(self, program: Program, kernel: bytes, stack: int) -> KernelSymbols:
        """`stack` has created the kernel. The symbols outlive the program, and do not keep it."""
        given = tuple(program.modules)
        modules = partial(self.modules_of, Program(program.modules), kernel)
        return KernelSymbols(kernel, given, modules, partial(self._advice_on_lines, given, stack))

    def _advice_on_lines(self, given: tuple[GivenCode, ...], stack: int) -> str:
        if self._stacks.is_sycl(stack):
            return "build it with -g, since SYCL's kernels do not take -gline-tables-only"
        switches = " ".join(sorted(switches_in(self._stacks, stack)))
        how = f"run with {switches}" if switches else "clear the cache of binaries once"
        if any(each.form == "binary" for each in given):
            return f"{how}, so that urtrace sees the source of its binary"
        # A trace has SPIR-V in place of a binary too.
        return f"compile its SPIR-V with -g. If it came from a cached binary, {how}"

    def metadata_of(self, program: Program, kernel: bytes) -> KernelMetadata | None:
        metadata = (metadata_of(each.ze_info, kernel) for each in self._binaries_of(program))
        return next(filter(None, metadata), None)

    def why_unread(self, program: Program | None) -> Unchecked:
        has_source = program and any(each.form == "source" for each in program.modules)
        if not program or not (has_source or any(e.bitcode for e in self._binaries_of(program))):
            return Unchecked.KERNELS_WITHOUT_SPIRV
        has_tools = find_front_ends(self._runtime_libraries())
        return Unchecked.KERNELS_NOT_COMPILED if has_tools else Unchecked.KERNELS_WITHOUT_COMPILER

    def _binaries_of(self, program: Program) -> Iterator[Contents]:
        binaries = (each for each in program.modules if each.form == "binary")
        return (self._contents(self._unpacked(each.data)) for each in binaries)

    def _readable(self, code: GivenCode) -> IrModule | None:
        if code.form == "spirv":
            return self._spirv(self._unpacked(code.data))
        if not (build := code.build):
            return None
        if build.spirv is not None:
            return self._spirv(self._unpacked(build.spirv)) if build.spirv else None
        front_ends = find_front_ends(self._runtime_libraries())
        return self._spirv(compile_later(code.data, build, front_ends)) if front_ends else None

    def _behind(self, code: GivenCode, kernel: bytes) -> Iterator[IrModule | None]:
        """The modules that a binary may have been built from, the surest and cheapest first."""
        contents = self._contents(binary := self._unpacked(code.data))
        if contents.is_for_cuda:
            yield self._ptx(contents.ptx)
            return
        yield self._spirv(contents.spirv)
        for each in self._stacks.modules if self._stacks.has_sycl else ():
            if each.is_unchanged() and (image := self._images(each.path).source_of(binary, kernel)):
                yield self._spirv(image)
        if contents.bitcode:
            yield self._spirv(_translated(code.data, find_front_ends(self._runtime_libraries())))

    def _runtime_libraries(self) -> tuple[Path, ...]:
        """The loaded libraries beside which a runtime may have installed its compilers."""
        modules = (e for e in self._stacks.modules if library_of(name_of(e)) in _NEAR_COMPILERS)
        return tuple(Path(os.fsdecode(each.path)) for each in modules)


@lru_cache(maxsize=64)
def _translated(binary: bytes, front_ends: tuple[FrontEnd, ...]) -> bytes:
    return translate_bitcode(contents_of(zstandard.decompress(binary)).bitcode, front_ends)
