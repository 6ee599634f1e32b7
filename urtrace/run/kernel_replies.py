"""The replies to requests for instrumented kernels, with their code, binaries and traits."""

import hashlib
import os
from array import array
from collections.abc import Sequence
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack

from urtrace.check.checker import Checker
from urtrace.kernels.analysis.walk import Modules
from urtrace.kernels.kernel import Passing
from urtrace.kernels.probes import KernelTrait, ProgramVariable, Purpose
from urtrace.kernels.ptx.module import PtxModule
from urtrace.kernels.ptx.rewrite.instrument import instrument_ptx
from urtrace.kernels.reasons import Reason
from urtrace.kernels.rewrite.instrument import Instrumented, instrument
from urtrace.kernels.rewrite.variables import kernels_with_variables
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.run.binary_cache import CachedFile, rewriter_key
from urtrace.run.kernel_builds import KernelBuilds, builder_for
from urtrace.run.launched_ptx import LaunchedPtx
from urtrace.run.procfs import environment_of
from urtrace.trace.protocol import InstrumentedKernel, KernelRequest, packed
from urtrace.trace.records import Request

_UNOPTIMISED, _EXPLICIT_SIMD = b"-cl-opt-disable", b"-vc-codegen"


class _Order(NamedTuple):
    """How a kernel is to be instrumented and built."""

    asked: KernelRequest
    options: bytes
    addresses: Sequence[int] = ()


class _Variant(NamedTuple):
    made: Instrumented
    options: bytes
    binary: bytes  # empty if the shim is to build the code itself


class KernelReplies:
    def __init__(self, checker: Checker, builds: KernelBuilds) -> None:
        self._checker, self._builds = checker, builds
        self._programs = checker.state.launches.programs
        self._last: _Order | None = None  # for a kernel with probes
        self.ptx = LaunchedPtx()

    def reply(self, request: Request) -> bytes:
        call = self._checker.open_call(request.thread)
        kernel = self._checker.state.kernel_of(call) if call else None
        if not kernel or not kernel.program or not kernel.label:
            return packed(InstrumentedKernel(Reason.NO_CODE))
        words, count = array("Q", request.data), len(KernelRequest._fields)
        order = _Order(KernelRequest._make(words[:count]), kernel.program.options, words[count:])
        if order.asked.purpose in (Purpose.DEEP, Purpose.SAMPLE) and not order.addresses:
            self._last, self._programs.newest = order, None
        ptx, finder = self.ptx.take(request.thread), self._programs.finder
        modules: Modules = {ptx: {}} if ptx else finder.modules_of(kernel.program, kernel.label)
        if order.asked.purpose == Purpose.GPU:
            variant = self._for_gpu(modules, kernel.label, order)
        else:
            names = chain([kernel.label], kernels_with_variables(modules))
            name = next(islice(names, order.asked.other_kernel, None), b"")
            variant = self._variant(modules, name, order)
        if isinstance(variant, Reason):
            return packed(InstrumentedKernel(variant))
        if isinstance(variant, list):
            return packed(InstrumentedKernel(Reason.NONE, len(variant)), *variant)
        made, code = variant.made, self._programs.code_of(kernel)
        lines = list(map(msgpack.encode, made.lines))
        are_global = bytes(e.passing is Passing.GLOBAL for e in (code.parameters if code else ()))
        are_global = are_global if made.are_global is None else made.are_global
        is_for_one_device = bool(kernel.program.by_device or order.addresses or ptx)
        reply = InstrumentedKernel(
            Reason.NONE,
            code=made.code,
            options=variant.options,
            binary=variant.binary,
            traits=made.traits | KernelTrait.FOR_ONE_DEVICE * is_for_one_device,
            digest=int.from_bytes(hashlib.sha256(b"".join([made.code, *lines])).digest()[:8]),
            slots=packed(*made.slots),
            deciding=packed(*made.deciding),
            are_global=are_global.ljust(made.parameters, b"\0")[: made.parameters],
            lines=b"".join(lines),
            line_ends=array("I", accumulate(map(len, lines))).tobytes(),
        )
        return packed(reply)

    def prepare_next(self) -> None:
        """A new program with one kernel is likely to launch it next, and to want it as the last one
        was made. So this puts that in the cache, while the driver builds the program's own."""
        program, self._programs.newest = self._programs.newest, None
        if not (program and self._last) or any(e.form != "spirv" for e in program.modules):
            return
        modules = self._programs.finder.modules_of(program, b"")
        names = [name for e in modules if isinstance(e, SpirvModule) for name in e.entry_points]
        if len(names) == 1:
            self._variant(modules, names[0], self._last)

    def _for_gpu(
        self, modules: Modules, name: bytes, order: _Order
    ) -> _Variant | list[ProgramVariable] | Reason:
        """No helper has a GPU, so the shim builds the code itself."""
        asked, ptx = order.asked, [each for each in modules if isinstance(each, PtxModule)]
        made: Instrumented | list[ProgramVariable] | Reason = Reason.UNSUPPORTED_CODE
        if len(ptx) == 1:
            made = instrument_ptx(ptx[0], name, asked.group_size, asked.has_device_globals)
        elif not ptx and _EXPLICIT_SIMD not in order.options:
            made = self._instrumented(modules, name, order)
        if not isinstance(made, Instrumented):
            return made
        # A variable's address is in no table.
        traits = made.traits | KernelTrait.HAS_OWN_ADDRESSES * bool(order.addresses)
        return _Variant(made._replace(traits=traits), order.options, b"")

    def _variant(
        self, modules: Modules, name: bytes, order: _Order
    ) -> _Variant | list[ProgramVariable] | Reason:
        made = self._instrumented(modules, name, order)
        if not isinstance(made, Instrumented):
            return made
        if made.traits & KernelTrait.OPTIMISED:
            order = order._replace(options=order.options.replace(_UNOPTIMISED, b""))
        may_be_unoptimised = order.asked.may_be_unoptimised and _UNOPTIMISED not in order.options
        if may_be_unoptimised and made.traits & KernelTrait.UNOPTIMISED:
            options = order.options + b" " + _UNOPTIMISED
            if isinstance(binary := self._binary(made, order._replace(options=options)), bytes):
                return _Variant(made, options, binary)
        if isinstance(found := self._binary(made, order), Reason):
            return found
        optimised = made._replace(traits=made.traits & ~KernelTrait.UNOPTIMISED)
        return _Variant(optimised, order.options, found)

    def _cache_for(self, order: _Order) -> Path | None:
        """A variable has another address in each run."""
        return None if order.addresses else Path(os.fsdecode(self._checker.process.model))

    def _instrumented(
        self, modules: Modules, name: bytes, order: _Order
    ) -> Instrumented | list[ProgramVariable] | Reason:
        asked, is_optimised = order.asked, b"-opt-disable" not in order.options  # in any API
        given = asked.probe_table, asked.subgroup_size, tuple(order.addresses), asked.is_for_pocl
        purpose = Purpose(asked.purpose)
        codes = [(e.binary.digest, modules[e]) for e in modules if isinstance(e, SpirvModule)]
        key = repr((codes, name, given, purpose, is_optimised)).encode()
        kept = CachedFile(self._cache_for(order), rewriter_key() + key)
        if saved := kept.read():
            return msgpack.decode(saved, type=Instrumented)
        made = instrument(modules, name, *given, purpose, is_optimised)
        if isinstance(made, Instrumented):
            kept.write(msgpack.encode(made))
        return made

    def _binary(self, made: Instrumented, order: _Order) -> bytes | Reason:
        """The deep profile lets the shim build code that no helper has tried."""
        libraries = [os.fsdecode(each.path) for each in self._checker.state.stacks.modules]
        environment = environment_of(self._checker.process.pid) or os.environ
        builder = builder_for(libraries, environment, order.asked.is_for_pocl)
        is_deep = order.asked.purpose == Purpose.DEEP
        found: bytes | Reason = Reason.NO_HELPER
        if builder and (builder[1].makes_binaries or not is_deep):
            # Where its vectorizer gives up, Intel's optimiser leaves sub-groups of one work-item,
            # whatever size the kernel requires and the driver reports.
            has_sub_groups = bool(made.traits & KernelTrait.SUB_GROUPS)
            given = made.code, order.options, has_sub_groups and _UNOPTIMISED not in order.options
            found = self._builds.binary(builder, self._cache_for(order), *given)
        return b"" if is_deep and found is Reason.NO_HELPER else found
