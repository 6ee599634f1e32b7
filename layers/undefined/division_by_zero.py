"""A kernel divides an integer by zero, or takes such a remainder.

It needs a CPU device. No device traps, and each gives another result. In SYCL the division itself
is undefined. OpenCL C only leaves its result unspecified, so there it is reported if that result
decides a branch or an address, or goes to global memory.

Bad:

    mean[i] = sum[i] / count[i];

Good:

    mean[i] = count[i] ? sum[i] / count[i] : 0;
"""

from collections.abc import Iterator

from urtrace.finding import Causality, Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import kernel_problem, use_of, work_item

rule = Rule("division-by-zero", Severity.ERROR, __doc__, causality=Causality.VALUE)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    if fault.seen.kind is FaultKind.DIVISION_BY_ZERO:
        yield kernel_problem(
            fault,
            f"{work_item(fault.seen.access)} divides an integer by zero",
            "Test the divisor first. The result differs from device to device.",
            *use_of(fault),
        )
