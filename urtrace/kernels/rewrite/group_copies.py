"""Group copies: probes make them and wait for them, in place of the driver.

Events are then the probes' own words, so that a wait names its copies. The builder declares them as
pointers, unless the module passes events to a function of the driver's.
"""

from urtrace.kernels.probes import GroupCopy, Probe, SiteFlag
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.spirv.names import ENUMERANTS

_GROUP = ENUMERANTS["Scope"]["Workgroup"]
_FENCES_ALL = 0x310  # local and global memory, sequentially consistent
_MIXER = 0x9E37_79B9_7F4A_7C15  # for a hash of the arguments, on which all work-items must agree


def probe_group_copy(code: FunctionEmitter, statement: Statement) -> bool:
    """False if the driver is to make it, and it is still to be added."""
    if _has_drivers_events(code):
        return False
    scope, target, source, count, stride, event = statement.inputs
    size, is_to_local = code.tags.pointee(target).size, code.tags.type(target).storage == "local"
    if code.builder.module.numbers.get(scope) != _GROUP or not size:
        raise ValueError("a group copy of a kind that OpenCL lacks")
    code.use(count)
    code.use(stride)
    steps = [code.number(size)] * 2
    steps[is_to_local] = code.word("IMul", code.widened(stride), code.number(size))
    copy = GroupCopy(
        *(code.address(target), code.tag(target), steps[0]),
        *(code.address(source), code.tag(source), steps[1]),
        elements=code.widened(count),
        event=code.address(event),
    )
    # Intel's driver waits here for the whole group. To the probes, this barrier orders nothing.
    group, uniform = code.number(_GROUP), copy.target
    for each in (copy.source, copy.elements, steps[is_to_local]):
        uniform = code.word("IAdd", code.word("IMul", uniform, code.number(_MIXER)), each)
    code.probe(Probe.BARRIER, site=code.line(), scope=group, uniform=uniform, memory_scope=group)
    semantics = code.typed("UConvert", code.tags.type_id(scope), code.number(_FENCES_ALL))
    code.add("ControlBarrier", scope, scope, semantics)
    made = code.probe(Probe.GROUP_COPY, site=code.site(size, SiteFlag.READS), copy=code.array(copy))
    code.add("ConvertUToPtr", statement.type, statement.result, made)
    return True


def probe_wait(code: FunctionEmitter, statement: Statement) -> bool:
    if _has_drivers_events(code):
        return False
    _, count, events = statement.inputs
    code.probe(Probe.WAIT, count=code.widened(count), events=code.address(events))
    return True


def _has_drivers_events(code: FunctionEmitter) -> bool:
    return "TypeEvent" in code.builder.type_names.values()
