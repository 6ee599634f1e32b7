"""Group copies: a probe makes each, and the driver's own copy is left with no elements.

The kernel gets the probe's event in place of the driver's, so that a wait names its copies.
"""

from urtrace.kernels.probes import GroupCopy, Probe, SiteFlag
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.spirv.names import ENUMERANTS

_GROUP = ENUMERANTS["Scope"]["Workgroup"]


def probe_group_copy(code: FunctionEmitter, statement: Statement) -> bool:
    """False if it is not of a kind that OpenCL has, and is still to be added."""
    scope, target, source, count, stride, event = statement.inputs
    size, is_to_local = code.tags.pointee(target).size, code.tags.type(target).storage == "local"
    if code.builder.module.numbers.get(scope) != _GROUP or not size:
        return False
    code.use(count)
    code.use(stride)
    # It comes first, since a driver may wait for the whole group there.
    nothing = code.typed("ISub", code.tags.type_id(count), count, count)
    code.typed(statement.name, statement.type, scope, target, source, nothing, stride, event)
    step, steps = (
        code.word("IMul", code.widened(stride), code.number(size)),
        [code.number(size)] * 2,
    )
    steps[is_to_local] = step
    copy = GroupCopy(
        *(code.address(target), code.tag(target), steps[0]),
        *(code.address(source), code.tag(source), steps[1]),
        elements=code.widened(count),
        event=code.bits_of(event),
    )
    made = code.probe(Probe.GROUP_COPY, site=code.site(size, SiteFlag.READS), copy=code.array(copy))
    code.add("Store", bits := code.temporary(code.builder.word), made)
    place = code.typed("Bitcast", code.builder.pointer_to(statement.type), bits)
    code.add("Load", statement.type, statement.result, place)
    return True


def probe_wait(code: FunctionEmitter, statement: Statement) -> None:
    _, count, events = statement.inputs
    code.probe(Probe.WAIT, count=code.widened(count), events=code.address(events))
