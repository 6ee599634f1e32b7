"""A factor of `mul24` or `mad24` does not fit in 24 bits.

It needs a CPU device. A CPU multiplies all 32 bits, and many GPUs only the lowest 24. So an index
that is right for small inputs goes wrong for large ones. A signed factor must be from -2^23 to 2^23
- 1, and an unsigned one below 2^24.

Bad:

    int at = mul24(pixel, 3);  // in a picture of 20 million pixels

Good:

    int at = pixel * 3;
"""

from collections.abc import Iterator

from urtrace.finding import Causality, Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import kernel_problem, work_item

rule = Rule("mul24-out-of-range", Severity.ERROR, __doc__, causality=Causality.VALUE)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    if fault.seen.kind is not FaultKind.WIDE_FACTOR:
        return
    bits, is_signed = fault.seen.details
    factor = bits - (1 << 32) if is_signed and bits >> 31 else bits
    low, high = (-1 << 23, (1 << 23) - 1) if is_signed else (0, (1 << 24) - 1)
    yield kernel_problem(
        fault,
        f"{work_item(fault.seen.access)} gives mul24 or mad24 the factor {factor:,}, which is not "
        f"from {low:,} to {high:,}",
        "Use an ordinary multiplication.",
    )
