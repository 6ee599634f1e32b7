"""A kernel needs fp64, fp16, 64-bit atomics or a size of sub-group that a GPU lacks.

The commonest cause is a literal such as `0.5` in a SYCL kernel of floats, which makes the whole
expression a double. Under `--gpu` this is an error. For most such kernels SYCL throws before any
call shows them, and names no line. So a run without `--gpu` gives the line as a note: if the
program does not ask a device for its features, or if a SYCL kernel computes in doubles and is given
none.

Bad:

    queue.parallel_for(n, [=](auto i) { floats[i] *= 0.5; });

Good:

    queue.parallel_for(n, [=](auto i) { floats[i] *= 0.5f; });
"""

from collections.abc import Iterator

from urtrace.device.gpu import Feature
from urtrace.finding import Problem, Severity
from urtrace.kernels.ir import Lines
from urtrace.rule import Rule
from urtrace.state.facts import FirstLaunch
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase
from ..wording.gpus import advice
from ..wording.kernels import kernel_name, placed_in_kernel

rule = Rule("missing-feature", Severity.ERROR, __doc__, refusal="ERROR_INVALID_OPERATION")

_NAMES = {"fp16": "fp16", "fp64": "fp64", "atomic64": "64-bit atomics"}


@rule.on(FirstLaunch)
def check_features(first: FirstLaunch, state: State, call: Call) -> Iterator[Problem]:
    gpu = state.played.gpu
    for feature, lines in first.code.needs.features.items():
        if gpu and feature not in gpu.features:
            yield _problem(first, feature, lines, f"which {state.played.name} lacks", call)
        elif not gpu and feature == "fp64" and (why := _why_unintended(first, state, call)):
            note = _problem(first, feature, lines, why, call)
            note.severity = Severity.NOTE
            yield note


@rule.on(FirstLaunch)
def check_sub_groups(first: FirstLaunch, state: State, call: Call) -> Iterator[Problem]:
    gpu, size = state.played.gpu, first.code.subgroup_size
    if gpu and size and size not in gpu.sub_group_sizes:
        sizes = ", ".join(map(str, gpu.sub_group_sizes))
        yield Problem(
            f"the kernel{kernel_name(first.command.kernel)} requires sub-groups of {size}, but "
            f"{state.played.name} has only {sizes}",
            advice(
                "Keep a kernel for each size, or write one that works with any.",
                phrase(call, "query_sub_group_sizes", "info::device::sub_group_sizes"),
                lambda each: size not in each.sub_group_sizes,
            ),
            subject="sub-groups",
        )


def _why_unintended(first: FirstLaunch, state: State, call: Call) -> str | None:
    unasked, queue = "and the program never asked whether the device has it", first.command.queue
    if queue and queue.device and "gpu" in queue.device.answer("device type"):
        return None
    if not state.stacks.is_sycl(call.stack):
        program = first.command.kernel and first.command.kernel.program
        is_tested = not program or any(b"_fp64" in each for each in program.sources())
        is_asked = state.properties.asked & {"extensions", "double support"}
        return None if is_tested or is_asked else unasked
    if not first.code.needs.has_double_data and first.code.needs.features["fp64"]:
        return "although it is given no doubles"
    return None if state.stacks.may_ask_for_aspects else unasked


def _problem(first: FirstLaunch, feature: Feature, lines: Lines, why: str, call: Call) -> Problem:
    match feature:
        case "fp64":
            cure = "Write literals as in 0.5f, or use doubles only where the device has them."
            query = phrase(call, "query_fp64", "device.has(aspect::fp64)")
        case "fp16":
            cure = "Compute in floats where the device has no halves."
            query = phrase(call, "query_fp16", "device.has(aspect::fp16)")
        case "atomic64":
            cure = "Use 32-bit atomics where the device has no others."
            query = phrase(call, "query_atomic64", "device.has(aspect::atomic64)")
    kernel = "the kernel" if lines else f"the kernel{kernel_name(first.command.kernel)}"
    help = advice(cure, query, lambda each: feature not in each.features)
    problem = Problem(f"{kernel} needs {_NAMES[feature]}, {why}", help, subject=feature)
    return placed_in_kernel(problem, first.command, lines)
