"""USM is freed twice.

The second free fails, corrupts the allocator, or frees whatever has taken the address.

Bad:

    sycl::free(data, queue);
    sycl::free(data, queue);

Good:

    sycl::free(data, queue);
    data = nullptr;
"""

from collections.abc import Iterator

from urtrace.effects.kinds import Free
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.sites import life_of_memory
from urtrace.state.state import State
from urtrace.trace.call import Call

rule = Rule("usm-double-free", Severity.ERROR, __doc__, refusal="ERROR_INVALID_MEM_OBJECT")


@rule.on(Free)
def check(free: Free, state: State, call: Call) -> Iterator[Problem]:
    if allocation := state.allocations.freed_before(free):
        yield Problem(
            f"{allocation} is freed a second time",
            f"Give {allocation} one owner, and clear the pointer when it is freed.",
            life_of_memory(allocation),
        )
