"""The SPIR-V of live programs, and what it says of their kernels."""

from functools import lru_cache

import zstandard

from urtrace.effects.kinds import Build, Compile, Link, NameKernel, Specialize
from urtrace.spirv.kernel import Kernel, read_kernel, read_module
from urtrace.spirv.module import Module
from urtrace.state.objects import Objects
from urtrace.state.things import Object, Program
from urtrace.trace.call import Call
from urtrace.trace.records import Code


class Programs:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._arriving: dict[int, bytearray] = {}
        self._module = lru_cache(maxsize=4)(_unpacked)

    def code_of(self, kernel: Object) -> Kernel | None:
        program, name = kernel.program, kernel.label
        if not program or not name:
            return None
        if name not in program.kernels:
            unpacked = ((self._module(each), given) for each, given in program.modules.items())
            modules = {module: given for module, given in unpacked if module}
            program.kernels[name] = read_kernel(modules, name)
        return program.kernels[name]

    def receive(self, code: Code, call: Call) -> None:
        self._arriving.setdefault(code.program, bytearray()).extend(code.data)

    def compile(self, compile: Compile, call: Call) -> None:
        # Libraries hold thousands of programs for as long as they run.
        packed = zstandard.compress(self._arriving.pop(compile.program[1], b""), 1)
        self._objects.live[compile.program].program = Program({packed: {}})

    def specialize(self, given: Specialize, call: Call) -> None:
        if not (thing := self._objects.live.get(given.handle)) or not thing.program:
            return
        if thing.noun == "kernel":
            thing.program = _specialized(thing.program, {given.id: given.value})
        else:
            thing.program.constants[given.id] = given.value

    def build(self, build: Build, call: Call) -> None:
        thing = self._objects.live.get(build.program)
        if thing and thing.program and thing.program.constants:
            thing.program = _specialized(thing.program, thing.program.constants)

    def link(self, link: Link, call: Call) -> None:
        parts = list(filter(None, (self._objects.live.get(("program", n)) for n in link.parts)))
        modules = (each for part in parts if part.program for each in part.program.modules.items())
        linked = Program(dict(modules))
        for program in [self._objects.live[link.program]] if link.program else parts:
            program.program = linked

    def name_kernel(self, name: NameKernel, call: Call) -> None:
        kernel, program = self._objects.live[name.kernel], self._objects.find(name.program)
        kernel.label, kernel.program = name.name, program.program if program else None
        if kernel.created is call:
            kernel.arguments = {}


def _specialized(program: Program, constants: dict[int, bytes]) -> Program:
    """A new one, since the kernels that were made of the old one keep their values."""
    return Program({module: given | constants for module, given in program.modules.items()})


def _unpacked(packed: bytes) -> Module | None:
    return read_module(zstandard.decompress(packed))
