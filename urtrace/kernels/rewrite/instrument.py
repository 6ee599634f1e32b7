"""Instrumenting: copies a kernel with its checks, with the same name and one more parameter."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from urtrace.kernels.analysis.walk import Modules
from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import (
    ArgumentBytes,
    KernelTrait,
    PointerSlot,
    Probe,
    ProgramVariable,
    Purpose,
)
from urtrace.kernels.reasons import NotInstrumented, Reason
from urtrace.kernels.rewrite.blocks import Blocks
from urtrace.kernels.rewrite.builder import Builder, instruction
from urtrace.kernels.rewrite.dry_runs import may_wait, without_printing
from urtrace.kernels.rewrite.entry import is_lone, is_memory, probed_entry
from urtrace.kernels.rewrite.exact import is_exact
from urtrace.kernels.rewrite.excerpt import Excerpt, Statement
from urtrace.kernels.rewrite.function import Rewriting
from urtrace.kernels.rewrite.gpu_bounds import GpuBounds
from urtrace.kernels.rewrite.inline_bounds import InlineBounds
from urtrace.kernels.rewrite.link import Linker, needs_link
from urtrace.kernels.rewrite.roots import Roots
from urtrace.kernels.rewrite.thunks import thunk
from urtrace.kernels.spirv.binary import Instruction, words_of
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import ENUMERANTS

_KERNEL_MODEL = ENUMERANTS["ExecutionModel"]["Kernel"]
_LISTS_ALL_VARIABLES = 0x10400  # from this version on. Before it, an entry point lists only inputs.
_UNSEEN_WRITES = (Probe.ESCAPE, Probe.IMAGE_ESCAPE, Probe.MATRIX)


class Instrumented(NamedTuple):
    code: bytes
    parameters: int  # of the original
    lines: Sequence[Lines | str]  # and names of variables, by the numbers that the code has
    traits: int  # its `KernelTrait`s
    slots: Sequence[PointerSlot] = ()  # with probes, only those that it writes through
    deciding: Sequence[ArgumentBytes] = ()  # for inline checks
    are_global: bytes | None = None  # for each parameter, if the analysis has not read this code


class _Wanted(NamedTuple):
    name: bytes
    probes: int
    subgroup_size: int  # to require, or 0
    is_for_pocl: bool
    purpose: Purpose


def instrument(
    modules: Modules,
    name: bytes,
    probes: int,
    subgroup_size: int,
    addresses: Sequence[int] = (),
    is_for_pocl: bool = False,
    purpose: Purpose = Purpose.DEEP,
    is_optimised: bool = True,
) -> Instrumented | list[ProgramVariable] | Reason:
    """The instrumented kernel; or the variables whose `addresses` it needs first; or else why it
    cannot be made. `probes` is the address of their table, and `subgroup_size` is what the driver
    gave the kernel, or 0. `is_optimised` says how the driver builds the program."""
    readable = {each: given for each, given in modules.items() if isinstance(each, SpirvModule)}
    if not (module := next((each for each in readable if name in each.entry_points), None)):
        return Reason.NO_CODE
    try:
        builder, excerpt = None, Excerpt(module, module.entry_points[name])
        has_probes = purpose in (Purpose.DEEP, Purpose.SAMPLE)
        # What the builder refuses may be another kernel's, which linking leaves out.
        with suppress(NotInstrumented):
            if not needs_link(module, excerpt, readable):
                builder = Builder(module, excerpt.defined, readable[module], has_probes)
        if not builder:
            linked = (linker := Linker(readable, addresses)).linked(module, name)
            excerpt = Excerpt(linked, linked.entry_points[name])
            builder = Builder(linked, excerpt.defined, {}, has_probes)
            if len(linker.variables) > len(addresses):
                return linker.variables
        entry = module.entry_point(name)
        # On PoCL a sub-group is a row of the work-group, and so differs from launch to launch.
        size_to_require = 0 if is_for_pocl or (entry and entry.subgroup_size) else subgroup_size
        # Without its optimiser, Intel's driver emulates sub-groups, and may crash on the checks.
        must_optimise = not is_optimised and not is_for_pocl and excerpt.uses_sub_groups
        if must_optimise:
            excerpt.functions = {id: _optimisable(body) for id, body in excerpt.functions.items()}
        wanted = _Wanted(name, probes, size_to_require, is_for_pocl, purpose)
        writers = {Purpose.BOUNDS: _with_bounds, Purpose.GPU: _for_gpu}
        made = writers.get(purpose, _with_probes)(builder, excerpt, wanted)
        traits = KernelTrait.SUB_GROUPS * (builder.needs_subgroup_size or excerpt.uses_sub_groups)
        return made._replace(traits=made.traits | traits | KernelTrait.OPTIMISED * must_optimise)
    except NotInstrumented as refusal:
        return refusal.reason
    except (LookupError, ValueError, OverflowError, RecursionError):
        return Reason.UNSUPPORTED_CODE


def _optimisable(body: Sequence[Statement]) -> list[Statement]:
    """With no function control, such as the one that keeps the optimiser out."""
    head, (returned, id, _, signature) = body[0], body[0].operands
    return [head._replace(operands=[returned, id, 0, signature]), *body[1:]]


def _with_probes(builder: Builder, excerpt: Excerpt, wanted: _Wanted) -> Instrumented:
    module, is_sampled = builder.module, wanted.purpose is Purpose.SAMPLE
    waits = is_sampled and may_wait(module, excerpt)
    has_blocks = any(each.name.startswith("SubgroupBlock") for each in excerpt.statements)
    is_dry = is_sampled and not waits and not has_blocks
    if is_dry and excerpt.prints:
        excerpt.functions = {
            id: list(map(without_printing, body)) for id, body in excerpt.functions.items()
        }
    pointers = {at for at, each in enumerate(excerpt.parameters) if is_memory(module, each)}
    tagged = {excerpt.kernel: pointers}
    # The driver puts barriers of its own around a call that leads to one. PoCL's compiler crashes
    # on a local array that is named outside the entry. In a kernel that prints, it also crashes on
    # a call through a pointer there.
    is_flat = wanted.is_for_pocl and excerpt.prints
    inlined = excerpt.functions if is_flat else excerpt.synchronizing | excerpt.with_local_arrays
    if wanted.is_for_pocl:  # without its optimiser, it defines the built-ins only in the entry
        inlined = {*inlined, *excerpt.with_built_ins}
    defined = []
    for id in excerpt.defined:
        defined += Rewriting(builder, excerpt, id, tagged).instructions(id in inlined)
    _note_sub_groups(builder, excerpt)
    has_printed = is_dry and excerpt.prints
    is_dry &= builder.thunks.keys().isdisjoint(_UNSEEN_WRITES)
    is_same = is_exact(module, excerpt) and not has_printed
    if is_sampled and not is_dry and not is_same:
        raise NotInstrumented(Reason.INEXACT)
    traits = KernelTrait.DRY * is_dry | KernelTrait.MAY_WAIT * waits
    if is_lone(builder, excerpt):
        # Without the optimiser, the driver emulates sub-groups, at times wrongly, and may hang at
        # a barrier that some work-items miss.
        traits |= KernelTrait.LONE | KernelTrait.UNOPTIMISED * (is_dry or is_same)
    if is_sampled and any(any(Blocks(excerpt.functions[id]).loops()) for id in excerpt.defined):
        traits |= KernelTrait.LOOPS
    written = Roots(module, excerpt).written_slots()
    traits |= KernelTrait.WRITES_ONLY_SLOTS * (written is not None)
    slots = [PointerSlot(*each, True, False) for each in sorted(written or ())]
    code = _assembled(builder, excerpt, wanted, defined, probed_entry(builder, excerpt, is_dry))
    return Instrumented(code, len(excerpt.parameters), builder.lines.in_order(), traits, slots)


def _with_bounds(builder: Builder, excerpt: Excerpt, wanted: _Wanted) -> Instrumented:
    is_same = is_exact(builder.module, excerpt)
    bounds = InlineBounds(builder, excerpt, is_same)
    if not bounds.is_dry and not is_same:
        raise NotInstrumented(Reason.INEXACT)
    code = _bounded_code(builder, excerpt, wanted, bounds)
    traits = KernelTrait.DRY * bounds.is_dry | KernelTrait.DEPENDS_ON_DATA * bounds.depends_on_data
    deciding = [] if bounds.depends_on_data else list(bounds.deciding_bytes())
    count, lines = len(excerpt.parameters), builder.lines.in_order()
    return Instrumented(code, count, lines, KernelTrait(traits), bounds.slots, deciding)


def _for_gpu(builder: Builder, excerpt: Excerpt, wanted: _Wanted) -> Instrumented:
    bounds = GpuBounds(builder, excerpt, is_exact=False)
    code = _bounded_code(builder, excerpt, wanted, bounds)
    traits = KernelTrait.LOOKS_UP * bounds.looks_up | KernelTrait.PARTLY_BOUNDED * bounds.is_partial
    traits |= KernelTrait.HAS_OWN_ADDRESSES * bounds.has_own_addresses
    count, lines = len(excerpt.parameters), builder.lines.in_order()
    return Instrumented(code, count, lines, traits, bounds.slots)


def _bounded_code(
    builder: Builder, excerpt: Excerpt, wanted: _Wanted, bounds: InlineBounds
) -> bytes:
    defined = [each for id in excerpt.defined for each in bounds.function(excerpt.functions[id])]
    entry = bounds.entry()
    builder.needs_subgroup_size = excerpt.uses_sub_groups
    _note_sub_groups(builder, excerpt)
    return _assembled(builder, excerpt, wanted, [*defined, *bounds.helpers], entry)


def _note_sub_groups(builder: Builder, excerpt: Excerpt) -> None:
    used = {which for which, id in builder.built_ins.items() if id in excerpt.variables}
    builder.needs_subgroup_size |= any("ubgroup" in which for which in used)


def _assembled(
    builder: Builder,
    excerpt: Excerpt,
    wanted: _Wanted,
    defined: Sequence[Instruction],
    entry: Sequence[Instruction],
) -> bytes:
    module, id = builder.module, entry[0].operands[1]
    lists_all = module.binary.version >= _LISTS_ALL_VARIABLES
    variables = (id for id in excerpt.variables if lists_all or module.storage_of(id) == "Input")
    interface = dict.fromkeys(variables) | builder.used_built_ins
    interface |= builder.own_variables if lists_all else {}
    head = [instruction("EntryPoint", _KERNEL_MODEL, id, *words_of(wanted.name), *interface)]
    modes = ((op, given) for op, given in builder.modes if given[0] == excerpt.kernel)
    head += [Instruction(op, [id, *given[1:]]) for op, given in modes]
    if builder.needs_subgroup_size and wanted.subgroup_size:
        builder.require("SubgroupDispatch")
        mode = ENUMERANTS["ExecutionMode"]["SubgroupSize"]
        head.append(instruction("ExecutionMode", id, mode, wanted.subgroup_size))
    ids = [each.result for each in excerpt.statements]
    ids += [each.operands[1] for each in entry[1 : 2 + len(excerpt.parameters)]]
    bodies = (body for id, body in excerpt.functions.items() if id in module.imports)
    imported = [each.instruction for body in bodies for each in body]
    is_flat = wanted.is_for_pocl and excerpt.prints
    thunks = (e for which in builder.thunks for e in thunk(builder, which, wanted.probes, is_flat))
    return builder.finish(head, [*imported, *thunks, *defined, *entry], ids)
