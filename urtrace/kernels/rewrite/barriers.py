"""Barriers: the probes for barriers, fences and whatever else work-items do together."""

from urtrace.kernels.probes import Probe
from urtrace.kernels.rewrite.excerpt import COLLECTIVES, Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.rewrite.shuffles import shuffled_taint, uniform_operand
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.names import ENUMERANTS, OPCODES

_SCOPES = ENUMERANTS["Scope"]
_FENCES_ALL = 0x308  # it acquires and releases local and global memory
_SPLIT_BARRIERS = ("ControlBarrierArriveINTEL", "ControlBarrierWaitINTEL")
_ORDERING_WORDS = (b"group", b"barrier", b"fence", b"atomic")  # in an imported function's name
_FOR_ALL_ITEMS = {*range(OPCODES["GroupAll"], OPCODES["GroupSMax"] + 1), *range(6401, 6409)}


def probe_synchronization(code: FunctionEmitter, statement: Statement) -> None:
    """What is not understood counts as a fence and an atomic, which can only hide a race."""
    builder, name, inputs = code.builder, statement.name, statement.inputs
    callee = builder.module.imports.get(inputs[0], b"") if name == "FunctionCall" else b""
    if name == "ControlBarrier":
        (scope, memory_scope), semantics = map(code.scope, inputs[:2]), code.widened(inputs[2])
        given = {"scope": scope, "memory_scope": memory_scope, "semantics": semantics}
        flags = code.word("BitwiseOr", semantics, code.shifted(memory_scope, 32))
        code.probe(Probe.BARRIER, site=code.line(), uniform=flags, **given)
        builder.needs_subgroup_size |= builder.module.numbers.get(inputs[0]) != _SCOPES["Workgroup"]
    elif name == "MemoryBarrier":
        code.probe(Probe.FENCE, scope=code.scope(inputs[0]), semantics=code.widened(inputs[1]))
    elif statement.opcode in COLLECTIVES or name.startswith("SubgroupShuffle"):
        _probe_collective(code, statement)
    elif b"BuiltIn" in callee:
        builder.needs_subgroup_size |= b"ubgroup" in callee
    elif name in _SPLIT_BARRIERS or any(word in callee.lower() for word in _ORDERING_WORDS):
        given = {"scope": code.number(_SCOPES["Device"]), "semantics": code.number(_FENCES_ALL)}
        code.probe(Probe.FENCE, **given, may_communicate=code.number(1))
        builder.needs_subgroup_size = True


def probe_bypass(code: FunctionEmitter, branch: Statement, before_barriers: set[int]) -> None:
    """Note the line of a branch of which just one way leads to these blocks, as an early return."""
    if branch.name != "BranchConditional" or not branch.lines:
        return
    condition, if_true, if_false = branch.operands[:3]
    if (if_true in before_barriers) != (if_false in before_barriers):
        sites = (
            code.zero if way in before_barriers else code.line() for way in (if_true, if_false)
        )
        code.probe(Probe.BYPASS, site=code.word("Select", condition, *sites))


def _probe_collective(code: FunctionEmitter, statement: Statement) -> None:
    """OpenCL C lets some work-items skip Intel's shuffles. SYCL, which uses them, does not."""
    is_intels = statement.opcode not in COLLECTIVES
    scope = code.number(_SCOPES["Subgroup"]) if is_intels else code.widened(statement.inputs[0])
    if statement.opcode in _FOR_ALL_ITEMS or (is_intels and code.builder.module.is_sycl):
        uniform = uniform_operand(code, statement)
        code.probe(Probe.GROUP_FUNCTION, site=code.line(), scope=scope, uniform=uniform)
    else:
        code.probe(Probe.COLLECTIVE, scope=scope)
    if statement.name in kinds.SHUFFLES and not code.tags.is_pointer(statement.result):
        code.set_tag(statement.result, shuffled_taint(code, statement))
    code.builder.needs_subgroup_size = True
