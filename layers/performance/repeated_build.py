"""The same code is built again and again.

SYCL keeps what it has built for each context and for each set of specialization constants, so a
new one of either means a new build. The finding says which it was. A build for another device, or
with other options, does not count.

Bad:

    for (auto &job : jobs)
      run(sycl::queue(sycl::context(device), device), job);

Good:

    sycl::queue queue(device);
    for (auto &job : jobs)
      run(queue, job);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.costs.kinds import Rebuilt
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.advice import advice

rule = Rule("repeated-build", Severity.NOTE, __doc__)

_IDS_SHOWN = 8


@rule.on(Rebuilt)
def check(cost: Rebuilt, state: State, call: Call) -> Iterator[Problem]:
    if cost.constants:
        ids = ", ".join(map(str, cost.constants[:_IDS_SHOWN]))
        why = f"with another value of a specialization constant (id {ids})"
        help = "Pass a value that changes this often as an argument of the kernel."
    elif cost.is_in_new_context:
        why = "for a new context"
        help = "Make one context, and give it to each queue. A program belongs to its context."
    else:
        why = "though nothing has changed"
        help = "Build it once, and keep the program and its kernels."
    yield from advice(
        cost,
        f"the same code is built again, {why}",
        help,
        Related("it was built before here", cost.earlier),
        subject=help,
        least_count=2,
    )
