"""The reply to a request for an instrumented kernel, with its code, binary and traits."""

import hashlib
import os
from array import array
from collections.abc import Sequence
from itertools import accumulate, chain, islice
from pathlib import Path

from msgspec import msgpack

from urtrace.kernels.analysis.walk import Modules
from urtrace.kernels.kernel import Passing
from urtrace.kernels.probes import KernelTrait, ProgramVariable, Purpose
from urtrace.kernels.reasons import Reason
from urtrace.kernels.rewrite.instrument import Instrumented, instrument
from urtrace.kernels.rewrite.variables import kernels_with_variables
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.run.binary_cache import CachedFile, rewriter_key
from urtrace.run.kernel_builds import builder_for
from urtrace.run.process import ProcessCheck
from urtrace.run.procfs import environment_of
from urtrace.trace.protocol import InstrumentedKernel, KernelRequest, packed
from urtrace.trace.records import Request

_UNOPTIMISED = b"-cl-opt-disable"


def instrumented_kernel(check: ProcessCheck, request: Request) -> bytes:
    state, call = check.checker.state, check.checker.open_call(request.thread)
    kernel = state.kernel_of(call) if call else None
    if not kernel or not kernel.program or not kernel.label:
        return packed(InstrumentedKernel(Reason.NO_CODE))
    words, count = array("Q", request.data), len(KernelRequest._fields)
    asked, addresses = KernelRequest._make(words[:count]), words[count:]
    modules = state.launches.programs.finder.modules_of(kernel.program, kernel.label)
    names = chain([kernel.label], kernels_with_variables(modules))
    name, options = next(islice(names, asked.other_kernel, None), b""), kernel.program.options
    model = None if addresses else Path(os.fsdecode(check.checker.process.model))
    made = _instrumented(model, modules, name, asked, addresses, _UNOPTIMISED not in options)
    if isinstance(made, Reason):
        return packed(InstrumentedKernel(made))
    if isinstance(made, list):
        return packed(InstrumentedKernel(Reason.NONE, len(made)), *made)

    binary: bytes | Reason = Reason.DRIVER_REFUSED
    traits = made.traits | KernelTrait.FOR_ONE_DEVICE * bool(kernel.program.by_device or addresses)
    if (
        traits & KernelTrait.UNOPTIMISED
        and asked.may_be_unoptimised
        and _UNOPTIMISED not in options
    ):
        binary = _binary(check, asked, made, options + b" " + _UNOPTIMISED, model)
    if isinstance(binary, Reason):
        binary, traits = (
            _binary(check, asked, made, options, model),
            traits & ~KernelTrait.UNOPTIMISED,
        )
    if isinstance(binary, Reason):
        return packed(InstrumentedKernel(binary))
    code, lines = state.launches.programs.code_of(kernel), list(map(msgpack.encode, made.lines))
    are_global = bytes(each.passing is Passing.GLOBAL for each in (code.parameters if code else ()))
    reply = InstrumentedKernel(
        Reason.NONE,
        code=made.code,
        options=options + (b" " + _UNOPTIMISED) * bool(traits & KernelTrait.UNOPTIMISED),
        binary=binary,
        traits=traits,
        digest=int.from_bytes(hashlib.sha256(b"".join([made.code, *lines])).digest()[:8]),
        slots=packed(*made.slots),
        deciding=packed(*made.deciding),
        are_global=are_global.ljust(made.parameters, b"\0")[: made.parameters],
        lines=b"".join(lines),
        line_ends=array("I", accumulate(map(len, lines))).tobytes(),
    )
    return packed(reply)


def _instrumented(
    model: Path | None,
    modules: Modules,
    name: bytes,
    asked: KernelRequest,
    addresses: Sequence[int],
    is_optimised: bool,
) -> Instrumented | list[ProgramVariable] | Reason:
    """The program waits for this, so it is kept for later runs, unless it has `addresses`."""
    given = asked.probe_table, asked.subgroup_size, addresses, asked.is_for_pocl
    purpose = Purpose(asked.purpose)
    codes = [(e.binary.digest, each) for e, each in modules.items() if isinstance(e, SpirvModule)]
    key = repr((codes, name, given, purpose, is_optimised)).encode()
    kept = CachedFile(model, rewriter_key() + key)
    if saved := kept.read():
        return msgpack.decode(saved, type=Instrumented)
    made = instrument(modules, name, *given, purpose, is_optimised)
    if isinstance(made, Instrumented):
        kept.write(msgpack.encode(made))
    return made


def _binary(
    check: ProcessCheck,
    asked: KernelRequest,
    made: Instrumented,
    options: bytes,
    model: Path | None,
) -> bytes | Reason:
    """Empty if the shim is to build the code itself. The deep profile lets it do so untried."""
    libraries = [os.fsdecode(each.path) for each in check.checker.state.stacks.modules]
    builder = builder_for(libraries, environment_of(check.pid) or os.environ, asked.is_for_pocl)
    is_deep = asked.purpose == Purpose.DEEP
    found: bytes | Reason = Reason.NO_HELPER
    if builder and (builder[1].makes_binaries or not is_deep):
        found = check.builds.binary(builder, model, made.code, options)
    return b"" if is_deep and found is Reason.NO_HELPER else found
