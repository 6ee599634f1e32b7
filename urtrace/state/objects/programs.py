"""Programs: the code of the live ones, and what it says of their kernels."""

import zstandard
from msgspec import Struct, structs

from urtrace.api.registry import APIS
from urtrace.effects import kinds
from urtrace.kernels.binaries.ze_info import KernelMetadata
from urtrace.kernels.given_code import GivenCode
from urtrace.kernels.kernel import NO_LAYOUT, ArgumentLayout, Kernel, read_kernel
from urtrace.kernels.source.build import Dialect, SourceBuild
from urtrace.kernels.source.dialect import ALWAYS_ASKED, has_includes, names_that_matter
from urtrace.kernels.source.options import parse_options
from urtrace.kernels.symbols import SourceString
from urtrace.state.model import Object
from urtrace.state.objects.code import CodeFinder
from urtrace.state.objects.handles import Objects
from urtrace.state.program import Program
from urtrace.state.stacks import Stacks
from urtrace.trace.call import Call
from urtrace.trace.records import Code, Compiling, Constants, KernelNamed, Origin

_MAX_READINGS = 16  # analyses of one kernel, with different layouts


class Programs(Struct):
    _objects: Objects
    _stacks: Stacks
    finder: CodeFinder
    has_constants: bool = False
    newest: Program | None = None  # until its kernel has been prepared for its first launch
    sources: set[SourceString] | None = None  # of all programs so far, if they are wanted
    _constants: dict[int, bytes] = {}
    _names: dict[int, bytes] = {}  # of the kernels that a call is making
    _arriving: dict[int, bytearray] = {}
    _building: dict[int, dict[int, SourceBuild | None]] = {}  # by program and device
    _origins: dict[int, dict[int, Program]] = {}  # likewise, for binaries that are being loaded

    def code_of(self, kernel: Object, layout: ArgumentLayout = NO_LAYOUT) -> Kernel | None:
        program, name = kernel.program, kernel.label
        if not program or not name:
            return None
        if (readings := program.kernels.get(name)) is None:
            readings = program.kernels[name] = {}
        if layout not in readings:
            if len(readings) >= _MAX_READINGS:
                layout = layout._replace(pointers=frozenset())
            if layout not in readings:
                code = read_kernel(self.finder.modules_of(program, name), name, layout)
                readings[layout] = code
                if code:
                    code.symbols = self.finder.symbols_of(program, name, kernel.created.stack)
        return readings[layout]

    def metadata_of(self, kernel: Object) -> KernelMetadata | None:
        program, name = kernel.program, kernel.label
        if not program or not name:
            return None
        if name not in program.metadata:
            program.metadata[name] = self.finder.metadata_of(program, name)
        return program.metadata[name]

    def at(self, address: int) -> Program | None:
        """The live program with this handle, in any API."""
        apis = (api for api in APIS if "program" in self._objects.types_of(api))
        objects = (self._objects.named(api, "program", address) for api in apis)
        return next((each.program for each in objects if each and each.program), None)

    def receive(self, code: Code, call: Call) -> None:
        self._origins.pop(code.program, None)  # one that came too late for an earlier program
        self._arriving.setdefault(code.program, bytearray()).extend(code.data)

    def create(self, new: kinds.NewProgram, call: Call) -> None:
        variants = self._origins.pop(new.program[1], {})
        if data := self._arriving.pop(new.program[1], None):
            given = Program({GivenCode(zstandard.compress(data, 1), new.form): {}})
            variants = {
                device: each if each.modules else given for device, each in variants.items()
            }
            program = _joined(variants, next(iter(variants))) if variants else given
            self._objects.live[new.program].program = self.newest = program
            if self.sources is not None:
                codes = (code for each in (program, *variants.values()) for code in each.modules)
                self.sources |= {SourceString(e.data) for e in codes if e.form == "source"}

    def receive_origin(self, origin: Origin, call: Call) -> None:
        is_known = origin.options is not None
        program = Program(dict(origin.modules), options=origin.options or b"", is_loaded=is_known)
        self._origins.setdefault(origin.program, {})[origin.device] = program

    def take_native(self, imported: kinds.Import, obj: Object, call: Call) -> None:
        """For an import, the shim has recorded the module's binary or the kernel's name."""
        if obj.noun == "program":
            self.create(kinds.NewProgram(imported.handle, "binary"), call)
        elif imported.program:
            self.create_kernels(kinds.NewKernels(imported.program, [imported.handle]), call)

    def receive_build(self, given: Compiling, call: Call) -> None:
        """Keep what a source compiles to. It takes effect once the build has succeeded."""
        dialect = given.dialect or _assumed_dialect(given, self._source_of(given.program))
        build = dialect and SourceBuild(given.options, given.targets[0], dialect, given.spirv)
        self._building.setdefault(given.program, {})[given.device] = build

    def _source_of(self, program: int) -> bytes:
        return b"".join(found.sources()) if (found := self.at(program)) else b""

    def receive_constants(self, given: Constants, call: Call) -> None:
        self._constants[given.buffer] = given.data

    def describe_buffer(self, buffer: Object, call: Call) -> None:
        """SYCL creates only one buffer as a copy of host memory: its specialization constants."""
        data = self._constants.pop(buffer.handle[1], b"")
        if data and self._stacks.is_sycl(call.stack):
            buffer.constants, self.has_constants = data, True

    def specialize(self, given: kinds.Specialize, call: Call) -> None:
        if not (obj := self._objects.live.get(given.handle)) or not obj.program:
            return
        constants = {each.id: each.value for each in given.constants}
        if obj.noun == "kernel":
            obj.program = _specialized(obj.program, constants)
        else:
            obj.program.constants |= constants

    def build(self, build: kinds.Build, call: Call) -> None:
        builds = self._building.pop(build.program[1], {})
        obj = self._objects.live.get(build.program)
        if not obj or not (old := obj.program):
            return
        source = next((each for each in old.modules if each.form == "source"), None)
        if source and not old.is_loaded:
            devices = [each[1] for each in build.devices] or [*builds] or [*old.devices] or [0]
            variants = {device: old.on(device) for device in old.devices}
            for device in devices:
                code = source._replace(build=builds.get(device, builds.get(0)))
                variants[device] = Program({code: {}}, options=build.options)
            obj.program = _joined(variants, devices[0])
            return
        if old.constants and not old.is_loaded:
            obj.program = _specialized(old, old.constants)
        for each in obj.program.by_device.values() or [obj.program]:
            if not each.is_loaded:
                each.options = build.options

    def link(self, link: kinds.Link, call: Call) -> None:
        parts = list(filter(None, map(self._objects.live.get, link.inputs)))
        inputs = [part.program for part in parts if part.program]
        devices = sorted({device for each in inputs for device in each.devices}) or [0]
        variants = {device: _linked([each.on(device) for each in inputs]) for device in devices}
        linked = _joined(variants, devices[0])
        for program in [self._objects.live[link.program]] if link.program else parts:
            program.program = linked

    def create_kernel(self, new: kinds.NewKernel, call: Call) -> None:
        kernel, program = self._objects.live[new.kernel], self._objects.find(new.program)
        kernel.label, kernel.program = new.name, program.program if program else None
        if kernel.created is call:
            kernel.arguments = {}

    def receive_name(self, named: KernelNamed, call: Call) -> None:
        self._names[named.kernel] = named.name

    def create_kernels(self, new: kinds.NewKernels, call: Call) -> None:
        for kernel in new.kernels:
            if name := self._names.pop(kernel[1], None):
                self.create_kernel(kinds.NewKernel(kernel, name, new.program), call)

    def clone_kernel(self, clone: kinds.CloneKernel, call: Call) -> None:
        if original := self._objects.find(clone.original):
            kernel, arguments = self._objects.live[clone.kernel], original.arguments or {}
            kernel.label, kernel.program = original.label, original.program
            kernel.arguments = {at: structs.replace(e, call=None) for at, e in arguments.items()}
            kernel.declared = original.declared
            kernel.is_native = original.is_native or original.arguments is None


def _specialized(program: Program, constants: dict[int, bytes]) -> Program:
    """A new program, since the kernels that were made of the old one keep their values."""
    modules = {module: given | constants for module, given in program.modules.items()}
    return Program(modules, options=program.options)


def _linked(parts: list[Program]) -> Program:
    modules = dict(each for part in parts for each in part.modules.items())
    return Program(modules, options=parts[0].options if parts else b"")


def _joined(variants: dict[int, Program], first: int) -> Program:
    """The variant for the `first` device, which is linked to the others if any differs."""
    chosen, devices = variants[first], frozenset(variants)
    if all((e.modules, e.options) == (chosen.modules, chosen.options) for e in variants.values()):
        return _variant(chosen, devices, {})
    by_device: dict[int, Program] = {}
    for device, each in variants.items():
        by_device[device] = _variant(each, devices, by_device)
    return by_device[first]


def _variant(of: Program, devices: frozenset[int], by_device: dict[int, Program]) -> Program:
    return Program(of.modules, {}, of.options, devices, by_device, is_loaded=of.is_loaded)


def _assumed_dialect(given: Compiling, text: bytes) -> Dialect | None:
    """Traces of format 2 do not say which macros the driver defines. Their sources are read only if
    they depend on no such macro, and on no header."""
    try:
        options = parse_options(given.options)
    except ValueError:
        return None
    names = names_that_matter([text], options) - options.definitions.keys() - ALWAYS_ASKED
    if len(set(given.targets)) != 1 or options.has_quotes or has_includes(text):
        return None
    has_reserved = any(name.startswith((b"_", b"CL_", b"FP_", b"POCL")) for name in names)
    return None if has_reserved or any(name in text for name in ALWAYS_ASKED) else Dialect(())
