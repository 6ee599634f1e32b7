"""Programs: the code of the live ones, and what it says of their kernels."""

from functools import lru_cache

import zstandard

from urtrace.effects.kinds import Build, Link, NewKernel, NewProgram, Specialize
from urtrace.kernels.analysis.walk import Modules
from urtrace.kernels.ir import IrModule
from urtrace.kernels.kernel import Kernel, read_kernel, read_module
from urtrace.state.objects.handles import Objects
from urtrace.state.objects.object import Object, Program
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
            program.kernels[name] = read_kernel(self.modules_of(program), name)
        return program.kernels[name]

    def modules_of(self, program: Program) -> Modules:
        unpacked = ((self._module(each), given) for each, given in program.modules.items())
        return {module: given for module, given in unpacked if module}

    def receive(self, code: Code, call: Call) -> None:
        self._arriving.setdefault(code.program, bytearray()).extend(code.data)

    def create(self, new: NewProgram, call: Call) -> None:
        # Libraries hold thousands of programs for as long as they run.
        packed = zstandard.compress(self._arriving.pop(new.program[1], b""), 1)
        self._objects.live[new.program].program = Program({packed: {}})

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


def _specialized(program: Program, constants: dict[int, bytes]) -> Program:
    """A new one, since the kernels that were made of the old one keep their values."""
    modules = {module: given | constants for module, given in program.modules.items()}
    return Program(modules, options=program.options)


def _unpacked(packed: bytes) -> IrModule | None:
    return read_module(zstandard.decompress(packed))
