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

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import PieceFreedTwice, StrayFree
from urtrace.state.model import Allocation
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import life_of_memory

rule = Rule("usm-double-free", Severity.ERROR, __doc__, refusal="ERROR_INVALID_MEM_OBJECT")


@rule.on(StrayFree)
def check(stray: StrayFree, state: State, call: Call) -> Iterator[Problem]:
    if allocation := state.allocations.freed_before(stray.free):
        yield _problem(allocation)


@rule.on(PieceFreedTwice)
def check_piece(fact: PieceFreedTwice, state: State, call: Call) -> Iterator[Problem]:
    yield _problem(fact.piece)


def _problem(allocation: Allocation) -> Problem:
    return Problem(
        f"{allocation} is freed a second time",
        f"Give {allocation} one owner, and clear the pointer when it is freed.",
        life_of_memory(allocation),
    )
