"""Programs: the code of the live ones, and what it says of their kernels."""

import zstandard
from msgspec import structs

from urtrace.api.model import OPENCL
from urtrace.effects.kinds import (
    Build,
    CloneKernel,
    Import,
    Link,
    NewKernel,
    NewKernels,
    NewProgram,
    Specialize,
)
from urtrace.kernels.binaries.ze_info import Outline
from urtrace.kernels.kernel import NO_HINTS, Hints, Kernel, read_kernel
from urtrace.kernels.source.build import Dialect, SourceBuild
from urtrace.kernels.source.dialect import ALWAYS_ASKED, has_includes, names_that_matter
from urtrace.kernels.source.options import parse_options
from urtrace.state.objects.code import CodeFinder
from urtrace.state.objects.handles import Objects
from urtrace.state.objects.object import GivenCode, Object, Program
from urtrace.state.stacks import Stacks
from urtrace.trace.call import Call
from urtrace.trace.records import Code, Compiling, Constants, KernelNamed

_MAX_READINGS = 16  # of one kernel, with different hints


class Programs:
    def __init__(self, objects: Objects, stacks: Stacks) -> None:
        self._objects, self._stacks, self.finder = objects, stacks, CodeFinder(stacks)
        self._constants: dict[int, bytes] = {}
        self.has_constants = False
        self._names: dict[int, bytes] = {}  # of the kernels that a call is making
        self._arriving: dict[int, bytearray] = {}
        self._building: dict[int, dict[int, SourceBuild | None]] = {}  # by program and device

    def code_of(self, kernel: Object, hints: Hints = NO_HINTS) -> Kernel | None:
        program, name = kernel.program, kernel.label
        if not program or not name:
            return None
        if (readings := program.kernels.get(name)) is None:
            readings = program.kernels[name] = {}
        if hints not in readings:
            if len(readings) >= _MAX_READINGS:
                hints = hints._replace(pointers=frozenset())
            if hints not in readings:
                readings[hints] = read_kernel(self.finder.modules_of(program, name), name, hints)
        return readings[hints]

    def outline_of(self, kernel: Object) -> Outline | None:
        program, name = kernel.program, kernel.label
        if not program or not name:
            return None
        if name not in program.outlines:
            program.outlines[name] = self.finder.outline_of(program, name)
        return program.outlines[name]

    def receive(self, code: Code, call: Call) -> None:
        self._arriving.setdefault(code.program, bytearray()).extend(code.data)

    def create(self, new: NewProgram, call: Call) -> None:
        if data := self._arriving.pop(new.program[1], None):
            code = GivenCode(zstandard.compress(data, 1), new.form)
            self._objects.live[new.program].program = Program({code: {}})

    def take_native(self, imported: Import, obj: Object, call: Call) -> None:
        """The shim has asked for a module's binary, or for a kernel's name."""
        if obj.noun == "program":
            self.create(NewProgram(imported.handle, "binary"), call)
        elif imported.program:
            self.create_kernels(NewKernels(imported.program, [imported.handle]), call)

    def receive_build(self, given: Compiling, call: Call) -> None:
        """It counts only once the build has succeeded."""
        builds = self._building.setdefault(given.program, {})
        dialect = given.dialect or _assumed_dialect(given, self._source_of(given.program))
        builds[given.device] = dialect and SourceBuild(
            given.options, given.targets[0], dialect, given.spirv
        )

    def _source_of(self, program: int) -> bytes:
        obj = self._objects.named(OPENCL, "program", program)
        return b"".join(obj.program.sources()) if obj and obj.program else b""

    def receive_constants(self, given: Constants, call: Call) -> None:
        self._constants[given.buffer] = given.data

    def describe_buffer(self, buffer: Object, call: Call) -> None:
        """The only buffer that SYCL has copied as it is made is that of its constants."""
        if (data := self._constants.pop(buffer.handle[1], b"")) and self._stacks.is_sycl(
            call.stack
        ):
            buffer.constants, self.has_constants = data, True

    def specialize(self, given: Specialize, call: Call) -> None:
        if not (obj := self._objects.live.get(given.handle)) or not obj.program:
            return
        constants = {each.id: each.value for each in given.constants}
        if obj.noun == "kernel":
            obj.program = _specialized(obj.program, constants)
        else:
            obj.program.constants |= constants

    def build(self, build: Build, call: Call) -> None:
        builds = self._building.pop(build.program[1], {})
        obj = self._objects.live.get(build.program)
        if not obj or not (old := obj.program):
            return
        if source := next((each for each in old.modules if each.form == "source"), None):
            devices = [each[1] for each in build.devices] or [*builds] or [*old.devices] or [0]
            variants = {device: old.on(device) for device in old.devices}
            for device in devices:
                code = source._replace(build=builds.get(device, builds.get(0)))
                variants[device] = Program({code: {}}, options=build.options)
            obj.program = _joined(variants, devices[0])
            return
        if old.constants:
            obj.program = _specialized(old, old.constants)
        obj.program.options = build.options

    def link(self, link: Link, call: Call) -> None:
        parts = list(filter(None, map(self._objects.live.get, link.inputs)))
        inputs = [part.program for part in parts if part.program]
        devices = sorted({device for each in inputs for device in each.devices}) or [0]
        variants = {device: _linked([each.on(device) for each in inputs]) for device in devices}
        linked = _joined(variants, devices[0])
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


def _specialized(program: Program, constants: dict[int, bytes]) -> Program:
    """A new one, since the kernels that were made of the old one keep their values."""
    modules = {module: given | constants for module, given in program.modules.items()}
    return Program(modules, options=program.options)


def _linked(parts: list[Program]) -> Program:
    modules = dict(each for part in parts for each in part.modules.items())
    return Program(modules, options=parts[0].options if parts else b"")


def _joined(variants: dict[int, Program], first: int) -> Program:
    """The program of the `first` device, which knows the others' if any differs."""
    chosen, devices = variants[first], frozenset(variants)
    if all((e.modules, e.options) == (chosen.modules, chosen.options) for e in variants.values()):
        return Program(chosen.modules, options=chosen.options, devices=devices)
    by_device: dict[int, Program] = {}
    for device, each in variants.items():
        by_device[device] = Program(each.modules, {}, each.options, devices, by_device)
    return by_device[first]


def _assumed_dialect(given: Compiling, text: bytes) -> Dialect | None:
    """Format 2 did not ask the driver. Its sources are read unless they depend on a compiler's own
    macro or on a header."""
    try:
        options = parse_options(given.options)
    except ValueError:
        return None
    names = names_that_matter([text], options) - options.definitions.keys() - ALWAYS_ASKED
    if len(set(given.targets)) != 1 or options.has_quotes or has_includes(text):
        return None
    if any(name in text for name in ALWAYS_ASKED):
        return None
    if any(name.startswith((b"_", b"CL_", b"FP_", b"POCL")) for name in names):
        return None
    return Dialect(())
