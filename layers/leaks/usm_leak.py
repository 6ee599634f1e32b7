"""USM or a virtual range is never freed.

Device memory is scarce, and a leak in a loop ends in a failed allocation far from its cause. Leaks
are grouped by where the memory was allocated. This is a warning if the program shared the context
with its native API, which may have freed the memory. It is a note if the memory is still reachable
from the program's variables at exit, as in a cache.

Bad:

    int *data = sycl::malloc_device<int>(n, queue);
    queue.fill(data, 0, n).wait();

Good:

    int *data = sycl::malloc_device<int>(n, queue);
    queue.fill(data, 0, n).wait();
    sycl::free(data, queue);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Exited
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import STILL_HELD, graded

rule = Rule("usm-leak", Severity.ERROR, __doc__)


@rule.on(Exited)
def check(fact: Exited, state: State, call: Call) -> Iterator[Problem]:
    if state.is_forked:
        return
    for allocation in state.allocations.unfreed():
        leak = Problem(
            f"{allocation}, {allocation.description}, is never freed",
            "Free it once the last command that uses it has completed.",
            location=allocation.created,
            bytes=allocation.size,
            python_help=STILL_HELD,
        )
        is_shared = bool(allocation.context and allocation.context.has_native_work)
        yield graded(leak, state, is_shared, state.owners.of_memory(allocation.start))
