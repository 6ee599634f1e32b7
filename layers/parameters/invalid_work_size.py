"""A launch's work-group is larger than the kernel or the device allows, or not the required one.

The required size is read from the kernel's SPIR-V. A launch that gives no work-group is left alone,
since the runtime then takes the required one. A limit counts once the program has asked for it:
urtrace does not ask on its behalf. Under `--gpu`, limits are left to `launch-over-limit`.

Bad:

    queue.parallel_for(sycl::nd_range<1>{n, 2 * max_work_group_size}, kernel);

Good:

    queue.parallel_for(sycl::nd_range<1>{n, max_work_group_size}, kernel);
"""

from collections.abc import Iterator, Sequence
from math import prod

from urtrace.api.overlay import overlay
from urtrace.effects.kinds import Launch
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Launched, Refused
from urtrace.state.model import Object
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import is_forbidden

rule = Rule(
    "invalid-work-size",
    Severity.ERROR,
    __doc__,
    refusal="ERROR_INVALID_WORK_GROUP_SIZE",
    shows_arguments=True,
)


@rule.on(Launched)
def check(launched: Launched, state: State, call: Call) -> Iterator[Problem]:
    group, kernel, device = launched.launch.group, launched.kernel, launched.device
    if not group or not kernel or (0 in group and is_forbidden(call, state)):
        return
    required: Sequence[object] = launched.code.group_size if launched.code else ()
    required = required or kernel.answer("required group size", device)
    device = None if state.played.gpu else device  # launch-over-limit knows that GPU's limits
    if fault := _mismatch(group, required) or (device and _excess(group, kernel, device)):
        yield Problem(
            f"a work-group of {_shape(group)} {fault}",
            "Choose a work-group that fits, or leave it to the runtime.",
        )


@rule.on(Refused)
def check_refusal(refused: Refused, state: State, call: Call) -> Iterator[Problem]:
    """OpenCL 2.0 lets the last group be smaller, but not every device or program does."""
    launch, uneven = refused.effect, overlay(call.api).results.uneven_groups
    if not isinstance(launch, Launch) or call.result_name(state.api) != uneven:
        return
    if any(group and size % group for size, group in zip(launch.sizes, launch.group, strict=False)):
        yield Problem(
            f"a work-group of {_shape(launch.group)} does not divide the range of "
            f"{_shape(launch.sizes)}, and the driver refused it",
            "Round the range up to whole work-groups, and have the kernel skip the rest.",
        )


def _mismatch(group: Sequence[int], required: Sequence[object]) -> str | None:
    """A dimension that the launch lacks has one work-item. A size of 0 requires nothing."""
    pairs = zip(required, (*group, 1, 1), strict=False)
    if any(wanted and wanted != size for wanted, size in pairs):
        return f"is not the {_shape(required)} that the kernel was compiled for"
    return None


def _excess(group: Sequence[int], kernel: Object, device: Object) -> str | None:
    items = prod(group)
    for axis, limit in enumerate(device.answer("max item sizes")[: len(group)]):
        if group[axis] > int(limit):
            return f"is over the device's limit of {limit} in dimension {axis}"
    if (limits := kernel.answer("max group size", device)) and items > int(limits[0]):
        return f"is over the kernel's limit of {limits[0]} work-items"
    if (limits := device.answer("max group size")) and items > int(limits[0]):
        return f"is over the device's limit of {limits[0]} work-items"
    return None


def _shape(sizes: Sequence[object]) -> str:
    return "x".join(map(str, sizes))
