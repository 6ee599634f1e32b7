"""A command buffer or a graph is launched after memory that it uses was freed.

Recording a command saves its pointers and does not keep their memory alive, so each launch reads or
corrupts whatever has taken its place.

Bad:

    auto executable = graph.finalize();
    sycl::free(data, queue);
    queue.ext_oneapi_graph(executable).wait();

Good:

    auto executable = graph.finalize();
    queue.ext_oneapi_graph(executable).wait();
    sycl::free(data, queue);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.facts import StaleMemory
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import life_of_memory

rule = Rule("replay-after-free", Severity.ERROR, __doc__, refusal="ERROR_INVALID_MEM_OBJECT")


@rule.on(StaleMemory)
def check(stale: StaleMemory, state: State, call: Call) -> Iterator[Problem]:
    command = stale.command
    yield Problem(
        f"a recorded {command.role} uses {stale.allocation}, which has been freed",
        f"Free {stale.allocation} only after the last launch has completed, or record again.",
        [
            Related(f"the {command.role} was recorded here", command.call),
            *life_of_memory(stale.allocation),
        ],
    )
