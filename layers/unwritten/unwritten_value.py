"""A kernel uses a value from memory or a private variable that nothing has written.

It needs a CPU device. A value is used when it decides a branch or an address, or when a result that
is computed from it goes to global memory. Merely copying it, as with a struct's padding, is not
reported. Fresh memory is often zero on the CPU device, and seldom on a GPU. An optimiser may remove
the read of a variable that is not set, so a SYCL build with `-O0` shows the most.

Contents that were discarded, as by `no_init`, count as unwritten.

Bad:

    int *sum = sycl::malloc_device<int>(n, queue);
    queue.parallel_for(n, [=](auto i) { sum[i] += part[i]; });

Good:

    int *sum = sycl::malloc_device<int>(n, queue);
    queue.fill(sum, 0, n).wait();
    queue.parallel_for(n, [=](auto i) { sum[i] += part[i]; });
"""

from collections.abc import Iterator

from urtrace.finding import Causality, Problem, Severity
from urtrace.kernels.probes import FaultKind, SpaceKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.discards import with_discard
from ..wording.kernels import bytes_at, kernel_problem, use_of, work_item

rule = Rule("unwritten-value", Severity.ERROR, __doc__, causality=Causality.VALUE)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    read, use = fault.seen.access, fault.seen.other
    if fault.seen.kind is not FaultKind.UNWRITTEN or not use:
        return
    what = f"{bytes_at(fault, read) if read.size else 'memory'}, which nothing has written"
    if fault.seen.space.kind is SpaceKind.VARIABLE:
        what = f"`{fault.name}`, " * bool(fault.name) + "a private variable that nothing has set"
        help = "Give it a value where it is declared, or on each path that leads here."
    elif fault.seen.space.kind is SpaceKind.LOCAL:
        help = "Local memory starts out uninitialised. Write it, and pass a barrier, before this."
    else:
        help = "Initialise it first, or check that the copy or kernel that does so covers it all."
    message = f"{work_item(read)} uses {what}"
    problem = kernel_problem(fault, message, help, *use_of(fault))
    yield with_discard(problem, fault.memory)
