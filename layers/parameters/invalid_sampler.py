"""A sampler repeats without normalized coordinates, or has a mode that does not exist.

Repeating is defined only for normalized coordinates in OpenCL and SYCL, though UR does not forbid
it, so that is a warning. A mode that does not exist is an error, also in the mip, cubemap and
per-axis structs that are chained to the description. The OpenCL adapter aborts on one.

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
from urtrace.rule import Rule
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import is_forbidden

rule = Rule("invalid-sampler", Severity.ERROR, __doc__, refusal="ERROR_INVALID_ENUMERATION")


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
