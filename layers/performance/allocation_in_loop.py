"""One line allocates memory repeatedly, and it is freed in between.

Each iteration pays for the allocation and the free, and the free may stall the device. The time
reported is that of both calls, except for frees made while commands were pending. Stream-ordered
allocations, and buffers created over host memory, do not count.

Bad:

    for (int step = 0; step < steps; step++) {
      float *scratch = sycl::malloc_device<float>(n, queue);
      advance(queue, scratch);
      sycl::free(scratch, queue);
    }

Good:

    float *scratch = sycl::malloc_device<float>(n, queue);
    for (int step = 0; step < steps; step++)
      advance(queue, scratch);
    sycl::free(scratch, queue);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.costs.kinds import Remade
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.advice import advice

rule = Rule("allocation-in-loop", Severity.NOTE, __doc__)


@rule.on(Remade)
def check(cost: Remade, state: State, call: Call) -> Iterator[Problem]:
    if cost.noun not in ("queue", "context"):
        yield from advice(
            cost,
            f"{'a buffer' if cost.noun == 'buffer' else cost.noun} is allocated and freed "
            "again and again",
            "Allocate it once, at its largest size, before the loop. Or take it from a pool.",
            Related("freed here", cost.ended),
            python_help="Make the array once, before the loop, and fill it in place or with out=. "
            "To avoid the package's own temporaries, use fewer, larger operations.",
            subject=cost.noun,
        )
