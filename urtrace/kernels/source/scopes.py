"""Scopes: marks the atomics to which the source itself gives the work-group's scope.

The atomics of OpenCL 1.x have the device's scope, but the translator writes the work-group's for
them too. A second compilation, in which that scope's name means the device's, tells them apart.
"""

from itertools import chain

from urtrace.kernels.spirv.binary import Binary, Instruction, encoded
from urtrace.kernels.spirv.kinds import EXPLICIT_SCOPE
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import OPCODES, name_of

GROUP_SCOPE = b"memory_scope_work_group"
WIDENING = b"#define %b memory_scope_device\n" % GROUP_SCOPE
_WITHOUT_RESULT = ("AtomicStore", "AtomicFlagClear")


def with_explicit_scopes(spirv: bytes, widened: bytes) -> bytes:
    """`widened` is the same source, compiled after `WIDENING`."""
    module, other = SpirvModule(Binary(spirv)), SpirvModule(Binary(widened))
    declared, bound = list(module.binary.declarations()), module.binary.bound
    code, other_code = (list(chain(*each.binary.functions.values())) for each in (module, other))
    own, others = _atomics(code), _atomics(other_code)
    if [code[at].opcode for at in own] != [other_code[at].opcode for at in others]:
        return spirv
    for at, twin in zip(own, others, strict=True):
        opcode, (type, result, pointer, scope, semantics, *rest) = code[at]
        is_named = module.numbers.get(scope) != other.numbers.get(other_code[twin].operands[3])
        if is_named and semantics in module.numbers:
            marked = (
                module.declared[semantics][1][0],
                bound,
                module.numbers[semantics] | EXPLICIT_SCOPE,
            )
            declared.append(Instruction(OPCODES["Constant"], marked))
            code[at] = Instruction(opcode, [type, result, pointer, scope, bound, *rest])
            bound += 1
    return encoded(module.binary.version, bound, chain(declared, code))


def _atomics(code: list[Instruction]) -> list[int]:
    """The positions of those that have a result, as all of OpenCL 1.x do."""
    names = enumerate(name_of("Op", each.opcode) for each in code)
    return [at for at, name in names if name.startswith("Atomic") and name not in _WITHOUT_RESULT]
