"""A kernel accesses memory at an address that is not aligned as the type requires.

It needs a CPU device. A CPU mostly allows this. A GPU may fault, or drop the address's low bits. A
vector needs the alignment of its whole size, so the usual cause is a cast to a pointer to vectors.
`vload` and `vstore` need only that of one element.

Bad:

    float4 v = *(global const float4 *)(matrix + row * 5);

Good:

    float4 v = vload4(0, matrix + row * 5);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import item_uses, kernel_problem

rule = Rule("misaligned-access", Severity.ERROR, __doc__)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    if fault.seen.kind is FaultKind.MISALIGNED:
        yield kernel_problem(
            fault,
            f"{item_uses(fault)}, but its type must be aligned to {fault.seen.details[0]} bytes",
            "Pad the data to that alignment, or access it by elements, as vload and vstore do.",
        )
