"""Spans: arithmetic on what a term comes to over many work-items and passes at once.

Those form a box, with an axis for each id and each loop. Most addresses go up in even steps along
each axis. Any other result is only bounded, and says how to cut the box into simpler parts.
"""

from math import gcd
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from urtrace.kernels.analysis import terms

_MAX_PERIOD = 4
_PEELING, _BISECTING, BLIND = 2, 4, 32  # costs


class Axis(NamedTuple):
    number: int
    length: int


class Cut(NamedTuple):
    axis: int
    at: int
    is_period: bool = False  # the parts are interleaved, with a period of `at`
    cost: int = 1  # higher where the parts are likely to need cuts of their own

    def parts(self, values: range) -> list[range]:
        if self.is_period:
            return [values[start :: self.at] for start in range(self.at)]
        return [values[: self.at], values[self.at :]]


class Span(Struct, gc=False):
    """The values `start`, plus a step for each position along each axis, plus up to `slack`."""

    start: int
    steps: dict[Axis, int]
    low: int
    high: int
    slack: int = 0
    cut: Cut | None = None  # if it has slack


Known: TypeAlias = int | Span
Result: TypeAlias = int | Span | None  # None if it depends on data


def along(axis: int, values: range) -> Known:
    return _span(values.start, {Axis(axis, len(values)): values.step} if len(values) > 1 else {})


def anything(cut: Cut, bits: int = 64) -> Known:
    return between(-(1 << bits - 1), (1 << bits - 1) - 1, cut)


def first_apart(axis: int) -> Cut:
    return Cut(axis, 1, cost=_PEELING)


def spread(value: Known) -> Span:
    return value if isinstance(value, Span) else Span(value, {}, value, value)


def cut_of(span: Span) -> Cut:
    if span.cut:
        return span.cut
    widest = max(span.steps, key=lambda axis: abs(span.steps[axis]) * (axis.length - 1))
    return Cut(widest.number, widest.length // 2, cost=BLIND)


def compute(operation: str, a: Result, b: Result, bits: int = 64) -> Result:
    if not isinstance(a, Span) and not isinstance(b, Span):
        return terms.compute(operation, a, b, bits)
    if operation in ("and", "or"):
        varying, other = (a, b) if isinstance(a, Span) else (b, a)
        return other if other == int(operation == "or") else varying
    if a is None or b is None:
        return None
    if operation[0] == "u":
        operation, a, b = operation[1:], _wrapped(a, 0, bits), _wrapped(b, 0, bits)
    result = _apply(operation, a, b)
    if result is None:
        return anything(cut_of(a if isinstance(a, Span) else spread(b)), bits)
    return _wrapped(result, -(1 << bits - 1), bits)


def _apply(operation: str, a: Known, b: Known) -> Known | None:
    if type(a) is int and operation in ("*", "&", "^"):
        a, b = b, a
    match operation, b:
        case "+", _:
            return _sum(a, b)
        case "-", _:
            return _sum(a, b, -1)
        case "*", int(factor):
            return _sum(0, a, factor)
        case "<<", int(shift):
            return _sum(0, a, 1 << shift % 64)
        case ">>", int(shift):
            return _divided(a, 1 << shift % 64)[0]
        case "/" | "%", int(divisor) if divisor > 0 and spread(a).low >= 0:
            return _divided(a, divisor)[operation == "%"]
        case "&", int(mask):
            return _masked(a, mask)
        case "^", -1:
            return _sum(-1, a, -1)
        case "|", _ if _fits_below(a, b) or _fits_below(b, a):
            return _sum(a, b)
        case "<" | "<=", _:
            return _is_below(_sum(a, b, -1), int(operation == "<="))
        case ">" | ">=", _:
            return _is_below(_sum(b, a, -1), int(operation == ">="))
        case "==" | "!=", _:
            return _is_zero(_sum(a, b, -1), operation == "==")
        case "min" | "max", _:
            less = _is_below(_sum(a, b, -1), 1)
            if isinstance(less, Span):
                return anything(cut_of(less))
            return a if less == (operation == "min") else b
    return None


def _span(start: int, steps: dict[Axis, int], slack: int = 0, cut: Cut | None = None) -> Known:
    if not steps and not slack:
        return start
    low, high = start, start + slack
    for axis, step in steps.items():
        if step < 0:
            low += step * (axis.length - 1)
        else:
            high += step * (axis.length - 1)
    return Span(start, steps, low, high, slack, cut if slack else None)


def between(low: int, high: int, cut: Cut) -> Known:
    return _span(low, {}, high - low, cut)


def _sum(first: Known, second: Known, factor: int = 1) -> Known:
    """`first + factor * second`."""
    if isinstance(second, int):
        return _moved(first, factor * second)
    if isinstance(first, int) and factor == 1:
        return _moved(second, first)
    a, b = spread(first), second
    steps = dict(a.steps)
    for axis, step in b.steps.items():
        if total := steps.pop(axis, 0) + factor * step:
            steps[axis] = total
    start = a.start + factor * (b.start + b.slack * (factor < 0))
    return _span(start, steps, a.slack + abs(factor) * b.slack, a.cut or b.cut)


def _moved(value: Known, by: int) -> Known:
    if isinstance(value, int):
        return value + by
    if not value.steps and not value.slack:
        return value.start + by
    return Span(
        value.start + by, value.steps, value.low + by, value.high + by, value.slack, value.cut
    )


def _wrapped(value: Known, least: int, bits: int) -> Known:
    if isinstance(value, int):
        return (value - least) % (1 << bits) + least
    if turns := (value.low - least) >> bits:
        value = spread(_moved(value, -turns << bits))
    end = least + (1 << bits)
    return value if value.high < end else between(least, end - 1, _crossing(value, end))


def _is_below(value: Known, limit: int) -> Known:
    span = spread(value)
    if span.low < limit <= span.high:
        return between(0, 1, _crossing(span, limit))
    return int(span.high < limit)


def _is_zero(value: Known, is_wanted: bool) -> Known:
    span = spread(value)
    if isinstance(value, Span) and span.low <= 0 <= span.high:
        return between(0, 1, _crossing(span, int(span.low == 0)))
    return int((value == 0) == is_wanted)


def _crossing(span: Span, limit: int) -> Cut:
    """The cut that best separates the values below the limit from the others."""
    if not span.cut:
        axis = max(span.steps, key=lambda axis: (abs(span.steps[axis]), axis.number))
        step = abs(span.steps[axis])
        for edge in (span.high - step * (axis.length - 1), span.low):
            if 0 < (at := -((edge - limit) // step)) < axis.length:
                return Cut(axis.number, at if span.steps[axis] > 0 else axis.length - at)
    return cut_of(span)


def _divided(value: Known, divisor: int) -> tuple[Known, Known]:
    """The quotient, rounded down, and the remainder."""
    span = spread(value)
    whole = {axis: step // divisor for axis, step in span.steps.items() if not step % divisor}
    uneven = {axis: step for axis, step in span.steps.items() if axis not in whole}
    rest = spread(_span(span.start, uneven, span.slack, span.cut))
    low, high = rest.low // divisor, rest.high // divisor
    if low == high:
        return _span(low, whole), _sum(rest, low, -divisor)
    cut = _crossing(rest, (low + high + 1) // 2 * divisor)
    cuts = [cut._replace(cost=cost) if high - low > 1 else cut for cost in (_BISECTING, BLIND)]
    for axis, step in uneven.items() if not span.cut else ():
        if (period := divisor // gcd(step, divisor)) <= min(_MAX_PERIOD, axis.length):
            cuts = [Cut(axis.number, period, is_period=True)] * 2
    return _span(low, whole, high - low, cuts[0]), between(0, divisor - 1, cuts[1])


def _masked(value: Known, mask: int) -> Known | None:
    """One run of bits is the difference of two remainders."""
    lowest = mask & -mask
    above = mask + lowest
    if not mask or above & above - 1:
        return None if mask else 0
    return _sum(_divided(value, above)[1] if above else value, _divided(value, lowest)[1], -1)


def _fits_below(small: Known, large: Known) -> bool:
    """Whether the bits of one are all below those of the other."""
    a, b = spread(small), spread(large)
    unit = gcd(b.start, *b.steps.values())
    return not b.slack and (not unit or 0 <= a.low <= a.high < unit & -unit)
