"""A sampler does not fit its coordinates, or has a mode that does not exist.

Repeating is defined only for normalized coordinates in OpenCL and SYCL, though UR does not forbid
it, so that is a warning. A mode that does not exist is an error, also in the mip, cubemap and
per-axis structs that are chained to the description. The OpenCL adapter aborts on one.

On a CPU device the reads in a kernel are checked too, also with a sampler that the kernel declares.
Integer coordinates need a sampler that is not normalized, linear or repeating, and an image of
integers needs one that is not linear. Otherwise OpenCL leaves the result undefined.

Bad:

    desc.normalizedCoords = false;
    desc.addressingMode = UR_SAMPLER_ADDRESSING_MODE_REPEAT;

Good:

    desc.normalizedCoords = true;
    desc.addressingMode = UR_SAMPLER_ADDRESSING_MODE_REPEAT;
"""

from collections.abc import Iterator

from urtrace.effects.kinds import NewSampler
from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind, PixelFlag
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import is_forbidden
from ..wording.kernels import kernel_problem, memory_name, work_item

rule = Rule(
    "invalid-sampler",
    Severity.ERROR,
    __doc__,
    refusal="ERROR_INVALID_ENUMERATION",
    shows_arguments=True,
)

_NOT_FOR_INTEGERS = {
    PixelFlag.NORMALIZED: "normalized",
    PixelFlag.LINEAR: "linear",
    PixelFlag.REPEAT | PixelFlag.MIRRORED_REPEAT: "repeating",
}


@rule.on(NewSampler)
def check(sampler: NewSampler, state: State, call: Call) -> Iterator[Problem]:
    invalid = next((each for each in sampler.settings if not each.is_valid), None)
    repeating = next((each for each in sampler.settings if each.repeats), None)
    if invalid and not is_forbidden(call, state):
        yield Problem(
            f"{invalid.name} is {invalid.value}, which is not a mode", "Use one of its enumerators."
        )
    elif repeating and not sampler.is_normalized:
        yield Problem(
            f"{repeating.name} is {repeating.value}, and the coordinates are not normalized",
            "Normalize the coordinates, or clamp them.",
            severity=Severity.WARNING,
        )


@rule.on(KernelFault)
def check_read(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    if fault.seen.kind is not FaultKind.SAMPLER or not (pixel := fault.seen.pixel):
        return
    reads = f"{work_item(fault.seen.access)} reads {memory_name(fault)}"
    if pixel.flags & PixelFlag.INTEGER_COORDINATES:
        modes = ", ".join(word for flags, word in _NOT_FOR_INTEGERS.items() if pixel.flags & flags)
        yield kernel_problem(
            fault,
            f"{reads} at integer coordinates through a {modes} sampler",
            "Use float coordinates, or else a nearest sampler that is not normalized or repeating.",
        )
    elif PixelFlag.INTEGER_VALUES | PixelFlag.LINEAR in pixel.flags:
        message = f"{reads} as integers through a linear sampler"
        yield kernel_problem(fault, message, "Only floats can be filtered. Use a nearest sampler.")
    else:
        message = f"{reads} through a repeating sampler whose coordinates are not normalized"
        problem = kernel_problem(fault, message, "Normalize the coordinates, or clamp them.")
        problem.severity = Severity.WARNING
        yield problem
