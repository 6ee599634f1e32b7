"""USM is freed or used in a context that did not allocate it.

Another context does not know the allocation. A free there fails and leaks it, and a command
takes the pointer for plain host memory. For host and shared USM that often works, so using those
is a warning.

Bad:

    int *data = sycl::malloc_device<int>(n, device, context_a);
    sycl::free(data, context_b);

Good:

    int *data = sycl::malloc_device<int>(n, device, context_a);
    sycl::free(data, context_a);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import KernelPointer, StrayAccess, StrayFree
from urtrace.state.model import Allocation, Object, are_different
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import allocated, end_of

rule = Rule("usm-wrong-context", Severity.ERROR, __doc__, refusal="ERROR_INVALID_CONTEXT")


@rule.on(StrayFree)
def check_free(stray: StrayFree, state: State, call: Call) -> Iterator[Problem]:
    allocation = state.allocations.live_at(stray.free.pointer)
    context = state.objects.context_of(stray.free.owner)
    if allocation and are_different(allocation.context, context):
        yield _problem(allocation, "freed", context)


@rule.on(StrayAccess)
def check_access(stray: StrayAccess, state: State, call: Call) -> Iterator[Problem]:
    access = stray.access
    if allocation := state.allocations.live_at(access.pointer):
        yield from _check_use(allocation, "used", state.objects.context_of(access.owner), state)


@rule.on(KernelPointer)
def check_kernel(passed: KernelPointer, state: State, call: Call) -> Iterator[Problem]:
    yield from _check_use(passed.allocation, "passed to a kernel", passed.context, state)


def _check_use(
    memory: Allocation, verb: str, context: Object | None, state: State
) -> Iterator[Problem]:
    is_foreign = memory.kind != "virtual" and are_different(memory.context, context)
    if is_foreign and state.is_intact(memory):
        problem = _problem(memory, verb, context)
        problem.severity = None if memory.kind == "device" else Severity.WARNING
        yield problem


def _problem(allocation: Allocation, verb: str, context: Object | None) -> Problem:
    own = allocation.context
    help = f"Use {own}, or a queue of it. Between contexts, use plain host memory."
    return Problem(
        f"{allocation} belongs to {own} and is {verb} in {context}",
        f"Free {allocation} before {own} is released." if end_of(own) else help,
        [allocated(allocation), *end_of(own)],
    )
