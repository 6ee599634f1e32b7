"""Arithmetic: the checks of operations that are not defined for all of their operands.

A conversion that is out of range only taints its result, and so does a division by zero in OpenCL
C. A correct kernel may work out such a result and then throw it away.
"""

from urtrace.kernels.probes import Probe, SiteFlag, TaintCause
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.names import ENUMERANTS

_TOWARD_ZERO = ENUMERANTS["FPRoundingMode"]["RTZ"]


def probe_arithmetic(code: FunctionEmitter, statement: Statement) -> int:
    """Returns the taint that the operation itself gives to its result."""
    if statement.name == "ExtInst":
        _check_factors(code, statement, statement.extended)
    if not code.tags.may_be_undefined(statement) or not code.tags.type(statement.result).size:
        return code.zero
    is_division = statement.name in kinds.DIVISIONS
    taints = (_quotients if is_division else _conversions)(code, statement)
    if is_division and code.builder.module.is_sycl:  # in C++ the division itself is the fault
        taint, divisor = code.first_set(*taints), code.tag(statement.inputs[1])
        taint = code.word("Select", code.is_set(divisor), code.zero, taint)
        code.probe(Probe.USE, site=code.line(), taint=taint)
        return code.zero
    # A vector has one taint, and the kernel may go on to use only the components that are defined.
    is_all_used = any(map(code.tags.writes_global, code.tags.users[statement.result]))
    return code.first_set(*taints) if is_all_used else code.if_all_set(*taints)


def _quotients(code: FunctionEmitter, statement: Statement) -> list[int]:
    divisors = code.components(statement.inputs[1])
    are_zero = (code.typed("IEqual", code.builder.bool, each, code.zero) for each in divisors)
    return [code.undefined_if(each, TaintCause.DIVISION) for each in are_zero]


def _conversions(code: FunctionEmitter, statement: Statement) -> list[int]:
    builder, (value,) = code.builder, statement.inputs
    if builder.decoration(statement.result, "SaturatedConversion") is not None:
        return [code.zero]
    (rounding,) = builder.decoration(statement.result, "FPRoundingMode") or [_TOWARD_ZERO]
    source, target = (
        each.element or each for each in map(code.tags.type, (value, statement.result))
    )
    given = {
        "site": code.site(source.size, SiteFlag.READS),
        "size": code.number(target.size),
        "is_signed": code.number(statement.name == "ConvertFToS"),
        "rounding": code.number(rounding),
    }
    return [code.probe(Probe.CONVERT, bits=each, **given) for each in code.components(value)]


def _check_factors(code: FunctionEmitter, statement: Statement, name: str) -> None:
    for factor in statement.inputs[:2] if name in kinds.PRODUCTS_OF_24_BITS else ():
        given = {"is_signed": code.number(name.startswith("s")), "taint": code.tag(factor)}
        for bits in code.components(factor):
            code.probe(Probe.FACTOR, site=code.line(), bits=bits, **given)
