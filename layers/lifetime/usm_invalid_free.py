"""A free is given a pointer that its own allocator did not return.

A USM free is given a pointer inside an allocation, or to memory from `malloc`, `new` or the stack.
In a context that the program has shared with its native API, an unknown pointer may be good, and is
reported only if the runtime refuses it. On a CPU device, USM that is passed to `free`, `realloc` or
`delete` is reported too, and that call is skipped.

Bad:

    int *data = sycl::malloc_device<int>(n, queue);
    sycl::free(data + 1, queue);

Good:

    int *data = sycl::malloc_device<int>(n, queue);
    sycl::free(data, queue);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import Free
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Refused, StrayFree
from urtrace.state.host.facts import ForbiddenMemory
from urtrace.state.state import State
from urtrace.trace.call import Call
from urtrace.trace.records import HostUse

from ..wording.apis import phrase, usm
from ..wording.history import allocated, life_of_memory

rule = Rule("usm-invalid-free", Severity.ERROR, __doc__, refusal="ERROR_INVALID_MEM_OBJECT")


@rule.on(StrayFree)
def check(stray: StrayFree, state: State, call: Call) -> Iterator[Problem]:
    free = stray.free
    if not free.pointer or state.allocations.freed_before(free):
        return
    allocation = state.allocations.meant_by(free.pointer)
    if allocation and allocation.start != free.pointer:
        yield Problem(
            f"the freed pointer is {allocation.name_of(free.pointer)}, "
            f"not the start of {allocation}",
            "Free the pointer that the allocation returned.",
            [allocated(allocation)],
        )
    elif not allocation and not _may_be_native(free, state):
        yield _foreign(free, call)


@rule.on(Refused)
def check_refusal(refused: Refused, state: State, call: Call) -> Iterator[Problem]:
    free = refused.effect
    if not isinstance(free, Free) or not free.pointer or not _may_be_native(free, state):
        return
    if not state.allocations.meant_by(free.pointer):
        yield _foreign(free, call)


@rule.on(ForbiddenMemory)
def check_host(access: ForbiddenMemory, state: State, call: Call) -> Iterator[Problem]:
    allocation = access.allocation
    if access.seen.use is HostUse.FREES:
        yield Problem(
            f"{allocation.name_of(access.seen.address)} is given to free, realloc or delete",
            phrase(allocation.created, "free_usm", "Free USM with sycl::free.")
            + " A smart pointer needs a deleter that calls that function.",
            life_of_memory(allocation),
            location=access.location,
        )


def _may_be_native(free: Free, state: State) -> bool:
    return state.may_hold_unseen_memory(state.objects.context_of(free.owner))


def _foreign(free: Free, call: Call) -> Problem:
    return Problem(
        f"the freed pointer {free.pointer:#x} is not a live {usm(call)} allocation",
        "Free memory with the allocator that it came from, and only once.",
    )
