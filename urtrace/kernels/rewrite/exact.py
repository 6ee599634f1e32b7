"""Exact kernels: those whose results are the same, bit for bit, however they are compiled.

Any other computes with floats. The driver fuses, reorders and vectorizes that math as it sees fit,
and so may do it differently once checks are added, or without its optimiser.
"""

from urtrace.kernels.rewrite.excerpt import Excerpt, Statement
from urtrace.kernels.rewrite.link import ASSERT_FAILED
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.types import OPAQUE, Form

_FLOAT_MATH = {129, 131, 133, 136, 140, 141, *range(142, 149)}  # from FAdd up to Dot
# Of OpenCL's extended instructions: ceil, copysign, fabs, floor, rint, round, trunc, and from s_abs
# on all that take integers, or only move values.
_EXACT = {12, 13, 23, 25, 53, 55, 66, *range(141, 205)}
_COMBINES_FLOATS = ("FAdd", "FMul", "FMin", "FMax", "Matrix")  # in a group function or an atomic


def is_exact(module: SpirvModule, excerpt: Excerpt) -> bool:
    return all(_is_exact(module, each) for each in excerpt.statements)


def _is_exact(module: SpirvModule, statement: Statement) -> bool:
    name, type = statement.name, module.types.get(statement.type, OPAQUE)
    if name == "ExtInst":
        return statement.operands[3] in _EXACT
    if name == "FunctionCall":
        callee = module.imports.get(statement.inputs[0])
        return not callee or b"BuiltIn" in callee or callee == ASSERT_FAILED
    if not name:
        return (type.element or type).form is not Form.FLOAT
    return statement.opcode not in _FLOAT_MATH and not any(e in name for e in _COMBINES_FLOATS)
