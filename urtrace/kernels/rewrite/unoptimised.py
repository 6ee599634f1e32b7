"""Unoptimised builds: which instrumented kernels give the same results without the optimiser.

Floating-point results would differ, since the optimiser fuses and reorders. Without it, the driver
also emulates sub-groups, at times wrongly, and may hang at a barrier that some work-items miss.
"""

from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.excerpt import Excerpt, Statement
from urtrace.kernels.rewrite.link import ASSERT_FAILED
from urtrace.kernels.spirv.module import SpirvModule

_FLOAT_MATH = {129, 131, 133, 136, 140, 141, *range(142, 149)}  # from FAdd up to Dot
# Of OpenCL's extended instructions: ceil, copysign, fabs, floor, fmax, fmin, rint, round, trunc,
# and from s_abs on all that take integers, or only move values.
_EXACT = {12, 13, 23, 25, 27, 28, 53, 55, 66, *range(141, 205)}


def may_be_unoptimised(builder: Builder, excerpt: Excerpt) -> bool:
    is_lone = not (excerpt.synchronizing or builder.needs_subgroup_size)
    return is_lone and all(_is_exact(builder.module, each) for each in excerpt.statements)


def _is_exact(module: SpirvModule, statement: Statement) -> bool:
    if statement.name == "ExtInst":
        return statement.operands[3] in _EXACT
    if statement.name == "FunctionCall":
        callee = module.imports.get(statement.inputs[0])
        return not callee or b"BuiltIn" in callee or callee == ASSERT_FAILED
    return statement.opcode not in _FLOAT_MATH
