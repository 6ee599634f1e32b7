"""The entry point of a kernel with probes, which announces each work-item to the shim.

It has the kernel's parameters, and one more: the shim's record of the launch.
"""

from collections.abc import Sequence
from functools import reduce

from urtrace.kernels.probes import (
    NO_ARGUMENT,
    PRIVATE_ORIGIN,
    SHAPE_BITS,
    STRIDE_SHIFT,
    EntryFlag,
    Probe,
)
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.excerpt import Excerpt, Statement
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.types import OPAQUE, Form


def is_memory(module: SpirvModule, parameter: Statement) -> bool:
    """Whether it points to global or local memory."""
    type = module.types.get(parameter.type, OPAQUE)
    is_pointer = type.form is Form.POINTER and parameter.result not in module.by_value
    return is_pointer and type.storage != "private"


def begin_entry(code: Emitter, excerpt: Excerpt, last_type: int) -> list[int]:
    """Opens its first block, and returns its parameters."""
    builder, kernel = code.builder, excerpt.functions[excerpt.kernel][0]
    types = [*(each.type for each in excerpt.parameters), last_type]
    signature = builder.type("TypeFunction", kernel.type, *types)
    code.typed("Function", kernel.type, kernel.operands[2], signature)
    parameters = [code.typed("FunctionParameter", type) for type in types]
    for new, old in zip(parameters, excerpt.parameters, strict=False):
        found = builder.decorations[old.result]
        builder.decorations[new] = [Instruction(op, [new, *given[1:]]) for op, given in found]
    code.label()
    return parameters


def probed_entry(builder: Builder, excerpt: Excerpt, is_sampled: bool) -> list[Instruction]:
    code, kernel = Emitter(builder), excerpt.functions[excerpt.kernel][0]
    *arguments, launch = begin_entry(code, excerpt, builder.word)
    result_tag = code.variable(builder.word)
    code.instructions += code.variables
    declaring, declared, running, leaving, end = (builder.new_id() for _ in range(5))
    work_item = _work_item(code)
    if is_sampled:
        entering = builder.new_id()
        is_chosen = _is_chosen(code, launch, work_item["group_number"])
        code.add("BranchConditional", is_chosen, entering, end)
        code.label(entering)
        launch = code.masked(launch, (1 << STRIDE_SHIFT) - 1)
    entered = code.probe(Probe.ENTER, launch=launch, **work_item)
    item = code.masked(entered, ~sum(EntryFlag))
    tags = [
        code.address(new) if is_memory(builder.module, old) else code.zero
        for new, old in zip(arguments, excerpt.parameters, strict=True)
    ]
    code.add("BranchConditional", code.has(entered, EntryFlag.FIRST), declaring, declared)
    code.label(declaring)
    _declare(code, excerpt, item, tags)
    code.add("Branch", declared)
    code.label(declared)
    if is_sampled and is_lone(builder, excerpt):
        code.add("BranchConditional", code.has(entered, EntryFlag.SKIPPED), leaving, running)
        code.label(running)
    more = item, code.zero, result_tag, *tags
    code.typed("FunctionCall", kernel.type, kernel.result, *arguments, *more)
    code.add("Branch", leaving)
    code.label(leaving)
    code.probe(Probe.LEAVE, item=item)
    code.add("Branch", end)
    code.label(end)
    code.add("Return")
    code.add("FunctionEnd")
    return code.instructions


def is_lone(builder: Builder, excerpt: Excerpt) -> bool:
    """Whether each work-item runs by itself, with no barrier and no sub-group."""
    return not (excerpt.synchronizing or builder.needs_subgroup_size)


def _is_chosen(code: Emitter, launch: int, group: int) -> int:
    """A sample has the last two groups, and the first two of each stride. The shim's samples.c
    counts the same groups."""
    two, stride = code.number(2), code.word("ShiftRightLogical", launch, code.number(STRIDE_SHIFT))
    groups = reduce(lambda a, b: code.word("IMul", a, b), code.axes("NumWorkgroups"))
    is_first = code.test("ULessThan", code.word("UMod", group, stride), two)
    is_last = code.test("UGreaterThanEqual", code.word("IAdd", group, two), groups)
    return code.test("LogicalOr", is_first, is_last)


def _declare(code: Emitter, excerpt: Excerpt, item: int, tags: Sequence[int]) -> None:
    module = code.builder.module
    for index, address in enumerate(tags):
        if address != code.zero:
            code.probe(Probe.DECLARE, item=item, argument=code.number(index), address=address)
    for id in excerpt.variables:
        type = module.types[module.declared[id][1][0]]
        size = code.number((type.element or OPAQUE).size)
        if type.storage == "local":
            given = {"argument": code.number(NO_ARGUMENT), "address": code.address(id)}
            code.probe(Probe.DECLARE, item=item, **given, size=size, name=code.name(id))
        elif id not in module.built_ins and id not in module.imports:
            given = {"address": code.address(id), "origin": code.number(PRIVATE_ORIGIN)}
            code.probe(Probe.EXPOSE, item=item, **given, size=size)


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
