"""A kernel converts a float to an integer type that cannot hold it, and uses the result.

It needs a CPU device. An x86 CPU wraps around or gives the lowest integer, where most GPUs give the
nearest one. A NaN and an infinity fit no integer type. A result is used when it decides a branch or
an address, or goes to global memory. Conversions that saturate are not reported.

Bad:

    pixel[i] = (uchar)(gain * value[i]);

Good:

    pixel[i] = convert_uchar_sat(gain * value[i]);
"""

import struct
from collections.abc import Iterator

from urtrace.finding import Causality, Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import kernel_problem, use_of, work_item

rule = Rule("conversion-out-of-range", Severity.ERROR, __doc__, causality=Causality.VALUE)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    if fault.seen.kind is not FaultKind.CONVERSION:
        return
    value, type = "a float", "an integer"
    if fault.seen.details:
        bits, size, is_signed = fault.seen.details
        value = f"{struct.unpack('<d', bits.to_bytes(8, 'little'))[0]:.5g}"
        type = f"{'a signed' if is_signed else 'an unsigned'} integer of {8 * size} bits"
    yield kernel_problem(
        fault,
        f"{work_item(fault.seen.access)} uses the conversion of {value} to {type}, which cannot "
        "hold it",
        "Clamp the float first, or use a conversion that saturates.",
        *use_of(fault),
    )
