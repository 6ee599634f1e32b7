"""A launch is beyond a GPU's limit on work-groups, local memory, constant memory or arguments.

The CPU device allows far more than any GPU: groups of 8,192 work-items, where a GPU has 256 to
1,024. Under `--gpu` this is an error, whether or not that GPU's driver would refuse the launch.
Without it, a launch that no built-in GPU allows is a warning, unless the program has asked the
device for the limit, and so would choose another size there. Dimensions are named x, y and z from
the fastest, which is the last in SYCL and the first in OpenCL. OpenCL has no limit on the number of
work-groups.

Bad:

    queue.parallel_for(sycl::nd_range<1>{n, 2048}, kernel);

Good:

    size_t most = device.get_info<sycl::info::device::max_work_group_size>();
    queue.parallel_for(sycl::nd_range<1>{n, std::min<size_t>(2048, most)}, kernel);
"""

from collections.abc import Iterator
from functools import partial
from math import prod
from typing import NamedTuple

from urtrace.device.gpu import Gpu
from urtrace.effects.kinds import Query
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Launched
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase
from ..wording.gpus import advice, built_in

rule = Rule("launch-over-limit", Severity.ERROR, __doc__, refusal="ERROR_OUT_OF_RESOURCES")

_POINTER_BYTES = 8


class _Excess(NamedTuple):
    query: Query
    what: str  # with a place for the launch's figure
    figure: int
    limit: int


@rule.on(Launched)
def check(launched: Launched, state: State, call: Call) -> Iterator[Problem]:
    name, gpu = state.played.name, state.played.gpu
    if not gpu and not (name := _closest_if_none_fits(launched, state)):
        return
    for query, what, figure, limit in _excesses(launched, gpu or dict(built_in())[name], state):
        others = "" if gpu else ", and no built-in GPU can run this launch"
        cure, asking = _words(query, call)
        yield Problem(
            f"{what.format(figure)}, but {name} allows {limit:,}{others}",
            advice(cure, asking, partial(_breaks, query, launched, state)),
            severity=None if gpu else Severity.WARNING,
            subject=query,
        )


def _closest_if_none_fits(launched: Launched, state: State) -> str:
    """The built-in GPU that comes closest to running it. Empty if one may run it."""
    if launched.device and "gpu" in launched.device.answer("device type"):
        return ""
    asked, distances = state.properties.asked, {}
    if "max group size" in asked:  # which a program takes as the limit of each dimension too
        asked = asked | {"max item sizes"}
    for name, gpu in built_in():
        excesses = _excesses(launched, gpu, state)
        if all(each.query in asked for each in excesses):
            return ""
        distances[name] = prod(each.figure / each.limit for each in excesses)
    return min(distances, key=distances.__getitem__)


def _breaks(query: Query, launched: Launched, state: State, gpu: Gpu) -> bool:
    return any(each.query == query for each in _excesses(launched, gpu, state))


def _excesses(launched: Launched, gpu: Gpu, state: State) -> list[_Excess]:
    """One for each limit, at most."""
    compared = [*_group(launched, gpu), *_memory(launched, gpu, state)]
    if launched.launch.kernel[0].traits.has_limited_groups:
        compared += _groups(launched, gpu)
    return [*{e.query: e for e in compared if e.figure > e.limit}.values()]


def _group(launched: Launched, gpu: Gpu) -> Iterator[_Excess]:
    launch, limits = launched.launch, gpu.limits
    group = launch.group or (launched.code.group_size if launched.code else ())
    if group and prod(group) > limits.work_group_size:
        what = "a work-group has {:,} work-items"
        yield _Excess("max group size", what, prod(group), limits.work_group_size)
    else:
        for axis, items, limit in zip("xyz", group, limits.work_item_sizes, strict=False):
            what = f"a work-group has {{:,}} work-items in dimension {axis}"
            yield _Excess("max item sizes", what, items, limit)


def _groups(launched: Launched, gpu: Gpu) -> Iterator[_Excess]:
    """If the runtime chooses the work-group, there are at least as many as of the largest."""
    launch, limits, group = launched.launch, gpu.limits, launched.launch.group
    along = "xyz", launch.sizes, group or limits.work_item_sizes, limits.work_groups or ()
    for axis, size, items, limit in zip(*along, strict=False):
        what = (
            f"the launch has {'' if group else 'at least '}{{:,}} work-groups in dimension {axis}"
        )
        yield _Excess("max groups", what, -(-size // (items or size or 1)), limit)


def _memory(launched: Launched, gpu: Gpu, state: State) -> Iterator[_Excess]:
    limits, code = gpu.limits, launched.code
    what = "the kernel takes {:,} bytes of local memory"
    yield _Excess("local memory", what, launched.local_memory(), limits.local_memory)
    sizes = (
        each.size if each.kind == "value" else _POINTER_BYTES * (each.kind in ("pointer", "memory"))
        for each in launched.arguments
    )
    what = "the kernel's arguments take {:,} bytes"
    yield _Excess("argument bytes", what, sum(sizes), limits.argument_bytes)
    if not code:
        return
    what, count = "the kernel has {:,} constant arguments", len(code.needs.constant_parameters)
    yield _Excess("constant arguments", what, count, limits.constant_arguments)
    what = "a variable of the kernel takes {:,} bytes of constant memory"
    yield _Excess("constant memory", what, code.needs.constant_variable, limits.constant_memory)
    for index, size in launched.constant_buffers(state.objects.live).items():
        what = f"argument {index} takes {{:,}} bytes of constant memory"
        yield _Excess("constant memory", what, size, limits.constant_memory)


def _words(query: Query, call: Call) -> tuple[str, str]:
    """The cure, and the query as the call's API names it."""
    match query:
        case "max group size":
            asking = phrase(call, "query_group_size", "info::device::max_work_group_size")
            return "Choose a work-group within the device's limit.", asking
        case "max item sizes":
            asking = phrase(call, "query_item_sizes", "info::device::max_work_item_sizes<3>")
            return "Choose a work-group within the device's limits.", asking
        case "max groups":
            cure = "Put the large extent in dimension x, or have each group do several rows."
            return cure, "ext::oneapi::experimental::info::device::max_work_groups<3>"
        case "local memory":
            asking = phrase(call, "query_local_memory", "info::device::local_mem_size")
            return "Use smaller tiles, or size them by the device's limit.", asking
        case "argument bytes":
            asking = phrase(call, "query_argument_bytes", "info::device::max_parameter_size")
            return "Copy large values to the device, and give the kernel a pointer.", asking
        case "constant arguments":
            asking = phrase(call, "query_constant_arguments", "info::device::max_constant_args")
            return "Put some of them in global memory.", asking
        case _:
            asking = phrase(call, "query_constant_memory", "info::device::max_constant_buffer_size")
            return "Put the data in global memory.", asking
