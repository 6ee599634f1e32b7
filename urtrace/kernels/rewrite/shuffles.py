"""Shuffles and broadcasts: the work-item that each takes its value from, and that value's taint.

A work-item may name a lane that does not exist, as the last ones do in each step of a reduction. So
that only taints the result.
"""

from functools import reduce

from urtrace.kernels.probes import LANE_BITS, SHAPE_BITS, TaintCause
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.names import ENUMERANTS

_STEPS = {"xor": "BitwiseXor", "down": "IAdd", "up": "ISub"}
_MAX_LANE, _MAX_COUNT = (1 << LANE_BITS - 1) - 1, (1 << 16) - 1  # that a taint has room for


def uniform_operand(code: FunctionEmitter, statement: Statement) -> int:
    """The word that all work-items must agree on, for a function that all must reach."""
    if statement.name != "GroupBroadcast" and kinds.SHUFFLES.get(statement.name) not in _STEPS:
        return code.zero
    operand = statement.inputs[-1]
    code.use(operand)
    axes = enumerate(code.components(operand))
    words = (code.shifted(id, axis * SHAPE_BITS) for axis, id in axes)
    return reduce(lambda a, b: code.word("BitwiseOr", a, b), words)


def shuffled_taint(code: FunctionEmitter, statement: Statement) -> int:
    """The taint of the result. The kernel shuffles the taints just as it does the values."""
    is_intels = statement.name.endswith("INTEL")
    *values, operand = statement.inputs[0 if is_intels else 1 :]
    taint = code.zero
    if any(code.tag(each) != code.zero for each in values):
        scope = statement.inputs[: not is_intels]
        taint = code.word(statement.name, *scope, *map(code.tag, values), operand)
    missing = (_unless_below(code, *each) for each in _sources(code, statement))
    return code.first_set(code.computed(code.tag(operand)), *missing, taint)


def _sources(code: FunctionEmitter, statement: Statement) -> list[tuple[int, int]]:
    """The id of the source and the number of ids, on each axis."""
    ids, way = code.components(statement.inputs[-1]), kinds.SHUFFLES[statement.name]
    scope = code.builder.module.numbers.get(statement.inputs[0])
    if statement.name.startswith("Group") and scope != ENUMERANTS["Scope"]["Subgroup"]:
        sizes = code.axes("WorkgroupSize")
        whole = [reduce(lambda a, b: code.word("IMul", a, b), sizes)]
        return list(zip(ids, sizes if len(ids) > 1 else whole, strict=False))
    lane = ids[0]
    if way in _STEPS:
        lane = code.word(_STEPS[way], code.built_in("SubgroupLocalInvocationId"), lane)
    if statement.name.endswith("INTEL") and way in ("down", "up") and _wraps(code, statement):
        width = code.built_in("SubgroupMaxSize")
        wrapped = code.word("ISub" if way == "down" else "IAdd", lane, width)
        lane = code.word("Select", _is_below(code, lane, width), lane, wrapped)
    return [(lane, code.built_in("SubgroupSize"))]


def _wraps(code: FunctionEmitter, statement: Statement) -> bool:
    """Intel's shifts go on into a second value. SYCL's have only one, and pass it twice."""
    first, second, _ = statement.inputs
    are_calls = all(
        (made := code.tags.definition(id)) and made.name == "FunctionCall" for id in (first, second)
    )
    return not (code.builder.module.is_sycl and (first == second or are_calls))


def _unless_below(code: FunctionEmitter, lane: int, count: int) -> int:
    """A lane or a count that is too large for the taint's details leaves it without them."""
    is_small = code.typed(
        "LogicalAnd",
        code.builder.bool,
        _is_below(
            code, code.word("IAdd", lane, code.number(_MAX_LANE)), code.number(2 * _MAX_LANE)
        ),
        _is_below(code, count, code.number(_MAX_COUNT)),
    )
    low = code.masked(lane, (1 << LANE_BITS) - 1)
    details = code.word("BitwiseOr", code.shifted(count, LANE_BITS), low)
    is_missing = code.typed("UGreaterThanEqual", code.builder.bool, lane, count)
    return code.undefined_if(
        is_missing, TaintCause.LANE, code.word("Select", is_small, details, code.zero)
    )


def _is_below(code: FunctionEmitter, word: int, bound: int) -> int:
    return code.typed("ULessThan", code.builder.bool, word, bound)
