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
    if fault := next(_faults(list(group), kernel, device), None):
        yield Problem(
            f"a work-group of {_shape(group)} {fault}",
            "Choose a work-group that fits, or leave it to the runtime.",
        )


def _faults(group: list[int], kernel: Object, device: Object) -> Iterator[str]:
    required = kernel.answer("COMPILE_WORK_GROUP_SIZE", device)
    if any(required) and list(required[: len(group)]) != group:
        yield f"is not the {_shape(required)} that the kernel was compiled for"
    for axis, (size, limit) in enumerate(
        zip(group, device.answer("MAX_WORK_ITEM_SIZES"), strict=False)
    ):
        if size > int(limit):
            yield f"is over the device's limit of {limit} in dimension {axis}"
    limits = {
        "kernel": kernel.answer("WORK_GROUP_SIZE", device),
        "device": device.answer("MAX_WORK_GROUP_SIZE"),
    }
    for whose, answer in limits.items():
        if answer and prod(group) > int(answer[0]):
            yield f"is over the {whose}'s limit of {answer[0]} work-items"


def _shape(sizes: Sequence[object]) -> str:
    return "x".join(map(str, sizes))
