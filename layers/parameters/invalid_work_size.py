"""A launch's work-group is larger than the kernel or the device allows, or not the required one.

A limit counts once the program has asked for it: urtrace does not ask on its behalf.

Bad:

    queue.parallel_for(sycl::nd_range<1>{n, 2 * max_work_group_size}, kernel);

Good:

    queue.parallel_for(sycl::nd_range<1>{n, max_work_group_size}, kernel);
"""

from collections.abc import Iterator, Sequence
from math import prod

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import (
    Launched,
)
from urtrace.state.state import State
from urtrace.state.things import Object
from urtrace.trace.call import Call

rule = Rule("invalid-work-size", Severity.ERROR, __doc__, refusal="ERROR_INVALID_WORK_GROUP_SIZE")


@rule.on(Launched)
def check(launched: Launched, state: State, call: Call) -> Iterator[Problem]:
    group, kernel = launched.launch.group, launched.kernel
    queue = state.objects.find(launched.launch.owner) if group else None
    if not kernel or not queue or not (device := queue.device) or state.faulted is call:
        return
    if fault := _fault(group, kernel, device):
        yield Problem(
            f"a work-group of {_shape(group)} {fault}",
            "Choose a work-group that fits, or leave it to the runtime.",
        )


def _fault(group: Sequence[int], kernel: Object, device: Object) -> str | None:
    required, items = kernel.answer("COMPILE_WORK_GROUP_SIZE", device), prod(group)
    if any(required) and list(required[: len(group)]) != list(group):
        return f"is not the {_shape(required)} that the kernel was compiled for"
    for axis, limit in enumerate(device.answer("MAX_WORK_ITEM_SIZES")[: len(group)]):
        if group[axis] > int(limit):
            return f"is over the device's limit of {limit} in dimension {axis}"
    if (limits := kernel.answer("WORK_GROUP_SIZE", device)) and items > int(limits[0]):
        return f"is over the kernel's limit of {limits[0]} work-items"
    if (limits := device.answer("MAX_WORK_GROUP_SIZE")) and items > int(limits[0]):
        return f"is over the device's limit of {limits[0]} work-items"
    return None


def _shape(sizes: Sequence[object]) -> str:
    return "x".join(map(str, sizes))
