"""Barriers: the probes for barriers, fences and whatever else work-items do together."""

from urtrace.kernels.probes import Probe
from urtrace.kernels.rewrite.excerpt import COLLECTIVES, Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.spirv.names import ENUMERANTS

_GROUP, _SUBGROUP = ENUMERANTS["Scope"]["Workgroup"], ENUMERANTS["Scope"]["Subgroup"]
_ACQUIRE_RELEASE = 0x8
_SPLIT_BARRIERS = ("ControlBarrierArriveINTEL", "ControlBarrierWaitINTEL")
_ORDERING_WORDS = (b"group", b"barrier", b"fence", b"atomic")  # in an imported function's name


def probe_synchronization(code: FunctionEmitter, statement: Statement) -> None:
    """What is not understood counts as a fence and an atomic, which can only hide a race."""
    builder, name, inputs = code.builder, statement.name, statement.inputs
    callee = builder.module.imports.get(inputs[0], b"") if name == "FunctionCall" else b""
    if name == "ControlBarrier":
        scope, memory_scope, semantics = map(code.widened, inputs)
        given = {"scope": scope, "memory_scope": memory_scope, "semantics": semantics}
        code.probe(Probe.BARRIER, site=code.line(), **given)
        builder.needs_subgroup_size |= builder.module.numbers.get(inputs[0]) != _GROUP
    elif name == "MemoryBarrier":
        code.probe(Probe.FENCE, semantics=code.widened(inputs[1]))
    elif statement.opcode in COLLECTIVES or name.startswith("SubgroupShuffle"):
        is_scoped = statement.opcode in COLLECTIVES
        scope = code.widened(inputs[0]) if is_scoped else code.number(_SUBGROUP)
        code.probe(Probe.COLLECTIVE, scope=scope)
        builder.needs_subgroup_size = True
    elif b"BuiltIn" in callee:
        builder.needs_subgroup_size |= b"ubgroup" in callee
    elif name in _SPLIT_BARRIERS or any(word in callee.lower() for word in _ORDERING_WORDS):
        semantics = code.number(_ACQUIRE_RELEASE)
        code.probe(Probe.FENCE, semantics=semantics, may_communicate=code.number(1))
        builder.needs_subgroup_size = True
