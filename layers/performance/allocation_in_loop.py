"""A line allocates memory again after what it allocated before was freed.

Each round pays for the allocation and the free, and the free may stop the device. The time is that
of both calls, but for a free while commands were pending. Stream-ordered allocations, and buffers
that are made of host memory, do not count.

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
def check(waste: Remade, state: State, call: Call) -> Iterator[Problem]:
    if waste.noun not in ("queue", "context"):
        yield from advice(
            waste,
            f"{'a buffer' if waste.noun == 'buffer' else waste.noun} is allocated and freed "
            "again and again",
            "Allocate it once, at its largest size, before the loop. Or take it from a pool.",
            Related("freed here", waste.ended),
            python_help="Make the array once, before the loop, and fill it in place or with out=. "
            "A temporary of the package's own goes only with fewer, larger operations.",
            subject=waste.noun,
        )
