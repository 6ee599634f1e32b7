"""Instrumenting: copies a kernel with probes, behind an entry point that announces each work-item.

The copy has the kernel's name and parameters, and one more: the shim's record of the launch.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from urtrace.kernels.analysis.walk import Modules
from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import (
    NO_ARGUMENT,
    PRIVATE_ORIGIN,
    PROBE_ARGUMENTS,
    SHAPE_BITS,
    Probe,
    ProgramVariable,
)
from urtrace.kernels.reasons import NotInstrumented, Reason
from urtrace.kernels.rewrite.builder import Builder, instruction
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.excerpt import Excerpt, Statement
from urtrace.kernels.rewrite.function import Rewriting
from urtrace.kernels.rewrite.link import Linker, needs_link
from urtrace.kernels.rewrite.unoptimised import may_be_unoptimised
from urtrace.kernels.spirv.binary import Instruction, words_of
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import ENUMERANTS
from urtrace.kernels.types import OPAQUE, Form

_KERNEL_MODEL, _INLINE, _DONT_INLINE = ENUMERANTS["ExecutionModel"]["Kernel"], 0x1, 0x2
_LISTS_ALL_VARIABLES = 0x10400  # from this version on. Before it, an entry point lists only inputs.


class Instrumented(NamedTuple):
    code: bytes
    parameters: int  # of the original
    lines: Sequence[Lines]  # by the numbers that sites have for them
    may_be_unoptimised: bool


def instrument(
    modules: Modules,
    name: bytes,
    probes: int,
    subgroup_size: int,
    addresses: Sequence[int] = (),
    is_for_pocl: bool = False,
) -> Instrumented | list[ProgramVariable] | Reason:
    """The instrumented kernel; or the variables whose `addresses` it needs first; or else why it
    cannot be made. `probes` is the address of their table, and `subgroup_size` is what the driver
    gave the kernel, or 0."""
    readable = {each: given for each, given in modules.items() if isinstance(each, SpirvModule)}
    if not (module := next((each for each in readable if name in each.entry_points), None)):
        return Reason.NO_CODE
    try:
        builder, excerpt = None, Excerpt(module, module.entry_points[name])
        # What the builder refuses may be another kernel's, which linking leaves out.
        with suppress(NotInstrumented):
            builder = (
                None if needs_link(module, excerpt, readable) else Builder(module, readable[module])
            )
        if not builder:
            linked = (linker := Linker(readable, addresses)).linked(module, name)
            builder, excerpt = Builder(linked, {}), Excerpt(linked, linked.entry_points[name])
            if len(linker.variables) > len(addresses):
                return linker.variables
        entry = module.entry_point(name)
        # On PoCL a sub-group is a row of the work-group, and so differs from launch to launch.
        size_to_require = 0 if is_for_pocl or (entry and entry.subgroup_size) else subgroup_size
        return _instrumented(builder, excerpt, name, probes, size_to_require, is_for_pocl)
    except NotInstrumented as refusal:
        return refusal.reason
    except (LookupError, ValueError, OverflowError, RecursionError):
        return Reason.UNSUPPORTED_CODE


def _instrumented(
    builder: Builder,
    excerpt: Excerpt,
    name: bytes,
    probes: int,
    subgroup_size: int,
    is_for_pocl: bool,
) -> Instrumented:
    module, (kernel, statements) = builder.module, next(iter(excerpt.functions.items()))
    parameters = [each for each in statements if each.name == "FunctionParameter"]
    tagged = {kernel: {at for at, each in enumerate(parameters) if _is_memory(module, each)}}
    # The driver puts barriers of its own around a call that leads to one. PoCL's compiler crashes
    # on a local array that is named outside the entry. In a kernel that prints, it also crashes on
    # a call through a pointer there.
    is_flat = is_for_pocl and excerpt.prints
    inlined = excerpt.functions if is_flat else excerpt.synchronizing | excerpt.with_local_arrays
    if is_for_pocl:  # without its optimiser, it defines the built-ins only in the entry
        inlined = {*inlined, *excerpt.with_built_ins}
    imported, defined = [], []
    for id, body in excerpt.functions.items():
        if id in module.imports:
            imported += [each.instruction for each in body]
        else:
            defined += Rewriting(builder, excerpt, id, tagged).instructions(id in inlined)
    used = {which for which, id in builder.built_ins.items() if id in excerpt.variables}
    builder.needs_subgroup_size |= any("ubgroup" in which for which in used)
    entry = _entry(builder, excerpt, statements[0], parameters)
    id = entry[0].operands[1]

    lists_all = module.binary.version >= _LISTS_ALL_VARIABLES
    variables = (id for id in excerpt.variables if lists_all or module.storage_of(id) == "Input")
    interface = dict.fromkeys(variables) | builder.used_built_ins
    head = [instruction("EntryPoint", _KERNEL_MODEL, id, *words_of(name), *interface)]
    head += [Instruction(op, [id, *given[1:]]) for op, given in builder.modes if given[0] == kernel]
    if builder.needs_subgroup_size and subgroup_size:
        builder.require("SubgroupDispatch")
        mode = ENUMERANTS["ExecutionMode"]["SubgroupSize"]
        head.append(instruction("ExecutionMode", id, mode, subgroup_size))
    ids = [each.result for each in excerpt.statements]
    ids += [each.operands[1] for each in entry[1 : 1 + len(parameters)]]
    thunks = (each for which in builder.thunks for each in _thunk(builder, which, probes, is_flat))
    code = builder.finish(head, [*imported, *thunks, *defined, *entry], ids)
    is_exact = may_be_unoptimised(builder, excerpt)
    return Instrumented(code, len(parameters), list(builder.lines), is_exact)


def _is_memory(module: SpirvModule, parameter: Statement) -> bool:
    """Whether it points to global or local memory."""
    type = module.types.get(parameter.type, OPAQUE)
    is_pointer = type.form is Form.POINTER and parameter.result not in module.by_value
    return is_pointer and type.storage != "private"


def _entry(
    builder: Builder, excerpt: Excerpt, kernel: Statement, parameters: Sequence[Statement]
) -> list[Instruction]:
    code, module, types = Emitter(builder), builder.module, [each.type for each in parameters]
    signature = builder.type("TypeFunction", kernel.type, *types, builder.word)
    code.typed("Function", kernel.type, kernel.operands[2], signature)
    *arguments, launch = [code.typed("FunctionParameter", type) for type in (*types, builder.word)]
    for new, old in zip(arguments, parameters, strict=True):
        found = builder.decorations[old.result]
        builder.decorations[new] = [Instruction(op, [new, *given[1:]]) for op, given in found]
    start, declaring, running = (builder.new_id() for _ in range(3))
    code.add("Label", start)
    result_tag = code.variable(builder.word)
    code.instructions += code.variables
    entered = code.probe(Probe.ENTER, launch=launch, **_work_item(code))
    item = code.word("BitwiseAnd", entered, code.number(~1))
    tags = [
        code.address(new) if _is_memory(module, old) else code.zero
        for new, old in zip(arguments, parameters, strict=True)
    ]
    is_first = code.typed("INotEqual", builder.bool, entered, item)
    code.add("BranchConditional", is_first, declaring, running)

    code.add("Label", declaring)
    for index, address in enumerate(tags):
        if address != code.zero:
            code.probe(Probe.DECLARE, item=item, argument=code.number(index), address=address)
    for id in excerpt.variables:
        type = module.types[module.declared[id][1][0]]
        size = code.number((type.element or OPAQUE).size)
        if type.storage == "local":
            given = {"argument": code.number(NO_ARGUMENT), "address": code.address(id)}
            code.probe(Probe.DECLARE, item=item, **given, size=size)
        elif id not in module.built_ins and id not in module.imports:
            given = {"address": code.address(id), "origin": code.number(PRIVATE_ORIGIN)}
            code.probe(Probe.EXPOSE, item=item, **given, size=size)
    code.add("Branch", running)

    code.add("Label", running)
    more = item, code.zero, result_tag, *tags
    code.typed("FunctionCall", kernel.type, kernel.result, *arguments, *more)
    code.probe(Probe.LEAVE, item=item)
    code.add("Return")
    code.add("FunctionEnd")
    return code.instructions


def _work_item(code: Emitter) -> dict[str, int]:
    def linear(ids: Sequence[int], sizes: Sequence[int]) -> int:
        result = ids[2]
        for axis in (1, 0):
            result = code.word("IAdd", code.word("IMul", result, sizes[axis]), ids[axis])
        return result

    builder = code.builder
    shape = code.axes("EnqueuedWorkgroupSize" if builder.allows_short_groups else "WorkgroupSize")
    return {
        "group_number": linear(code.axes("WorkgroupId"), code.axes("NumWorkgroups")),
        "index": linear(code.axes("LocalInvocationId"), shape),
        "count": reduce(lambda a, b: code.word("IMul", a, b), code.axes("WorkgroupSize")),
        "shape": linear(shape, [code.number(1 << SHAPE_BITS)] * 2),
        "subgroup": code.built_in("SubgroupId") if builder.needs_subgroup_size else code.zero,
    }


def _thunk(builder: Builder, probe: Probe, table: int, is_inlined: bool) -> list[Instruction]:
    """A function that calls the probe through the table. Intel's compiler crashes if that call is
    made directly, in code whose sub-groups it emulates."""
    code, word = Emitter(builder), builder.word
    signature = builder.type("TypeFunction", *[word] * (1 + PROBE_ARGUMENTS))
    code.add(
        "Function", word, builder.thunks[probe], _INLINE if is_inlined else _DONT_INLINE, signature
    )
    arguments = [code.word("FunctionParameter") for _ in range(PROBE_ARGUMENTS)]
    code.add("Label", builder.new_id())
    pointer = builder.pointer_to(signature, "CodeSectionINTEL")
    address = code.number(table + 8 * list(Probe).index(probe))
    entry = code.typed("ConvertUToPtr", builder.pointer_to(word, "CrossWorkgroup"), address)
    function = code.typed("ConvertUToPtr", pointer, code.word("Load", entry))
    code.add("ReturnValue", code.word("FunctionPointerCallINTEL", function, *arguments))
    code.add("FunctionEnd")
    return code.instructions
