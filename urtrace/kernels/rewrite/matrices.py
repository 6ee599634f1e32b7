"""Joint matrices: the probe before each load and store, which checks the rows that it covers."""

from collections.abc import Sequence

from urtrace.kernels.probes import Probe, SiteFlag
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import ENUMERANTS, OPCODES

_ROW_MAJOR, _COLUMN_MAJOR, _PACKED = range(3)
_PACKED_SIZE = 4  # that layout puts this many bytes of each column side by side


def probe_matrix(code: FunctionEmitter, statement: Statement) -> bool:
    """False if its shape or its layout is not known, and it is still to be added."""
    module, writes = code.builder.module, not statement.result
    pointer, *rest = statement.inputs
    type = code.tags.type_id(rest.pop(0)) if writes else statement.type
    component, *shape = _declaration(module, type)[1:5]
    given = [*shape, *rest[:1]]
    if len(rest) < 2 or any(id not in module.numbers or id in module.spec_ids for id in given):
        return False
    scope, rows, columns, layout = (module.numbers[id] for id in given)
    size, stride = module.types[component].size, rest[1]
    packing = max(_PACKED_SIZE // size, 1)
    in_memory = {
        _ROW_MAJOR: (rows, columns),
        _COLUMN_MAJOR: (columns, rows),
        _PACKED: (rows // packing, columns * packing),
    }
    if layout not in in_memory or scope != ENUMERANTS["Scope"]["Subgroup"]:
        return False
    count, length = in_memory[layout]
    code.use(stride)
    code.builder.needs_subgroup_size = True
    lane = code.built_in("SubgroupLocalInvocationId")
    is_first = code.typed("IEqual", code.builder.bool, lane, code.zero)
    code.probe(
        Probe.MATRIX,
        site=code.site(length * size, SiteFlag.WRITES if writes else SiteFlag.READS),
        address=code.address(pointer),
        origin=code.tag(pointer),
        rows=code.word("Select", is_first, code.number(count), code.zero),
        pitch=code.word("IMul", code.widened(stride), code.number(size)),
    )
    code.instructions.append(statement.instruction)
    return True


def _declaration(module: SpirvModule, type: int) -> Sequence[int]:
    for opcode, operands in module.binary.declarations():
        if opcode == OPCODES["TypeCooperativeMatrixKHR"] and operands[0] == type:
            return operands
    raise ValueError("a load or a store of what is no matrix")
