"""Programs: the code of the live ones, and what it says of their kernels."""

import os
from functools import lru_cache
from pathlib import Path

import zstandard
from msgspec import structs

from urtrace.api.model import OPENCL
from urtrace.api.opencl.discover import LOADER_PREFIX
from urtrace.effects.kinds import (
    Build,
    CloneKernel,
    Link,
    NewKernel,
    NewKernels,
    NewProgram,
    Specialize,
)
from urtrace.kernels.analysis.walk import Modules
from urtrace.kernels.ir import IrModule
from urtrace.kernels.kernel import Kernel, read_kernel, read_module
from urtrace.kernels.source import SourceBuild, Tools, compile_source, find_tools, translate_binary
from urtrace.state.objects.handles import Objects
from urtrace.state.objects.object import Object, Program, Untranslated
from urtrace.state.stacks import Stacks, name_of
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call
from urtrace.trace.records import Code, Compiling, KernelNamed

_OF_A_RUNTIME = (LOADER_PREFIX, "libintelocl", "libpocl")


class Programs:
    def __init__(self, objects: Objects, stacks: Stacks) -> None:
        self._objects, self._stacks = objects, stacks
        self._names: dict[int, bytes] = {}  # of the kernels that a call is making
        self._arriving: dict[int, bytearray] = {}
        self._module = lru_cache(maxsize=4)(self._unpacked)

    def code_of(self, kernel: Object) -> Kernel | None:
        program, name = kernel.program, kernel.label
        if not program or not name:
            return None
        if name not in program.kernels:
            program.kernels[name] = read_kernel(self.modules_of(program), name)
        return program.kernels[name]

    def why_unread(self, kernel: Object) -> Unchecked:
        modules = kernel.program.modules if kernel.program else ()
        if not any(isinstance(each, Untranslated) for each in modules):
            return Unchecked.KERNELS_WITHOUT_SPIRV
        return (
            Unchecked.KERNELS_NOT_COMPILED if self._tools() else Unchecked.KERNELS_WITHOUT_COMPILER
        )

    def modules_of(self, program: Program) -> Modules:
        unpacked = ((self._module(each), given) for each, given in program.modules.items())
        return {module: given for module, given in unpacked if module}

    def receive(self, code: Code, call: Call) -> None:
        self._arriving.setdefault(code.program, bytearray()).extend(code.data)

    def create(self, new: NewProgram, call: Call) -> None:
        data = self._arriving.pop(new.program[1], b"")
        packed = zstandard.compress(data, 1)  # libraries hold thousands for as long as they run
        module = packed if new.form == "spirv" else Untranslated(packed, new.form == "source")
        if data:
            self._objects.live[new.program].program = Program({module: {}})

    def compile(self, given: Compiling, call: Call) -> None:
        """It comes before the build, whose callback may already make kernels."""
        obj = self._objects.named(OPENCL, "program", given.program)
        if (
            obj
            and obj.program
            and isinstance(old := next(iter(obj.program.modules), b""), Untranslated)
        ):
            build = SourceBuild(given.options, given.time, given.folder, tuple(given.targets))
            obj.program = Program({old._replace(build=build): {}}, options=given.options)

    def specialize(self, given: Specialize, call: Call) -> None:
        if not (obj := self._objects.live.get(given.handle)) or not obj.program:
            return
        constants = {each.id: each.value for each in given.constants}
        if obj.noun == "kernel":
            obj.program = _specialized(obj.program, constants)
        else:
            obj.program.constants |= constants

    def build(self, build: Build, call: Call) -> None:
        obj = self._objects.live.get(build.program)
        if obj and obj.program:
            if obj.program.constants:
                obj.program = _specialized(obj.program, obj.program.constants)
            obj.program.options = build.options

    def link(self, link: Link, call: Call) -> None:
        parts = list(filter(None, map(self._objects.live.get, link.inputs)))
        modules = (each for part in parts if part.program for each in part.program.modules.items())
        options = next((part.program.options for part in parts if part.program), b"")
        linked = Program(dict(modules), options=options)
        for program in [self._objects.live[link.program]] if link.program else parts:
            program.program = linked

    def create_kernel(self, new: NewKernel, call: Call) -> None:
        kernel, program = self._objects.live[new.kernel], self._objects.find(new.program)
        kernel.label, kernel.program = new.name, program.program if program else None
        if kernel.created is call:
            kernel.arguments = {}

    def receive_name(self, named: KernelNamed, call: Call) -> None:
        self._names[named.kernel] = named.name

    def create_kernels(self, new: NewKernels, call: Call) -> None:
        for kernel in new.kernels:
            if name := self._names.pop(kernel[1], None):
                self.create_kernel(NewKernel(kernel, name, new.program), call)

    def clone_kernel(self, clone: CloneKernel, call: Call) -> None:
        if original := self._objects.find(clone.original):
            kernel, arguments = self._objects.live[clone.kernel], original.arguments or {}
            kernel.label, kernel.program = original.label, original.program
            kernel.arguments = {at: structs.replace(e, call=None) for at, e in arguments.items()}
            kernel.is_native = original.is_native or original.arguments is None

    def _tools(self) -> Tools | None:
        """A runtime may have them, above its loader or its driver."""
        modules = (each for each in self._stacks.modules if name_of(each).startswith(_OF_A_RUNTIME))
        folders = (Path(os.fsdecode(each.path)).parents[1:3] for each in modules)
        return find_tools(tuple(prefix for each in folders for prefix in each))

    def _unpacked(self, module: bytes | Untranslated) -> IrModule | None:
        if not isinstance(module, Untranslated):
            return read_module(zstandard.decompress(module))
        tools = self._tools()
        code = _translated(module, tools) if tools else None
        return read_module(code) if code else None


def _specialized(program: Program, constants: dict[int, bytes]) -> Program:
    """A new one, since the kernels that were made of the old one keep their values."""
    modules = {module: given | constants for module, given in program.modules.items()}
    return Program(modules, options=program.options)


@lru_cache(maxsize=64)
def _translated(module: Untranslated, tools: Tools) -> bytes | None:
    data = zstandard.decompress(module.data)
    if not module.is_source:
        return translate_binary(data, tools)
    return compile_source(data, module.build, tools) if module.build else None
